import { ENDED } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import type { EventDecision } from "../core/trigger-protocol.js";
import type { Action, Cause, Discussion, GitLabEvent, NoteEvent, PipelineEvent } from "../core/triggers.js";
import { isMarked, writerOf } from "../gitlab/notes.js";
import { log } from "../telemetry/log.js";
import { serviceUser, type TriggerContext } from "./context.js";
import { conversationFor, conversationOf, discussionOf, isInThread, runOf } from "./conversation.js";
import { eventLabel, runLabel } from "./labels.js";
import { handlesIn, matchReply, matchTrigger, triggersIn } from "./match.js";
import { notesBefore } from "./notes.js";
import { isKnownFailure, isSuperseded, pusherOf, withMergeRequest, withTopPipeline } from "./pipelines.js";
import { asAnswer, asCommand, readReply } from "./replies.js";
import { chainObstacle, refusalFor } from "./start.js";
import { refusedStatus } from "./wording.js";

type Outcome = Action | Exclude<EventDecision, { kind: "act" }>;

const ignore = (reason: string): Outcome => ({ kind: "ignore", reason });
const NO_TRIGGER = ignore("No trigger takes it.");

/** Decides what to do about an event of the inbox, and saves the decision there. Nothing is written to GitLab yet. */
export async function decideOnEvent(
  context: TriggerContext,
  key: string,
  isLastChance: boolean,
): Promise<EventDecision> {
  const { inbox } = context.services.store;
  const content = await inbox.content(key);
  if (!content) return { kind: "ignore", reason: "It has been handled already." };
  if ("action" in content) return { kind: "act", summary: summaryOf(content.action) };

  const { event } = content;
  const bot = await serviceUser(context.services);
  const outcome = await new Decider(context, key, { name: bot.username, isPerson: !bot.bot }).on(event, isLastChance);
  if (outcome.kind === "later") return outcome;
  if (outcome.kind === "ignore") {
    log("info", "Event ignored", { project: event.project.path, event: eventLabel(event), reason: outcome.reason });
    await inbox.markHandled(key);
    return outcome;
  }
  await inbox.decide(key, outcome);
  return { kind: "act", summary: summaryOf(outcome) };
}

function summaryOf(action: Action): string {
  switch (action.kind) {
    case "queue":
      return `Queue ${action.run.label} in ${action.run.conversation.title}`;
    case "command":
      return `Pass on ${action.by}'s ${action.wants}`;
    case "answer":
      return `Answer request ${action.requestId} for ${action.user}`;
    case "remark":
      return "Reply why nothing was done";
  }
}

class Decider {
  constructor(
    private readonly context: TriggerContext,
    private readonly key: string,
    /** The owner of the service token. A person may run Duet with their own token. */
    private readonly bot: { name: string; isPerson: boolean },
  ) {}

