import { sharingIn } from "../access/sharing.js";
import { ROLES, roleName } from "../core/directory.js";
import { NO_RIGHTS, type Right, type Rights } from "../core/rights.js";
import type { Action, Discussion, NoteEvent, TriggerRun, Verdict } from "../core/triggers.js";
import { rightsOver, rightToSend, SECOND_PERSON } from "../sessions/rights.js";
import type { TriggerContext } from "./context.js";
import { conversationOf, isInThread } from "./conversation.js";
import { type Batch, shownBefore } from "./report.js";

export interface Reply {
  /** Whether the comment begins with one of Duet's handles, with somebody else's, or with neither. */
  addressed?: "duet" | "other";
  /** The comment as it was written, without Duet's handle. */
  text: string;
  command?: "stop" | "retry";
  requestId?: string;
  verdict: Verdict;
}

const LEADING_MENTION = /^@([\w.-]+)[\s,:]+/;
const REQUEST_ID = /^`?(\d+-\d+)`?(?:[\s:,]+|$)/;
const COMMAND = /^[`*]{0,2}(stop|retry)[`*]{0,2}[.!]*$/i;
const APPROVE = /^[`*]{0,2}approved?[`*]{0,2}(?: +`?(\d+-\d+)`?)?[.!]*$/i;
const REJECT = /^[`*]{0,2}reject(?:ed)?\b[`*]{0,2}[\s:,.!-]*/i;

/** `approve`, `stop` and `retry` count only by themselves: "approve, but rename it first" is text. */
export function readReply(markdown: string, handles: readonly string[]): Reply {
  const written = markdown.replaceAll("\r\n", "\n").trim();
  const [mention, handle = ""] = LEADING_MENTION.exec(written) ?? [];
  const addressed = mention === undefined ? undefined : handles.includes(handle.toLowerCase()) ? "duet" : "other";
  const text = addressed === "duet" ? written.slice(mention?.length) : written;

  const command = COMMAND.exec(text)?.[1]?.toLowerCase() as Reply["command"];
  if (command) return { addressed, text, command, verdict: { text } };
  const approval = APPROVE.exec(text);
  if (approval) return { addressed, text, requestId: approval[1], verdict: { approved: true } };
  const rest = text.replace(REJECT, "");
  const [named = "", requestId] = REQUEST_ID.exec(rest) ?? [];
  const said = rest.slice(named.length);
  return { addressed, text, requestId, verdict: rest === text ? { text: said } : { approved: false, message: said } };
}

/**
 * What `stop` or `retry` leads to. In the thread of a run it means the runs of that thread. Elsewhere it needs a
 * handle, and means those of the whole conversation.
 */
export async function asCommand(
  context: TriggerContext,
  event: NoteEvent,
  discussion: Discussion,
  { command, addressed }: Reply,
): Promise<Action | undefined> {
  if (!command) return undefined;
  const { store } = context.services;
  const { actor } = event;
  const { topic: conversation } = await conversationOf(store, event);
  const all = await store.triggerRuns.list({ conversation });
  const inThread = all.filter((run) => isInThread(run, discussion));
  if (inThread.length === 0 && addressed !== "duet") return undefined;
  const runs = inThread.length > 0 ? inThread : all;

  const remark = (body: string): Action => ({ kind: "remark", discussion, body });
  const allowed = async (among: TriggerRun[]): Promise<TriggerRun[]> => {
    const rights = await Promise.all(among.map((run) => rightsOfAuthor(context, event, run)));
    return among.filter((_, index) => rights[index]?.[command]);
  };
  const order = (chosen: TriggerRun[]): Action => ({
    kind: "command",
    wants: command,
    by: actor,
    // The queued runs come first. Otherwise stopping the working one would start the next.
    runKeys: chosen.map(({ key }) => key).reverse(),
  });
  if (command === "stop") {
    const openKeys = (await store.triggerRuns.list({ conversation, open: true })).map(({ key }) => key);
    const open = runs.filter(({ key }) => openKeys.includes(key));
    if (open.length === 0) return remark("Nothing is running or queued here.");
    const stoppable = await allowed(open);
    return stoppable.length > 0 ? order(stoppable) : remark(onlyOwner(context, event, "stop"));
  }

  // Where Duet has done nothing yet, "@bot retry" is a task for a new session.
  if (all.length === 0) return undefined;
  const retryable: TriggerRun[] = [];
  for (const run of runs) {
    const session = run.sessionId === undefined ? undefined : await store.sessions.find(run.sessionId);
    if (session?.status === "failed" || session?.status === "stopped") retryable.push(run);
  }
  if (retryable.length === 0) return remark("No session here has failed or been stopped.");
  const choices = await allowed(retryable);
  const chosen = choices.findLast((run) => isAuthors(run, event)) ?? choices.at(-1);
  return chosen ? order([chosen]) : remark(onlyOwner(context, event, "retry"));
}

