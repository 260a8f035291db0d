import { ApplicationFailure, setHandler } from "@temporalio/workflow";
import { handleChainSignals, reportUp, signalQuietly } from "./chain.js";
import {
  approvalSignal,
  inputSignal,
  sendApprovalUpdate,
  sendInputUpdate,
  statusQuery,
  stopSignal,
} from "./messages.js";
import { accepted, matchApproval, matchInput, type Settlement } from "./requests.js";
import type { SessionState } from "./state.js";

const MAX_IGNORED = 20;
const MAX_REASON_LENGTH = 1000;

/** Every handler changes the state before it first awaits, so two answers can never settle one request. */
export function handleMessages(state: SessionState): void {
  const answerKinds = [
    { signal: inputSignal, update: sendInputUpdate, match: matchInput },
    { signal: approvalSignal, update: sendApprovalUpdate, match: matchApproval },
  ];
  for (const { signal, update, match } of answerKinds) {
    setHandler(update, (message) => settle(state, match(message, state.requests)), {
      validator: (message) => void match(message, state.requests),
    });
    setHandler(signal, (message) => {
      try {
        settle(state, match(message, state.requests));
      } catch (error) {
        if (!(error instanceof ApplicationFailure)) throw error;
        state.progressed = true;
        if (state.ignored.length < MAX_IGNORED)
          state.ignored.push(`Ignored an ${signal.name} signal. ${error.message}`);
      }
    });
  }

  setHandler(stopSignal, (message) => {
    const reason = (message as { reason?: unknown } | null | undefined)?.reason;
    const given = typeof reason === "string" && reason.trim().slice(0, MAX_REASON_LENGTH);
    state.end({ status: "stopped", error: { code: "stopped", message: given || "Stopped on request." } });
  });

  handleChainSignals(state);

  setHandler(statusQuery, () => ({
    id: state.session?.id ?? null,
    status: state.status,
    requests: state.requests.map(({ requestId, agent, kind, summary }) => ({ requestId, agent, kind, summary })),
    children: state.reports
      .filter(({ id }) => state.children.includes(id))
      .sort((a, b) => a.id - b.id)
      .map(({ id, workflowId, status }) => ({ id, workflowId, status })),
  }));
}

function settle(state: SessionState, settlement: Settlement): string[] {
  const ids = settlement.requests.map((request) => request.requestId);
  const stillOpen = ({ requestId }: { requestId: string }): boolean => !ids.includes(requestId);
  const { thread = "", workflowId } = settlement.requests[0] ?? {};
  state.progressed = true;
  if (workflowId === undefined) {
    state.open = state.open.filter(stillOpen);
    state.answers.push(...accepted(settlement).map((answer) => ({ ...answer, thread })));
    void reportUp(state);
  } else {
    for (const report of state.reports) report.requests = report.requests.filter(stillOpen);
    const { name, payload } = settlement.signal;
    void signalQuietly(state, workflowId, name, { ...payload, requestId: ids[0], batch: ids.length > 1 });
  }
  return ids;
}
