import { createRequire } from "node:module";
import { deserialize, serialize } from "node:v8";
import { type Entry, SHARED } from "../core/entries.js";
import type { Journal } from "../store/journal.js";
import { Thread } from "./thread.js";

/** What a turn needs from the journal's entries up to `seq`. */
export interface Reading {
  seq: number;
  thread: Thread;
  shared: Entry[];
}

const duet: { version: string } = createRequire(import.meta.url)("../../package.json");
/** A bookmark is only a shortcut, so one that other code has written is passed over and needs no migration. */
const FORMAT = [duet.version, process.versions.v8, ...Object.keys(new Thread())].join(" ");

/**
 * Rebuilds a thread from the journal. After a compaction it leaves a bookmark with all that it has worked out, so that
 * later turns, on any worker, do not read the messages that are no longer in the history.
 */
export async function readThread(journal: Journal, sessionId: number, name: string): Promise<Reading> {
  const bookmarks = journal.bookmarks(name);
  const bookmark = await bookmarks.load(sessionId);
  const saved: Partial<Reading> = bookmark?.version === FORMAT ? deserialize(bookmark.data) : {};
  const { seq: after = 0, shared = [] } = saved;
  const thread = Object.assign(new Thread(), saved.thread);

  const entries = await journal.read(sessionId, { after, threads: [SHARED, name] });
  for (const entry of entries) {
    if (entry.thread === SHARED) shared.push(entry);
    else thread.apply(entry);
  }
  const reading = { seq: entries.at(-1)?.seq ?? after, thread, shared };
  if (entries.some(({ kind }) => kind === "compacted"))
    await bookmarks.save(sessionId, { version: FORMAT, data: serialize(reading) });
  return reading;
}
