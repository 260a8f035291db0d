import { HandlerUnfinishedPolicy, WorkflowExecutionAlreadyStartedError } from "@temporalio/common";
import {
  CancellationScope,
  type ChildWorkflowHandle,
  condition,
  defineSignal,
  getExternalWorkflowHandle,
  patched,
  setHandler,
  startChild,
  type Workflow,
  workflowInfo,
} from "@temporalio/workflow";
import { ANCESTORS_SIGNAL, type ChildReport, type ChildStart, ENDED, WORKFLOW_TYPE } from "../core/protocol.js";
import { childSignal } from "./messages.js";
import { ancestorsPayload, reportPayload } from "./payloads.js";
import type { SessionState } from "./state.js";

const FIRST_CHECK_MS = 5000;
const LONGEST_CHECK_MS = 300_000;

/** Listens to the other sessions of the chain. A signal that comes before this session is admitted waits for that. */
export function handleChainSignals(state: SessionState): void {
  const options = { unfinishedPolicy: HandlerUnfinishedPolicy.ABANDON };
  const admission = (): Promise<void> =>
    CancellationScope.nonCancellable(() => condition(() => state.session !== undefined));

  async function hearDescendant(message: unknown): Promise<void> {
    const report = reportPayload.safeParse(message).data;
    if (!report) return;
    if (report.ancestorIds) {
      if (!state.session) await admission();
      const ownId = state.session?.id ?? Number.NaN;
      if (!report.ancestorIds.includes(ownId)) return;
      // This is how a retried session learns of the children that its earlier workflow started.
      if (report.ancestorIds[0] === ownId && !state.children.includes(report.id)) state.children.push(report.id);
    }
    state.progressed = true;
    const known = state.reports.find(({ id }) => id === report.id);
    if ((report.order ?? Infinity) < (known?.order ?? 0)) return;
    state.reports = [...state.reports.filter((one) => one !== known), report];
  }

  async function followAncestors(message: unknown): Promise<void> {
    const ancestors = ancestorsPayload.safeParse(message).data;
    if (!ancestors) return;
    if (!state.session) await admission();
    if (state.session)
      Object.assign(state.session, { reportTo: ancestors.reportTo, ancestorIds: ancestors.ancestorIds });
    await reportUp(state);
  }

  setHandler(childSignal, hearDescendant, options);
  setHandler(defineSignal<[unknown]>(ANCESTORS_SIGNAL), followAncestors, options);
}

/** Starts the workflow of a child session, which the turn has already checked and stored. A second start does nothing. */
export async function startSession(state: SessionState, child: ChildStart): Promise<void> {
  const { id, workflowId } = child;
  // The child of a retried session may be running already, and may have reported.
  if (!state.children.includes(id)) {
    state.children.push(id);
    state.reports.push({ id, workflowId, status: "running", requests: [] });
  }
  await state.whileBusy(() => startSessionWorkflow(child));
}

/** Starts an admitted session as a child workflow. Resolves to nothing if its workflow has been started already. */
export async function startSessionWorkflow(child: ChildStart): Promise<ChildWorkflowHandle<Workflow> | undefined> {
  try {
    const starting = startChild(WORKFLOW_TYPE, {
      workflowId: child.workflowId,
      args: [child.input ?? { session: child.id }],
      staticSummary: child.title,
      // Any other policy would end the child when this workflow finishes or continues as new.
      parentClosePolicy: "ABANDON",
      cancellationType: "ABANDON",
      workflowIdReusePolicy: "REJECT_DUPLICATE",
    });
    return await unlessCancelled(starting);
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return undefined;
    throw error;
  }
}

/** If a child is abandoned while Temporal is starting it, the SDK never settles that start. This rejects instead. */
function unlessCancelled<Started>(starting: Promise<Started>): Promise<Started> {
  const scope = CancellationScope.current();
  let isPending = true;
  return new Promise<Started>((resolve, reject) => {
    starting.then(resolve, reject);
    scope.cancelRequested.catch((error: unknown) => {
      if (isPending && scope.cancellable && patched("cancellation-ends-a-start")) reject(error);
    });
  }).finally(() => {
    isPending = false;
  });
}

/**
 * Returns when a child reports its end, or after a delay that grows with `checks`. The next turn then reads the
 * children's status itself, because a child that was terminated in Temporal sends no report.
 */
export async function awaitChildren(state: SessionState, ids: readonly number[], checks: number): Promise<void> {
  const ended = (): boolean => state.reports.some(({ id, status }) => ids.includes(id) && ENDED.includes(status));
  const timeout = Math.min(FIRST_CHECK_MS * 2 ** checks, LONGEST_CHECK_MS);
  // If the turn still waits for a child that reported its end, the child was retried. Only the delay counts then.
  await condition(checks > 0 && ended() ? () => false : ended, timeout, { summary: "Look at the child sessions" });
  state.progressed = true;
}

/** Sends this session's status and open requests to its parent and to the root of its chain. */
export async function reportUp(state: SessionState): Promise<void> {
  if (!state.session) return;
  const { workflowId, runStartTime } = workflowInfo();
  const report: ChildReport = {
    id: state.session.id,
    workflowId,
    // Counting on from the run's start, in microseconds, keeps the order across continue-as-new and retries.
    order: runStartTime.getTime() * 1000 + state.reportsSent++,
    status: state.status,
    requests: state.ending ? [] : state.open.map(({ expiresAt: _, ...request }) => request),
    ancestorIds: state.session.ancestorIds,
  };
  await Promise.all(state.session.reportTo.map((to) => signalQuietly(state, to, childSignal.name, report)));
}

/** Signals another workflow and ignores a failure, since a workflow that has ended does not need the message. */
export function signalQuietly(state: SessionState, workflowId: string, name: string, payload: unknown): Promise<void> {
  const send = (): Promise<void> => getExternalWorkflowHandle(workflowId).signal(name, payload);
  return state.whileBusy(() => CancellationScope.nonCancellable(send)).catch(() => {});
}
