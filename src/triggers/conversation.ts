import type { Session } from "../core/session.js";
import {
  type Cause,
  type Conversation,
  type Discussion,
  type GitLabEvent,
  type TriggerRun,
  topicOf,
  workflowIdFor,
} from "../core/triggers.js";
import { checkoutBranch } from "../gitlab/merge-requests.js";
import type { Store } from "../store/index.js";
import { placeLabel } from "./labels.js";

/**
 * A merge request that a session opened belongs to that session's conversation. Anything else begins its own, and so does
 * a merge request in another project, whose members may neither read nor stop what was asked in the first.
 */
export async function conversationOf(store: Store, event: GitLabEvent): Promise<Conversation> {
  const opener = await openerOf(store, event);
  const run = opener && (await runOf(store, opener));
  const { project, resource } = event;
  if (run?.conversation.topic.startsWith(`/projects/${project.id}/`)) return run.conversation;

  const topic = discussionOf(event)?.on ?? topicOf(event);
  // Sessions that check out one branch share a queue, whichever merge request or pipeline they are about.
  const branch = resource?.source && checkoutBranch({ iid: resource.iid, ...resource.source });
  const queue = branch === undefined ? topic : `/projects/${project.id}/branches/${branch}`;
  return { topic, workflowId: workflowIdFor("conversation", store.id, queue), title: placeLabel(event) };
}

/** Dry runs have a conversation of their own. They hold up no real request, and are not part of its history. */
export function conversationFor({ trigger }: Cause, real: Conversation): Conversation {
  if (!trigger.dryRun) return real;
  return { topic: `${real.topic}:dry`, workflowId: `${real.workflowId}:dry`, title: `Dry runs for ${real.title}` };
}

/** The session that opened the event's merge request. */
export async function openerOf(store: Store, { resource }: GitLabEvent): Promise<Session | undefined> {
  const id = resource?.type === "merge_request" ? await store.openedMergeRequests.openerOf(resource.url) : undefined;
  return id === undefined ? undefined : store.sessions.find(id);
}

/** Where Duet replies to an event. A pipeline without a merge request has no such place. */
export function discussionOf(event: GitLabEvent): Discussion | undefined {
  const { project, resource } = event;
  const note = event.kind === "note" ? event.note : undefined;
  return (
    resource && {
      on: `/projects/${project.id}/${resource.type}s/${resource.iid}`,
      discussionId: note?.discussionId,
      confidential: resource.confidential || note?.internal === true,
      internal: note ? note.internal : false,
      isOwn: !note || note.standsAlone,
    }
  );
}

/** The run that reports a session: its own, or else that of its nearest ancestor. */
export async function runOf(store: Store, session: Session): Promise<TriggerRun | undefined> {
  const runs = await store.triggerRuns.list({ rootId: session.rootId });
  const own = runs.find(({ sessionId }) => sessionId === session.id);
  if (own || runs.length === 0 || session.parentId === undefined) return own;
  return runOf(store, await store.sessions.get(session.parentId));
}

/** The sessions that a run reports: its own, and then those descendants that have no run of their own. */
export async function sessionsOf(store: Store, { sessionId }: TriggerRun): Promise<Session[]> {
  if (sessionId === undefined) return [];
  const session = await store.sessions.get(sessionId);
  const withRuns = (await store.triggerRuns.list({ rootId: session.rootId })).map((other) => other.sessionId);
  const sessions = [session];
  for (const one of await store.sessions.descendants(session)) {
    if (!withRuns.includes(one.id) && sessions.some(({ id }) => id === one.parentId)) sessions.push(one);
  }
  return sessions;
}

/** The iids of the merge requests that the run's sessions have opened in its project. */
export async function mergeRequestsOf(store: Store, run: TriggerRun): Promise<number[]> {
  const sessions = await sessionsOf(store, run);
  const ids = sessions.map(({ id }) => id);
  return sessions[0] ? store.openedMergeRequests.iidsIn(sessions[0].container.path, ids) : [];
}

export function isInThread({ discussion }: TriggerRun, { on, discussionId }: Discussion): boolean {
  return discussion?.on === on && discussionId !== undefined && discussion.discussionId === discussionId;
}
