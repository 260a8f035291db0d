import { sharingIn } from "../access/sharing.js";
import { batchesOf, ENDED } from "../core/protocol.js";
import { QUOTA_WARNING } from "../core/quotas.js";
import type { Session } from "../core/session.js";
import type { RunMessage, RunReport, RunStage } from "../core/trigger-protocol.js";
import type { Discussion, TriggerRun } from "../core/triggers.js";
import { findNote, note, unmarked, writerOf } from "../gitlab/notes.js";
import { sessionUrl } from "../sessions/links.js";
import { reconcile } from "../sessions/liveness.js";
import { rejectionOf } from "../sessions/rejection.js";
import { needsSecondPerson } from "../sessions/rights.js";
import type { Store } from "../store/index.js";
import type { OpenRequest } from "../store/requests.js";
import type { TriggerContext } from "./context.js";
import { isInThread, mergeRequestsOf, sessionsOf } from "./conversation.js";
import { recordComments } from "./dry-comments.js";
import { editNote, postOnce, setResolved, tryToPost, unlessRefused } from "./notes.js";
import { mayQuote } from "./quoting.js";
import { queuedStatus, SessionWording } from "./wording.js";

/** The status comment is the one in which Duet 0.1.0 said that the session had started, and keeps its name. */
const STATUS_NOTE = "started";

/** One agent's open requests, which one comment shows and one reply settles. */
export interface Batch {
  name: string;
  requests: [OpenRequest, ...OpenRequest[]];
}

/** Brings a run's comments up to date. Progress edits the status comment; a question or an answer is a new comment. */
export async function reportRun(context: TriggerContext, key: string, wants: RunMessage["wants"]): Promise<RunReport> {
  const { store } = context.services;
  const run = await store.triggerRuns.find(key);
  if (!run) return { stage: "ended", isPosted: true };
  const found = await sessionsOf(store, run);
  const sessions = await Promise.all(found.map((session) => reconcile(store, context.temporal, session)));
  const stage = stageOf(run, sessions, wants);
  const comments = run.discussion && new RunComments(context, run, run.discussion);

  if (stage !== "ended") await store.triggerRuns.setOpen(key, true);
  const isPosted = await tryToPost(async () => {
    await comments?.update(sessions, stage);
    if (sessions[0]?.dryRun) await recordComments(context, run, sessions[0], await openBatches(store, sessions));
    if (stage === "ended") await store.triggerRuns.setOpen(key, false);
    // This comes last, so that the later of two runs that end together sees that the other has ended.
    await comments?.resolveWhenDone();
  });
  return { stage, isPosted };
}

function stageOf(run: TriggerRun, sessions: readonly Session[], wants: RunMessage["wants"]): RunStage {
  // A session that was retried through the API has been reopened already, and only its workflow waits for its turn.
  if (wants === "start" && sessions[0]?.status === "created") return "queued";
  if (sessions.some(({ status }) => !ENDED.includes(status))) return "working";
  return wants === "retry" || (sessions.length === 0 && !run.dropped) ? "queued" : "ended";
}

class RunComments {
  readonly #store: Store;

  constructor(
    private readonly context: TriggerContext,
    private readonly run: TriggerRun,
    private readonly discussion: Discussion,
  ) {
    this.#store = context.services.store;
  }

