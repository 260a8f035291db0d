/** In an evaluation, the original session stands in for the world outside: for GitLab, other servers and people. */
import type { CallRef, Entry } from "../core/entries.js";
import type { Decision, TurnEnd } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import { brief } from "../core/text.js";
import { type Call, Transcript } from "../core/transcript.js";
import { DuetError, relayed, ToolError } from "../errors.js";
import { callKeyOf } from "../gitlab/notes.js";
import { originOfCall } from "../sessions/derive.js";
import { rightsOver } from "../sessions/rights.js";
import type { Store } from "../store/index.js";
import { findTool } from "../tools/registry.js";
import type { Tool, ToolContext } from "../tools/tool.js";
import { answerEntries } from "./answers.js";
import { fingerprint } from "./approval.js";
import type { Resources } from "./resources.js";
import type { SessionAccess } from "./session-access.js";

/** A call, with what makes it the same call in another session. */
interface Placed {
  call: Call;
  thread: string;
  print: string;
  /** The writes and commands that the files had been through before it. */
  filesAfter: string;
}

interface Original {
  session: Session;
  transcript: Transcript;
  calls: Placed[];
}

const originals = new WeakMap<SessionAccess, Promise<Original>>();

export function printOf({ name, args }: Pick<Call, "name" | "args">): string {
  return fingerprint(name, { args });
}

/**
 * Wraps a tool of a session that has an original. `tool` has passed the gate of a dry run already.
 *
 * - A read that the original made gets its recorded result. For files, they must have been through the same changes.
 * - So does a write to the outside, which would otherwise collide with what the original has really made.
 * - Edits and commands run, so that the files follow along.
 */
export function replayedTool(access: SessionAccess, tool: Tool): Tool {
  // The plan and the children are the session's own.
  if (findTool(tool.name) && (!tool.privilege || tool.privilege === "start_flows")) return tool;
  const usesFiles = access.services.tools.needsWorkspace(tool.name);
  const isRead = tool.effect === "read";
  return {
    ...tool,
    async run(input, context) {
      const original = await originalOf(access);
      const result = await recordedResult(access, original, context, { usesFiles, isRead });
      const changesFiles = usesFiles && !isRead;
      if (!result || (changesFiles && original.session.checkedOut)) {
        if (isRead) context.report({ replay: "live" });
        return tool.run(input, context);
      }
      if (changesFiles) {
        // Nobody knows which files the original began with. Today's may have this change already, so it may fail here.
        await tool.run(input, { ...context, report() {} }).catch(() => context.signal.throwIfAborted());
      }
      const withheld = isRead || usesFiles || !result.ok ? undefined : [{ summary: `Call ${tool.name}` }];
      context.report({ withheld, ...result.details, created: result.details?.created && [], replay: "recorded" });
      if (result.ok) return result.text;
      const { text, code = "tool_failed", output } = result;
      throw new ToolError(relayed(code), output ? text.slice(0, -output.length).trimEnd() : text, output);
    },
  };
}

/** The nth time that a call is made, it gets the result of the original's nth. A further read gets the last. */
async function recordedResult(
  access: SessionAccess,
  original: Original,
  { callKey }: ToolContext,
  { usesFiles, isRead }: { usesFiles: boolean; isRead: boolean },
): Promise<Entry<"result"> | undefined> {
  const { session, services, journal } = access;
  const own = placed(access, await journal.read({ kinds: ["reply", "intent"] }));
  const current = own.find(({ call }) => callKeyOf(services.store.id, session.id, call.ref) === callKey);
  if (!current) return undefined;
  const isSame = ({ print, filesAfter }: Placed): boolean =>
    print === current.print && (!usesFiles || filesAfter === current.filesAfter);
  // Subagents run side by side in no fixed order, so a thread that both sessions have is counted by itself.
  const isInThread = (one: Placed): boolean => isSame(one) && one.thread === current.thread;
  const counts = original.calls.some(isInThread) ? isInThread : isSame;
  const made = original.calls.filter((one) => counts(one) && one.call.started && one.call.result);
  const earlier = own.slice(0, own.indexOf(current)).filter((one) => counts(one) && (isRead || one.call.started));
  return (made[earlier.length] ?? (isRead ? made.at(-1) : undefined))?.call.result;
}

function placed(
  { services: { tools } }: SessionAccess,
  entries: readonly Entry[],
  made = new Transcript(entries),
): Placed[] {
  const intents = new Set<CallRef>(entries.flatMap((entry) => (entry.kind === "intent" ? entry.call : [])));
  let files = "";
  return made.replies.flatMap(({ thread, calls }) =>
    calls.map((call) => {
      const one = { call, thread, print: printOf(call), filesAfter: files };
      if (intents.has(call.ref) && tools.needsWorkspace(call.name)) files = fingerprint(files, { next: one.print });
      return one;
    }),
  );
}

