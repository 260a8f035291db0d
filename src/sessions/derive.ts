import type { CallRef } from "../core/entries.js";
import type { Session, SessionSpec } from "../core/session.js";
import { DuetError } from "../errors.js";
import type { Admission } from "./admit.js";

/**
 * The ways in which one session's admission is made from another session. `first_turn` admits a provisional session
 * again. A retry is not among them, because it continues the same session and so keeps every field.
 */
export type Derivation = "restart" | "fork" | "child" | "first_turn";

const ALWAYS = ["restart", "fork", "child", "first_turn"] as const;
const SAME_TASK = ["restart", "fork", "first_turn"] as const;
const NEVER = [] as const;

/**
 * The derivations that keep each field of a session. A new field does not compile until it has a row here, and only a
 * field that an admission can ask for may be kept.
 */
const KEPT_BY = {
  catalog: ALWAYS,
  taskQueue: ALWAYS,
  directory: ALWAYS,
  model: ALWAYS,
  dryRun: ALWAYS,
  goal: SAME_TASK,
  goalIsDefault: SAME_TASK,
  context: SAME_TASK,
  branch: SAME_TASK,
  resource: SAME_TASK,
  environment: SAME_TASK,
  allowAgentToRequestUser: SAME_TASK,
  // A child does not ask for a budget: it shares its parent's.
  budget: SAME_TASK,
  // These three depend on what runs, which a child or a first turn chooses anew.
  runtime: ["restart", "fork"],
  privileges: ["restart", "fork"],
  preApproved: ["restart", "fork"],
  // A restart may run a newer version of the flow, which the person who approved everything has not seen.
  approveAll: ["fork", "child", "first_turn"],
  // The next two are given in other forms: as the `place` below, and as the caller's `run`.
  container: NEVER,
  subject: NEVER,
  // The rest say how a session came about, or are worked out during admission.
  door: NEVER,
  forkedFrom: NEVER,
  restartedFrom: NEVER,
  recordsReads: NEVER,
  evaluation: NEVER,
  checkedOut: NEVER,
  deferred: NEVER,
  provisional: NEVER,
  client: NEVER,
  chatStyle: NEVER,
  projectSetup: NEVER,
  composite: NEVER,
  depth: NEVER,
} satisfies { [Field in keyof Required<SessionSpec>]: readonly (Field extends keyof Admission ? Derivation : never)[] };

/** The admission of a session that is made from `original`. The defined values in `changes` replace what is kept. */
export function derive(
  original: Session,
  derivation: Derivation,
  changes: Partial<Admission> & Pick<Admission, "run" | "door">,
): Admission {
  const { id, user, container, evaluation, dryRun } = original;
  if (evaluation && !dryRun && (derivation === "fork" || derivation === "restart"))
    throw new DuetError("invalid_request", `Session ${id} played a flow test, whose GitLab and files are gone.`);
  const kept = Object.entries<readonly Derivation[]>(KEPT_BY)
    .filter(([, derivations]) => derivations.includes(derivation))
    .map(([field]) => [field, original[field as keyof SessionSpec]]);
  const changed = Object.entries(changes).filter(([, value]) => value !== undefined);
  return { user, place: { kind: container.kind, ref: container.path }, ...Object.fromEntries([...kept, ...changed]) };
}

/** The `origin` of the child that a call starts. It makes a repeated call find the same child. */
export function originOfCall(parentId: number, call: CallRef): string {
  return `call:${parentId}:${call}`;
}
