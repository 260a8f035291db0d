import {
  allHandlersFinished,
  CancellationScope,
  CancelledFailure,
  condition,
  continueAsNew,
  isCancellation,
  patched,
  setCurrentDetails,
  sleep,
  workflowInfo,
} from "@temporalio/workflow";
import type { Admitted, Ending, SessionResult } from "../core/protocol.js";
import { localActivities } from "./activities.js";
import { reportUp, signalQuietly } from "./chain.js";
import { NOT_JSON, UNREADABLE } from "./converter.js";
import { fail, failureOf } from "./failures.js";
import { handleMessages } from "./handlers.js";
import { stopSignal } from "./messages.js";
import { updateSearchAttributes } from "./search-attributes.js";
import { type Carried, SessionState } from "./state.js";
import { Walk } from "./walk.js";

/**
 * One Duo session. `request` is `{user, project, goal, flow}` or `{user, project, goal, agent}`; Duet's own API
 * passes a `SessionInput`, for a session that it has already checked and stored, and a Temporal Schedule passes `{schedule}`.
 * `carried` comes only from this workflow's previous run.
 */
export async function duoSession(request: unknown, carried?: Carried): Promise<SessionResult> {
  const { workflowId, firstExecutionRunId: firstRunId, continuedFromExecutionRunId } = workflowInfo();
  if (request === UNREADABLE) {
    // Duet wrote this input itself, with a codec that this worker lacks. An ordinary error leaves the task to another.
    if (continuedFromExecutionRunId) throw new Error(`Cannot continue the session: ${NOT_JSON}.`);
    fail({ code: "invalid_input", message: `Malformed workflow input: ${NOT_JSON}.` });
  }
  const state = new SessionState(continuedFromExecutionRunId ? carried : undefined);
  handleMessages(state);

  state.session ??= await CancellationScope.nonCancellable(() =>
    localActivities("Check the user and the flow").preauthorize({ request, workflowId, firstRunId }),
  ).catch((error: unknown) => fail(failureOf(error)));
  const { session } = state;
  updateSearchAttributes(state);

  // A turn hears of a cancellation only with its next heartbeat. Ending at once halts it in the store before that.
  CancellationScope.current().cancelRequested.catch((error: unknown) => {
    if (patched("cancellation-halts-at-once")) state.end(endingOf(error));
  });

  const walk = new Walk(state, session);
  const work = new CancellationScope();
  work
    .run(() => Promise.race([walkFlow(state, session, walk), logIgnored(state, session), keepDeadline(session)]))
    .then(
      () => state.end({ status: "finished" }),
      (error: unknown) => state.end(endingOf(error)),
    );

  await CancellationScope.nonCancellable(() =>
    condition(() => state.ending !== undefined || (walk.historyIsLong && canContinueAsNew(state))),
  );
  if (!state.ending && state.position) {
    const input = session.input ?? { session: session.id };
    return continueAsNew<typeof duoSession>(input, state.carry(session, state.position));
  }

  const ending = state.ending ?? { status: "finished" };
  const result = await CancellationScope.nonCancellable(() => end(state, session, ending, work));
  if (ending.status === "failed" && ending.error) fail(ending.error);
  if (CancellationScope.current().consideredCancelled) throw new CancelledFailure("The session was cancelled.");
  return result;
}

async function walkFlow(state: SessionState, session: Admitted, walk: Walk): Promise<void> {
  if (state.ending) return;
  state.position ??= (
    await state.whileBusy(() => localActivities("Resolve the flow's agents").resolveCatalog(session.id))
  ).position;
  await walk.from(state.position);
}

async function logIgnored(state: SessionState, session: Admitted): Promise<never> {
  for (;;) {
    await condition(() => state.ignored.length > 0);
    await state.whileBusy(() => localActivities("Log ignored signals").logIgnored(session.id, state.ignored.splice(0)));
  }
}

async function keepDeadline({ deadline }: Admitted): Promise<never> {
  if (!deadline) return new Promise(() => {});
  await sleep(Math.max(1, deadline.at - Date.now()), { summary: "The chain's time budget" });
  return fail(deadline.failure);
}

function canContinueAsNew(state: SessionState): boolean {
  return state.position !== undefined && state.busy === 0 && allHandlersFinished();
}

async function end(
  state: SessionState,
  session: Admitted,
  ending: Ending,
  work: CancellationScope,
): Promise<SessionResult> {
  setCurrentDetails(`    Session ${session.id}: ${session.title}\n    ${ending.status}`);
  updateSearchAttributes(state);
  try {
    // A cancellation takes a moment to reach a turn. Halting first makes the store refuse that turn's writes meanwhile.
    if (ending.status !== "finished") await localActivities("Halt every turn").halt(session.id);
    work.cancel();
    await condition(() => state.busy === 0);
    const { running, ...result } = await localActivities(`The session has ${ending.status}`).finish(session.id, ending);
    const stop = { reason: `Session ${session.id}, which started it, was stopped.` };
    await Promise.all([reportUp(state), ...running.map((child) => signalQuietly(state, child, stopSignal.name, stop))]);
    return result;
  } catch (error) {
    // The ending could not be saved. The workflow fails with it, and a sweep copies it to the store.
    return fail(ending.status === "failed" && ending.error ? ending.error : failureOf(error));
  }
}

function endingOf(error: unknown): Ending {
  if (isCancellation(error)) {
    return { status: "stopped", error: { code: "cancelled", message: "The workflow was cancelled in Temporal." } };
  }
  const failure = failureOf(error);
  // A stop is saved in the store first, so a turn can meet it there before the signal arrives.
  const wasStopped = failure.code === "stopped" && patched("stop-found-in-the-store");
  return { status: wasStopped ? "stopped" : "failed", error: failure };
}