  async update(sessions: readonly Session[], stage: RunStage): Promise<void> {
    const { context, run, discussion } = this;
    const [session] = sessions;
    if (!session || stage === "queued") return this.#showStatus(run.dropped ?? queuedStatus(run.user));

    const isRejected = (await rejectionOf(this.#store, session)) !== undefined;
    const wording = new SessionWording(session, sessionUrl(context.services.config, session.id), isRejected);
    const isQuotable = (): Promise<boolean> => mayQuote(this.#store, session, discussion);
    await this.#showStatus(wording.status(await mergeRequestsOf(this.#store, run), await this.#nearsQuota(session)));
    for (const { name, requests } of await openBatches(this.#store, sessions)) {
      const { config } = context.services;
      const asker = sessions.find(({ id }) => id === requests[0].sessionId) ?? session;
      const approvers = needsSecondPerson(config, asker)
        ? sharingIn(config, asker.container.path).approvers
        : undefined;
      await this.#post(name, async () => wording.asks(requests, await isQuotable(), approvers));
    }
    if (!ENDED.includes(session.status)) return;
    await this.#post(`ended/${session.workflowId}`, async () =>
      (await this.#hasReplied(session)) ? undefined : wording.ending(await isQuotable()),
    );
  }

  /** The thread is open while any run in it is, so that a question is not hidden and a finished thread blocks no merge. */
  async resolveWhenDone(): Promise<void> {
    const { context, run, discussion } = this;
    const open = await this.#store.triggerRuns.list({ topic: discussion.on, open: true });
    const resolved = !open.some((other) => isInThread(other, discussion));
    if (resolved === (run.resolved ?? false)) return;
    await unlessRefused(discussion, () => setResolved(context, discussion, resolved));
    run.resolved = resolved;
    await this.#store.triggerRuns.save(run);
  }

  async #showStatus(text: string): Promise<void> {
    const { context, run, discussion } = this;
    if (run.status?.text === text) return;
    const key = noteKey(this.#store, run, STATUS_NOTE);
    await unlessRefused(discussion, async () => {
      if (!run.status) {
        const { id, body } = await postOnce(context, discussion, key, text);
        // An earlier attempt may have posted the comment with an earlier status.
        run.status = { noteId: id, text: unmarked(body ?? "") };
      }
      if (run.status.text !== text) await editNote(context, discussion, { id: run.status.noteId, key, text });
      run.status.text = text;
    });
    await this.#store.triggerRuns.save(run);
  }

  async #post(name: string, compose: () => Promise<string | undefined>): Promise<void> {
    const { context, run, discussion } = this;
    if (run.posted.includes(name)) return;
    await unlessRefused(discussion, async () => {
      const text = await compose();
      if (text) await postOnce(context, discussion, noteKey(this.#store, run, name), text);
    });
    run.posted.push(name);
    await this.#store.triggerRuns.save(run);
  }

  async #nearsQuota({ id }: Session): Promise<boolean> {
    if (!this.context.services.config.quotas?.length) return false;
    return (await this.#store.journal.read(id, { kinds: ["notice"] })).some(({ code }) => code === QUOTA_WARNING);
  }

  /** Whether the session has finished after commenting here itself, so that its answer would say the same again. */
  async #hasReplied({ id, status }: Session): Promise<boolean> {
    if (status !== "finished") return false;
    const path = `${this.discussion.on}/notes`;
    return Boolean(await this.context.gitlab.find(note, path, ({ body }) => writerOf(body, this.#store.id) === id));
  }
}

/** The open requests that Duet had posted for the run before the comment with this id was written. */
export async function shownBefore(context: TriggerContext, run: TriggerRun, noteId: number): Promise<Batch[]> {
  const { store } = context.services;
  const on = run.discussion?.on;
  const shown: Batch[] = [];
  for (const batch of await openBatches(store, await sessionsOf(store, run))) {
    const asked = on && (await findNote(context.gitlab, { on, key: noteKey(store, run, batch.name) }));
    if (asked && asked.id < noteId) shown.push(batch);
  }
  return shown;
}

function noteKey(store: Store, run: TriggerRun, name: string): string {
  return `thread/${store.id}/${run.key}/${name}`;
}

async function openBatches(store: Store, sessions: readonly Session[]): Promise<Batch[]> {
  // A session whose ending is not saved yet still has its requests in the store.
  const live = sessions.filter(({ status }) => !ENDED.includes(status));
  if (live.length === 0) return [];
  return batchesOf(await store.requests.list(live.map(({ id }) => id))).map((requests) => {
    const [{ sessionId, thread, askedAt }] = requests;
    // A retried session has a new workflow and asks again, so the workflow's id is part of the name.
    const workflowId = sessions.find(({ id }) => id === sessionId)?.workflowId;
    return { name: `asks/${workflowId}/${thread}/${askedAt}`, requests };
  });
}
