import { Context } from "@temporalio/activity";
import type { ApplicationFailure, CancelledFailure } from "@temporalio/common";
import type { TurnEnd, TurnInput, TurnOutcome } from "../core/protocol.js";
import { codeOf } from "../errors.js";
import type { Host } from "../turn/host.js";
import { runTurn } from "../turn/run-turn.js";
import type { TurnControl } from "../turn/turn.js";
import { reporting } from "./failures.js";
import { awaitCancellation, heartbeating } from "./heartbeat.js";
import { liveSession } from "./own-session.js";
import { wakeSweepFor } from "./sweep.js";

const STEPS_SHOWN = { first: 10, last: 30, length: 160 };

/** Runs a turn. Its steps go to Temporal's history: in its result or, if it fails or is cancelled, in the details. */
export async function tracedTurn(host: Host, input: TurnInput): Promise<TurnOutcome> {
  const steps: string[] = [];
  try {
    const end = await reporting(host.services, input.sessionId, () => heartbeatingTurn(host, input, steps));
    return { ...end, steps: abridged(steps) };
  } catch (failure) {
    throw Object.assign(failure as ApplicationFailure | CancelledFailure, { details: [{ steps: abridged(steps) }] });
  }
}

/** Tells Temporal and telemetry what a turn does, and adds that to `steps`. A stop reaches the turn through the store. */
async function heartbeatingTurn(host: Host, input: TurnInput, steps: string[]): Promise<TurnEnd> {
  const context = Context.current();
  const session = await liveSession(host, input.sessionId);
  const attempt = { id: context.info.base64TaskToken, session, agent: input.position.label };
  const began = performance.now();
  const ended = (outcome: string, error?: string): void =>
    host.telemetry.record({ kind: "turn", attempt, outcome, error, ms: Math.round(performance.now() - began) });
  const own = new AbortController();
  const signal = AbortSignal.any([context.cancellationSignal, own.signal]);
  let current = "starting";
  const control: TurnControl = {
    signal,
    abort: (reason) => own.abort(reason),
    isDraining: () => host.draining,
    doing(call) {
      current = call;
    },
    did: (line) => void steps.push(line.slice(0, STEPS_SHOWN.length).toWellFormed()),
    measured: (call) => host.telemetry.record({ ...call, attempt }),
  };
  host.turns.add(own);
  try {
    const end = await heartbeating(
      context,
      () => wakeSweepFor(host, session).then(() => runTurn(host, session, input, control)),
      () => current,
    );
    ended(end.kind);
    return end;
  } catch (error) {
    ended("failed", signal.aborted ? "cancelled" : codeOf(error));
    const cause: unknown = signal.aborted ? signal.reason : error;
    if (codeOf(cause) === "fenced") await awaitCancellation(context);
    context.cancellationSignal.throwIfAborted();
    throw cause;
  } finally {
    host.turns.delete(own);
    host.lastTurnEndedAt = performance.now();
  }
}

function abridged(steps: string[]): string[] {
  const { first, last } = STEPS_SHOWN;
  const left = steps.length - first - last;
  return left > 1 ? [...steps.slice(0, first), `… ${left} more steps …`, ...steps.slice(-last)] : steps;
}
