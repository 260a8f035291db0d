import {
  ApplicationFailure,
  CancellationScope,
  condition,
  patched,
  setHandler,
  TemporalFailure,
} from "@temporalio/workflow";
import { localActivities } from "./activities.js";
import { reportUp, signalQuietly } from "./chain.js";
import { NOT_JSON, UNREADABLE } from "./converter.js";
import { failureOf } from "./failures.js";
import { answeredSignal, approvalSignal, inputSignal, sendApprovalUpdate, sendInputUpdate } from "./messages.js";
import { answeredPayload } from "./payloads.js";
import { accepted, matchApproval, matchInput, type Pending, refusal, type Settlement } from "./requests.js";
import { updateSearchAttributes } from "./search-attributes.js";
import type { SessionState } from "./state.js";

const MAX_IGNORED = 20;

type Match = (open: readonly Pending[]) => Settlement;

/**
 * Duet's own doors store an answer, and signal only the ids of its requests. An answer that is sent straight to the
 * workflow is stored here. Either way, the store has it before the workflow stops waiting.
 */
export function handleAnswers(state: SessionState): void {
  setHandler(answeredSignal, (message) => {
    const { data } = answeredPayload.safeParse(message);
    if (data) close(state, data.requestIds);
    else
      ignore(state, answeredSignal.name, message === UNREADABLE ? `Malformed: ${NOT_JSON}.` : "It names no requests.");
  });

  const answerKinds = [
    { signal: inputSignal, update: sendInputUpdate, match: matchInput },
    { signal: approvalSignal, update: sendApprovalUpdate, match: matchApproval },
  ];
  for (const { signal, update, match } of answerKinds) {
    const take = (message: unknown): Promise<string[]> | string[] =>
      patched("stored-answers")
        ? state.whileBusy(() => CancellationScope.nonCancellable(() => store(state, (open) => match(message, open))))
        : carry(state, match(message, state.requests));
    setHandler(update, take, {
      validator(message) {
        try {
          match(message, state.requests);
        } catch (error) {
          if (!mayBeEarly(state, error)) throw error;
        }
      },
    });
    setHandler(signal, async (message) => {
      try {
        await take(message);
      } catch (error) {
        if (!(error instanceof TemporalFailure)) throw error;
        ignore(state, signal.name, failureOf(error).message);
      }
    });
  }
}

function ignore(state: SessionState, signal: string, reason: string): void {
  state.progressed = true;
  if (state.ignored.length < MAX_IGNORED) state.ignored.push(`Ignored an ${signal} signal. ${reason}`);
}

/** Stops waiting for requests whose answers are in the store. */
export function close(state: SessionState, requestIds: readonly string[]): void {
  const stillOpen = ({ requestId }: Pick<Pending, "requestId">): boolean => !requestIds.includes(requestId);
  state.progressed = true;
  for (const report of state.reports) report.requests = report.requests.filter(stillOpen);
  if (state.open.every(stillOpen)) return;
  state.open = state.open.filter(stillOpen);
  updateSearchAttributes(state);
  void reportUp(state);
}

async function store(state: SessionState, match: Match): Promise<string[]> {
  let settlement: Settlement;
  try {
    settlement = match(state.requests);
  } catch (error) {
    if (!mayBeEarly(state, error)) throw error;
    const seen = await shownBeforeCrash(state);
    if (seen.length === 0) throw error;
    settlement = match(seen);
  }
  // The requests are taken before the next await, so that no other answer can be matched with them.
  const ids = settlement.requests.map(({ requestId }) => requestId);
  for (const id of ids) state.taken.add(id);
  const isStored = await localActivities("Store the answer")
    .storeAnswers(accepted(settlement))
    .catch((error: unknown) => {
      const failure = failureOf(error);
      state.end({ status: "failed", error: failure });
      throw refusal(failure.code, failure.message);
    });
  for (const id of ids) state.taken.delete(id);
  if (!isStored) throw refusal("not_waiting", "The session has just been answered.");
  close(state, ids);
  return ids;
}

/**
 * A worker can die after it has shown a request, and before Temporal has recorded that. The next worker then gets the
 * person's answer together with the end of the turn that asked, and Temporal hands it the answer first.
 */
function mayBeEarly(state: SessionState, refused: unknown): boolean {
  const code = refused instanceof ApplicationFailure ? refused.type : undefined;
  return state.turns > 0 && (code === "not_waiting" || code === "stale_request");
}

/** The open requests that people could see before this workflow knew of them. */
async function shownBeforeCrash(state: SessionState): Promise<Pending[]> {
  if (!state.session || !(await localActivities("Look for a request").hasOpenRequests(state.session.id))) return [];
  // If a turn ended in this workflow task, it has begun to show its requests by now.
  await condition(() => state.showing === 0 || state.ending !== undefined);
  return state.requests.filter(({ requestId }) => state.shownTwice.has(requestId));
}

/** How release 0.2 and earlier took an answer, which their histories replay: it travels in the next turn's input. */
function carry(state: SessionState, settlement: Settlement): string[] {
  const ids = settlement.requests.map(({ requestId }) => requestId);
  const { thread = "", workflowId } = settlement.requests[0] ?? {};
  if (workflowId === undefined) state.answers.push(...accepted(settlement).map((answer) => ({ ...answer, thread })));
  close(state, ids);
  if (workflowId !== undefined) {
    const { name, payload } = settlement.signal;
    void signalQuietly(state, workflowId, name, { ...payload, requestId: ids[0], batch: ids.length > 1 });
  }
  return ids;
}
