import type { Cause, Discussion, NoteEvent, TriggerRun } from "../core/triggers.js";
import { isMarked, unmarked, writerOf } from "../gitlab/notes.js";
import type { Store } from "../store/index.js";
import type { TriggerContext } from "./context.js";
import { discussionOf, mergeRequestsOf } from "./conversation.js";
import { type AuthoredNote, notesBefore } from "./notes.js";
import { isReadableIn, mayQuote } from "./quoting.js";

const MAX_EARLIER_RUNS = 10;
/** In characters. Together they leave a goal under its limit in bytes, whatever script it is written in. */
const MAX_LENGTH = { ownComment: 16_000, quotation: 3000, history: 14_000, thread: 10_000 };
/** The limit of `triggering_conversation`. */
const MAX_CONTEXT_LENGTH = 32_000;

/** What a session is told beyond the event itself. */
export interface Background {
  /** Paragraphs to follow the goal. */
  forGoal: string;
  /** The thread that ends in the mention or, for another event, what happened earlier in the conversation. */
  forContext: string;
}

export interface OpenMergeRequest {
  iid: number;
  branch: string;
}

export async function backgroundFor(
  context: TriggerContext,
  run: TriggerRun,
  { event, parentId }: Cause,
  continued?: OpenMergeRequest,
): Promise<Background> {
  const { store } = context.services;
  const earlier = await earlierRuns(store, run);
  const discussion = run.discussion ?? discussionOf(event);
  const history = discussion ? await historyOf(store, earlier, discussion) : "";
  const facts = [
    discussion && audienceOf(discussion),
    event.kind === "note" && positionOf(event),
    continued &&
      `This issue has the open merge request !${continued.iid}, and its branch ${continued.branch} is checked out. ` +
        "Push any change to that branch, and open no other merge request.",
    event.kind === "pipeline" &&
      parentId !== undefined &&
      `An earlier session of yours pushed the commit that failed. Push the fix to ${event.pipeline.branch} itself, and ` +
        "open no other merge request.",
  ];
  const paragraphs = [...facts, section("earlier_requests", history)];
  if (event.kind !== "note") return { forGoal: paragraphs.filter(Boolean).join("\n\n"), forContext: history };

  const before = await notesBefore(context, event);
  // The history has the earlier requests already, and what Duet relayed from their sessions.
  const requestIds = earlier.map(({ cause }) => cause?.event.kind === "note" && cause.event.note.id);
  const isRelayed = ({ body }: AuthoredNote): boolean => isMarked(body) && writerOf(body, store.id) === undefined;
  const others = before.filter((note) => !isRelayed(note) && !requestIds.includes(note.id));
  paragraphs.push(section("earlier_in_this_thread", lastPart(others.map(said), MAX_LENGTH.thread)));
  const own = said({ author: { username: event.actor }, body: event.note.text });
  return {
    forGoal: (event.note.text.length > MAX_LENGTH.ownComment ? facts : paragraphs).filter(Boolean).join("\n\n"),
    forContext: lastPart([...before.map(said), own], MAX_CONTEXT_LENGTH),
  };
}

/** The other runs of the conversation that have had a session, oldest first. */
export async function earlierRuns(store: Store, run: TriggerRun): Promise<TriggerRun[]> {
  const runs = await store.triggerRuns.list({ conversation: run.conversation.topic });
  return runs.filter(({ key, sessionId }) => key !== run.key && sessionId !== undefined);
}

/**
 * What was asked and done before. It holds only what Duet could post in the new run's thread, which its author can
 * read. So the author inherits nothing that they may not read, and the new session's answer can leak nothing of it.
 */
async function historyOf(store: Store, runs: readonly TriggerRun[], discussion: Discussion): Promise<string> {
  const items: string[] = [];
  for (const run of runs.slice(-MAX_EARLIER_RUNS)) {
    const askedIn = run.discussion ?? (run.cause && discussionOf(run.cause.event));
    if (run.sessionId === undefined || (askedIn && !isReadableIn(askedIn, discussion))) continue;
    const session = await store.sessions.get(run.sessionId);
    const event = run.cause?.event;
    const opened = (await mergeRequestsOf(store, run)).map((iid) => `!${iid}`).join(", ");
    const answer = session.answer && (await mayQuote(store, session, discussion)) ? session.answer : undefined;
    const lines = [
      event?.kind === "note" ? `Request (${run.label}): ${shortened(event.note.text)}` : `Request: ${run.label}`,
      `Outcome: the session ${session.status}${opened && `, and opened ${opened}`}.`,
      answer && `Its answer: ${shortened(answer)}`,
    ];
    items.push(lines.filter(Boolean).join("\n"));
  }
  return lastPart(items, MAX_LENGTH.history);
}

/** A model would otherwise answer an internal note with a comment that everybody can read. */
function audienceOf({ confidential, internal }: Discussion): string | undefined {
  if (!confidential) return undefined;
  const warning = "This request is confidential. Keep its details out of branch names, commits and merge requests.";
  if (internal === false) return warning;
  return `${warning} Post no comment, since more people could read that. Your final answer is posted for you.`;
}

function positionOf({ actor, note: { position, id, discussionId } }: NoteEvent): string | undefined {
  if (!position) return undefined;
  const { file, line, removed } = position;
  const place = line === undefined ? `the file ${file}` : `${removed ? "the removed line" : "line"} ${line} of ${file}`;
  return `@${actor} wrote this in the diff, on ${place}. It is note ${id} of the discussion ${discussionId}.`;
}

function said({ author, body }: Omit<AuthoredNote, "id">): string {
  return `@${author.username}: ${unmarked(body)}`;
}

/** The text is other people's, so it must not be able to close its section. */
function section(tag: string, text: string): string {
  return text && `<${tag}>\n${text.replaceAll(`</${tag}>`, " ")}\n</${tag}>`;
}

function shortened(text: string): string {
  const { quotation } = MAX_LENGTH;
  return text.length <= quotation ? unmarked(text) : `${text.slice(0, quotation).toWellFormed()} [cut]`;
}

function lastPart(paragraphs: readonly string[], length: number): string {
  return paragraphs.join("\n\n").slice(-length).toWellFormed();
}