/** What a comment's author may do with a run's session, or with the descendant of it that `sessionId` names. */
async function rightsOfAuthor(
  { services }: TriggerContext,
  { actor, project }: NoteEvent,
  run: TriggerRun,
  sessionId = run.sessionId,
): Promise<Rights> {
  const { access, store } = services;
  const user = await access.directory.user(actor);
  const container = await access.directory.project(project.path);
  if (!user || !container) return NO_RIGHTS;
  const session = sessionId === undefined ? undefined : await store.sessions.find(sessionId);
  return rightsOver(services, user, session ?? { user: run.user, container }, { threadIn: container });
}

/** Of several sessions that a comment could mean, it means those of its own author first. */
function isAuthors({ user }: TriggerRun, { actor }: NoteEvent): boolean {
  return user.toLowerCase() === actor;
}

function onlyOwner({ services }: TriggerContext, { project }: NoteEvent, right: Right): string {
  const who = right === "stop" ? "the person who asked, or a Maintainer," : "the person whom the session runs for";
  const { approvers } = sharingIn(services.config, project.path);
  const others = `, or someone with the ${roleName(approvers)} role or higher who may read all that it has read`;
  return `Only ${who} can ${right} it${approvers <= ROLES.owner ? others : ""}.`;
}

/**
 * What a comment leads to if it answers a session: the answer, or a remark on why it is none. A comment outside the
 * session's thread counts only as a handle followed by `approve` or `reject`.
 */
export async function asAnswer(
  context: TriggerContext,
  event: NoteEvent,
  discussion: Discussion,
  reply: Reply,
): Promise<Action | undefined> {
  const { actor, note } = event;
  const isDecision = "approved" in reply.verdict;
  const runs = (await context.services.store.triggerRuns.list({ topic: discussion.on })).filter(
    (run) => isInThread(run, discussion) || (reply.addressed === "duet" && isDecision),
  );
  const answerable: (Batch & { rights: Rights })[] = [];
  let othersWait = false;
  for (const run of runs) {
    for (const batch of await shownBefore(context, run, note.id)) {
      const rights = await rightsOfAuthor(context, event, run, batch.requests[0].sessionId);
      if (rights.answer && (isAuthors(run, event) || isMeantFor(batch, reply))) answerable.push({ ...batch, rights });
      else othersWait = true;
    }
  }

  const remark = (body: string): Action => ({ kind: "remark", discussion, body });
  if (answerable.length === 0) {
    // When nothing awaits approval, "reject empty names" is a task and not a rejection.
    const isTask = "message" in reply.verdict && reply.verdict.message !== "" && !othersWait;
    const inThread = runs.some((run) => isInThread(run, discussion));
    if (runs.length === 0 || !isDecision || (isTask && (!inThread || reply.addressed === "duet"))) return undefined;
    return remark(othersWait ? onlyOwner(context, event, "answer") : "No request was open.");
  }
  const named = answerable.find((batch) => names(reply, batch));
  // Only an approval surely names a request. Other text may begin with what merely looks like an id, as in "3-5 days".
  if (!named && reply.requestId && "approved" in reply.verdict && reply.verdict.approved) {
    return remark(`Request \`${reply.requestId}\` is not open.`);
  }
  const [batch, ...others] = named ? [named] : answerable;
  if (!batch || others.length > 0) {
    const ids = answerable.map(({ requests }) => `\`${requests[0].requestId}\``).join(", ");
    return remark(`Several requests are open: ${ids}. Name one after \`approve\` or \`reject\`, or before your text.`);
  }
  const { sessionId, requestId, kind } = batch.requests[0];
  const text = named && "text" in reply.verdict ? reply.verdict.text : reply.text;
  const asText: Verdict = kind === "tool_approval" ? { approved: false, message: text } : { text };
  const verdict = isDecision && kind !== "input" ? reply.verdict : asText;
  if (!batch.rights[rightToSend(verdict)]) return remark(SECOND_PERSON);
  return { kind: "answer", user: actor, sessionId, requestId, verdict, discussion };
}

function names({ requestId }: Reply, { requests }: Batch): boolean {
  return requests.some((request) => request.requestId === requestId);
}

/**
 * Whether an approver's comment is an answer. People discuss a request before they decide on it, and such a comment must
 * not reject it. So plain text counts only as the answer to a question.
 */
function isMeantFor(batch: Batch, reply: Reply): boolean {
  if (reply.addressed) return reply.addressed === "duet";
  return "approved" in reply.verdict || names(reply, batch) || batch.requests[0].kind === "input";
}
