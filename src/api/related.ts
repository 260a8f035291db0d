import type { Place } from "../access/index.js";
import { ENDED } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import { DuetError } from "../errors.js";
import { type Admission, admit, newWorkflowId } from "../sessions/admit.js";
import { derive } from "../sessions/derive.js";
import { needsSecondPerson, rightsOver } from "../sessions/rights.js";
import { selectorOf } from "../sessions/subject.js";
import { type Caller, ownToken } from "./context.js";

const RESTART_GAP_MS = 15_000;

/**
 * The parts of an admission that make the new session a child of one of the caller's. By default a child runs where its
 * parent does.
 */
export async function childOf(
  { services, user }: Caller,
  parentId: number,
  place: Place | undefined,
): Promise<Pick<Admission, "parent" | "place">> {
  const parent = await services.store.sessions.find(parentId);
  const mayDrive = parent && (await rightsOver(services, user, parent)).drive;
  if (!mayDrive || ENDED.includes(parent.status) || !parent.privileges.includes("start_flows")) {
    throw new DuetError("forbidden", `Session ${parentId} is not a live session of yours that may start flows.`);
  }
  if (!services.config.flags.ai_flow_trigger_chaining) {
    throw new DuetError(
      "chaining_disabled",
      "Sessions cannot start others here: the flag ai_flow_trigger_chaining is off.",
    );
  }
  return { parent, place: place ?? { kind: parent.container.kind, ref: parent.container.path } };
}

/** Where a second person must approve, one approval must not serve for a step that a fork would make again. */
export async function refuseCopiedApproval({ services }: Caller, original: Session, at: number): Promise<void> {
  if (!needsSecondPerson(services.config, original)) return;
  const answers = await services.store.journal.read(original.id, { kinds: ["answer"] });
  const approval = answers.find(({ event, step }) => event === "approve" && step < at);
  if (!approval) return;
  throw new DuetError(
    "forbidden",
    `In this project, a fork cannot keep an approval. Fork session ${original.id} at step ${approval.step} or earlier.`,
  );
}

/**
 * Creates a session, not yet launched, with the same task as `original`. It joins the original's chain if the parent is
 * still running.
 */
export async function restartOf(caller: Caller, original: Session): Promise<Session> {
  const { services, door } = caller;
  const { leases, sessions } = services.store;
  const { id, status, subject, parentId } = original;
  if (status !== "failed" && status !== "stopped") {
    throw new DuetError("not_restartable", `Session ${id} is ${status}. Only a failed or stopped session restarts.`);
  }
  const [lease, workflowId] = [`restart:${id}`, newWorkflowId()];
  if (!(await leases.take(lease, workflowId, RESTART_GAP_MS))) {
    throw new DuetError("just_restarted", `Session ${id} was restarted less than ${RESTART_GAP_MS / 1000} s ago.`);
  }
  const parent = parentId === undefined ? undefined : await sessions.get(parentId);
  const admission = derive(original, "restart", {
    door,
    workflowId,
    restartedFrom: id,
    token: ownToken(caller, original),
    run: subject.from === "catalog" ? { item: subject.itemId } : selectorOf(subject),
    // The new session needs a checkout if the version that is pinned now asks for one, or if the original used a
    // client's files.
    mayChangeRuntime: true,
    parent: parent && !ENDED.includes(parent.status) ? parent : undefined,
  });
  try {
    return await admit(services, admission);
  } catch (error) {
    await leases.release(lease, workflowId);
    throw error;
  }
}
