import { type Entry, SHARED } from "../core/entries.js";
import type { Session } from "../core/session.js";
import { workplaceOf } from "../core/workplace.js";
import { DuetError } from "../errors.js";
import { type Admission, admit } from "../sessions/admit.js";
import { derive } from "../sessions/derive.js";
import type { Services } from "../sessions/services.js";
import { type Selector, selectorOf } from "../sessions/subject.js";
import { type Caller, ownToken } from "./context.js";

export interface ForkOptions extends Pick<Admission, "model" | "catalog" | "taskQueue" | "dryRun"> {
  /** The copy keeps everything before this step, and does the step itself anew. */
  at: number;
  /** Another version of the same catalog item. */
  version?: string;
  /** A different flow to run, such as an edited file in a `catalog` of its own. */
  run?: Selector;
}

/** Creates a session, not yet launched, whose journal is a copy of the original's up to a step. */
export async function forkOf(
  caller: Caller,
  original: Session,
  { at, version, run, model, catalog, taskQueue, dryRun }: ForkOptions,
): Promise<Session> {
  const { services, door } = caller;
  const { journal } = services.store;
  const all = await journal.read(original.id);
  const last = all.at(-1)?.step ?? 0;
  if (!Number.isInteger(at) || at < 1 || at > last)
    throw new DuetError("unknown_step", `Session ${original.id} has steps 1 to ${last}, not ${at}.`);
  const kept = before(all, at);

  const admission = derive(original, "fork", {
    ...{ door, model, catalog, taskQueue },
    // A fork of a dry run is dry whatever is asked, since its journal holds writes that were never made.
    dryRun: dryRun || undefined,
    // A session that used a connected client's files needs a checkout for a dry run.
    mayChangeRuntime: dryRun,
    token: ownToken(caller, original),
    run: run ?? (await sameSubject(services, original, version)),
    forkedFrom: { sessionId: original.id, step: at },
  });
  const session = await admit(services, admission);
  const visit = kept.findLast((entry): entry is Entry<"entered"> => entry.kind === "entered" && !entry.delegation);
  const answer = kept.findLast(
    (entry): entry is Entry<"left"> => entry.kind === "left" && Boolean(entry.route && entry.answer),
  )?.answer;
  const position = visit && {
    thread: visit.thread,
    visit: visit.visit,
    label: [...visit.scope, visit.agent].join(" › "),
  };
  await journal.restore(session, kept, { position, answer });
  const files =
    workplaceOf(session).kind === "checkout" ? " It has a fresh checkout, without the original's unpushed edits." : "";
  const writes = session.dryRun ? "It is a dry run." : "It is live: its writes are really made.";
  const message = `Forked from session ${original.id} at step ${at}.${files} ${writes}`;
  await journal.note(session, [{ thread: SHARED, kind: "notice", code: "forked", message }]);
  return session;
}

/**
 * The entries before a step. A write that had begun by then keeps its result, or the copy would treat it as
 * interrupted.
 */
function before(entries: readonly Entry[], step: number): Entry[] {
  const begun = new Set(entries.flatMap((entry) => (entry.kind === "intent" && entry.step < step ? [entry.call] : [])));
  return entries.filter((entry) => entry.step < step || (entry.kind === "result" && begun.has(entry.call)));
}

async function sameSubject(
  { store }: Services,
  { subject, catalog }: Session,
  version: string | undefined,
): Promise<Selector> {
  if (subject.from !== "catalog") {
    if (version)
      throw new DuetError("unknown_version", `"${subject.name}" is not a catalog item, so it has no versions.`);
    return selectorOf(subject);
  }
  const found = await store.catalog(catalog).version(subject.itemId, version ?? subject.version);
  if (!found) throw new DuetError("unknown_version", `"${subject.name}" has no version ${version}.`);
  return { versionId: found.id };
}