function originalOf(access: SessionAccess): Promise<Original> {
  const read = async (): Promise<Original> => {
    const { services } = access;
    const { store } = services;
    const id = access.session.evaluation?.original ?? Number.NaN;
    const session = await store.sessions.find(id);
    if (!session) throw new DuetError("original_pruned", `Session ${id}, which this one replays, has been pruned.`);
    const entries = await store.journal.read(id);
    // The original may have gone on since the run began, and read something that closes it to the run's user.
    if (!(await rightsOver(services, await services.access.user(access.session.user), session)).read)
      throw new DuetError("access_revoked", `${access.session.user} may no longer read session ${id}.`);
    const transcript = new Transcript(entries);
    return { session, transcript, calls: placed(access, entries, transcript) };
  };
  const original = originals.get(access) ?? read();
  originals.set(access, original);
  return original;
}

/**
 * Answers the thread's open requests as the original's people did, and has the turn run again. Nobody is ever asked:
 * at a request that the original has no answer to, the session stops.
 */
export async function replayAnswers(access: SessionAccess): Promise<TurnEnd> {
  const { journal, session, control } = access;
  const { approveNew } = (await access.services.store.evaluations.of(session)) ?? {};
  const theirs = session.evaluation?.original ? (await originalOf(access)).transcript.requests : [];
  const own = await journal.read({ kinds: ["request"] });
  // A chat's request only repeats what the agent has said. What it asks is always the same: the next message.
  const questionOf = ({ agent, type, tool, text }: Entry<"request">): string =>
    tool ? printOf(tool) : journal.visit.chat ? type : JSON.stringify([agent, type, text]);
  const entries = journal.thread.unanswered.flatMap((request) => {
    const isSame = (other: Entry<"request">): boolean => questionOf(other) === questionOf(request);
    const asked = theirs.filter(isSame)[own.filter((other) => other.seq < request.seq && isSame(other)).length];
    const given = asked?.answer;
    const decision: Decision | undefined = given
      ? { event: given.event, text: given.text, remember: given.remember, by: `${given.by ?? "somebody"} (replayed)` }
      : approveNew && request.tool && !asked
        ? { event: "approve", by: "--approve-new" }
        : undefined;
    if (decision) return answerEntries(request, decision);
    const why = asked ? "The original has no answer to this either" : "Nobody was asked this in the original";
    throw new DuetError("stopped", `${why}: ${journal.redact(brief(request.text, 200))}`);
  });
  await journal.append(entries);
  control.did("replayed the answers");
  return { kind: "pauses", ms: 0, reason: "has its answers" };
}

/** The children that a session's calls have started, in the order of those calls. Triggers can add others. */
export async function startedBy(store: Store, id: number, { calls }: Transcript): Promise<Session[]> {
  const starts = calls.filter(({ name }) => name === "start_flow");
  const children = await Promise.all(starts.map(({ ref }) => store.sessions.findByOrigin(originOfCall(id, ref))));
  return children.filter((child) => child !== undefined);
}

/** The child of the original that a call's child stands for. It ran the same flow, and if possible had the same goal. */
export async function originalChild(access: SessionAccess, ref: CallRef): Promise<Session | undefined> {
  if (!access.session.evaluation?.original) return undefined;
  const { session, calls } = await originalOf(access);
  const isStart = ({ call }: Placed): boolean => call.name === "start_flow";
  const flowOf = ({ call: { args } }: Placed): string =>
    fingerprint("flow", { ...(typeof args === "object" && typeof args.flow === "object" && args.flow), goal: null });
  const own = placed(access, await access.journal.read({ kinds: ["reply"] })).filter(isStart);
  const current = own.find(({ call }) => call.ref === ref);
  if (!current) return undefined;
  for (const keyOf of [({ print }: Placed): string => print, flowOf]) {
    const isSame = (one: Placed): boolean => keyOf(one) === keyOf(current);
    const match = calls.filter(isStart).filter(isSame)[own.filter(isSame).indexOf(current)];
    if (match) return access.services.store.sessions.findByOrigin(originOfCall(session.id, match.call.ref));
  }
  return undefined;
}

/** Prompts show the original's id and time, so that they differ from its prompts only by the change that is tried. */
export async function showingOriginal(resources: Resources): Promise<Resources> {
  const { services, session } = resources;
  const original = session.evaluation?.original && (await services.store.sessions.find(session.evaluation.original));
  if (!original) return resources;
  const { id, createdAt } = original;
  return { ...resources, shown: { ...session, id, createdAt }, now: () => createdAt };
}

/** Makes a session that has not begun replay this original, from its commit and with its setup, or else replay none. */
export async function tieToOriginal(store: Store, session: Session, original: Session | undefined): Promise<void> {
  if (!session.evaluation || session.status !== "created") return;
  const evaluation = { id: session.evaluation.id, original: original?.id };
  const { checkedOut, projectSetup = session.projectSetup } =
    original?.container.id === session.container.id ? original : session;
  await store.sessions.amend(session, { evaluation, checkedOut, projectSetup });
}
