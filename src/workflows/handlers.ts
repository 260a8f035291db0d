import { setHandler } from "@temporalio/workflow";
import { handleAnswers } from "./answers.js";
import { handleChainSignals } from "./chain.js";
import { statusQuery, stopSignal } from "./messages.js";
import type { SessionState } from "./state.js";

const MAX_REASON_LENGTH = 1000;

/** A message may hold anything. A handler that threw on one would fail every workflow task from then on. */
export function handleMessages(state: SessionState): void {
  handleAnswers(state);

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