  async on(event: GitLabEvent, isLastChance: boolean): Promise<Outcome> {
    if (event.kind === "note") return this.#onNote(event);
    if (event.kind === "pipeline") return this.#onPipeline(event, isLastChance);
    const cause = this.#match(event);
    if (!cause) return NO_TRIGGER;
    // Nothing tells a change that a session made from one that the token's owner made by hand.
    return (await this.#isByBot(event)) ? ignore("Duet's own account or another bot caused it.") : this.#queue(cause);
  }

  async #onNote(event: NoteEvent): Promise<Outcome> {
    const { store, config } = this.context.services;
    const writer = await this.#writerOf(event);
    if (writer) {
      const cause = this.#match(event);
      return cause ? this.#queue(cause, { parent: writer, quietly: true }) : NO_TRIGGER;
    }
    // Duet marks every comment that it posts, so an unmarked one by the token's owner was typed by that person.
    const isTyped = event.actor === this.bot.name && this.bot.isPerson && !isMarked(event.note.text);
    // Replying to another bot, even with a refusal, could go on for ever.
    if (!isTyped && (await this.#isByBot(event))) return ignore("Duet's own account or another bot wrote it.");

    const discussion = discussionOf(event) as Discussion;
    const reply = readReply(event.note.text, handlesIn(config.triggers, event.project.path, this.bot.name));
    const action =
      (await asCommand(this.context, event, discussion, reply)) ??
      (await asAnswer(this.context, event, discussion, reply));
    const mention = this.#match(event);
    const here = triggersIn(config.triggers, event.project.path);
    const keepsSilent = mention?.trigger.dryRun || (here.length > 0 && here.every(({ dry_run }) => dry_run));
    if (action?.kind === "remark" && keepsSilent) return ignore(`A dry run does not reply: ${action.body}`);
    if (action) return action;
    if (mention) return this.#queue(mention);

    const last = (await store.triggerRuns.list({ topic: discussion.on })).findLast((run) =>
      isInThread(run, discussion),
    );
    if (reply.addressed === "other" || !(last || (await this.#isInSessionsThread(event)))) return NO_TRIGGER;
    const followUp = matchReply(config.triggers, event, this.bot.name, last?.cause?.trigger.flow);
    // Someone who may not run the flow, and did not mention it, is probably talking to the people in the thread.
    return followUp ? this.#queue(followUp, { quietly: true }) : NO_TRIGGER;
  }

  async #onPipeline(received: PipelineEvent, isLastChance: boolean): Promise<Outcome> {
    const { context } = this;
    const { store } = context.services;
    const matched = this.#match(received);
    if (!matched) return NO_TRIGGER;
    const event = await withMergeRequest(context, await withTopPipeline(context, received));
    const cause = { ...matched, event };
    const conversation = await conversationOf(store, event);
    if (await isKnownFailure(store, conversationFor(cause, conversation), event))
      return ignore("This failure has been taken up already.");
    if (await isSuperseded(context, event)) return ignore("The pipeline is superseded.");
    if (!(await this.#isByBot(event))) return this.#queue(cause);
    if (event.actor !== this.bot.name || event.pipeline.status !== "failed") return ignore("A bot began the pipeline.");

    // A pipeline can fail before the session that pushed has opened its merge request.
    const parent = await pusherOf(store, conversation, event);
    if (!parent && isLastChance) return ignore("No session's merge request has this pipeline.");
    if (!parent) return { kind: "later", reason: "Wait for the pipeline's merge request" };
    // A session from another door or project has no place in this queue, so the fix cannot wait for it there.
    const isInQueue = (await runOf(store, parent))?.conversation.workflowId === conversation.workflowId;
    const worksOutsideQueue = !ENDED.includes(parent.status) && !isInQueue;
    if (worksOutsideQueue && !isLastChance) return { kind: "later", reason: `Wait for session ${parent.id} to end` };
    return this.#queue(cause, { parent });
  }

  /** Makes a run for the cause. A refusal is posted at once, unless `quietly`, and takes no place in the queue. */
  async #queue(matched: Cause, { parent, quietly }: { parent?: Session; quietly?: boolean } = {}): Promise<Outcome> {
    const { services } = this.context;
    const obstacle = parent && chainObstacle(services, parent);
    if (obstacle) return ignore(obstacle);

    const cause = { ...matched, parentId: parent?.id };
    const { event } = cause;
    const user = parent?.user ?? event.actor;
    const discussion = cause.trigger.dryRun ? undefined : discussionOf(event);
    const refusal = await refusalFor(services, { key: this.key, user }, cause);
    if (refusal && (quietly || !discussion)) return ignore(`The session was refused: ${refusal.code}.`);
    if (refusal && discussion) return { kind: "remark", discussion, body: refusedStatus(user, refusal) };

    const neighbours = discussion ? await services.store.triggerRuns.list({ topic: discussion.on }) : [];
    const earlier = discussion && neighbours.find((run) => isInThread(run, discussion));
    return {
      kind: "queue",
      run: {
        key: this.key,
        label: runLabel(cause),
        user,
        cause,
        conversation: conversationFor(cause, await conversationOf(services.store, event)),
        discussion: discussion && { ...discussion, isOwn: discussion.isOwn || earlier?.discussion?.isOwn },
        // An earlier run may have resolved the thread, and then this one has to reopen it.
        resolved: earlier !== undefined,
        posted: [],
      },
    };
  }

  #match(event: GitLabEvent): Cause | undefined {
    return matchTrigger(this.context.services.config.triggers, event, this.bot.name);
  }

  async #isByBot({ actor }: GitLabEvent): Promise<boolean> {
    return actor === this.bot.name || (await this.context.services.access.directory.user(actor))?.bot === true;
  }

  /** The session whose tool wrote the comment. Anybody can copy a mark, so the author must be the bot or its user. */
  async #writerOf({
    actor,
    note,
  }: Pick<NoteEvent, "actor"> & { note: { text: string } }): Promise<Session | undefined> {
    const { store } = this.context.services;
    const id = writerOf(note.text, store.id);
    const session = id === undefined ? undefined : await store.sessions.find(id);
    return actor === this.bot.name || actor === session?.user.toLowerCase() ? session : undefined;
  }

  /** Whether a session began the comment's thread, as with a remark in a review. */
  async #isInSessionsThread(event: NoteEvent): Promise<boolean> {
    const [first] = await notesBefore(this.context, event);
    const opening = first && { actor: first.author.username.toLowerCase(), note: { text: first.body } };
    return opening !== undefined && (await this.#writerOf(opening)) !== undefined;
  }
}
