import type { Session } from "../core/session.js";
import type { Discussion } from "../core/triggers.js";
import { seenBy } from "../sessions/exposure.js";
import type { Store } from "../store/index.js";

/** A thread, or with `confidential: false` alone any place that the whole project can read. */
type Audience = Pick<Discussion, "confidential"> & Partial<Discussion>;

/**
 * Whether everyone who can read the thread may read what the session's model wrote. A model can repeat anything that
 * its chain has read, so the whole chain counts. This decides both what Duet posts and what a follow-up inherits.
 */
export async function mayQuote(store: Store, session: Session, audience: Audience): Promise<boolean> {
  const root = await store.sessions.get(session.rootId);
  const runs = await store.triggerRuns.list({ rootId: root.id });
  for (const one of [root, ...(await store.sessions.descendants(root))]) {
    const isElsewhere = one.container.path !== session.container.path;
    if (isElsewhere && !one.container.public) return false;
    const readers: Audience = isElsewhere ? { confidential: false } : audience;
    const thread = runs.find(({ sessionId }) => sessionId === one.id)?.discussion;
    if (thread && !isReadableIn(thread, readers)) return false;
    const { exposures } = await seenBy(store, one);
    if (exposures.has("nowhere")) return false;
    if (exposures.has("confidential thread") && !readers.confidential) return false;
    if (exposures.has("internal thread") && !readers.internal) return false;
  }
  return true;
}

/** Whether all of the audience can read the thread. Both must be of one project. */
export function isReadableIn(thread: Discussion, audience: Audience): boolean {
  if (!thread.confidential || audience.internal === true) return true;
  // A confidential issue's author and assignees read it even as Guests, but read no internal note and no other such issue.
  const isSameIssue = thread.on === audience.on && audience.confidential;
  return isSameIssue && (thread.internal === false || thread.discussionId === audience.discussionId);
}
