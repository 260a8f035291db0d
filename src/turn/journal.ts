import { type Entry, type EntryBody, type NewEntry, SHARED } from "../core/entries.js";
import { requestIdOf, type TurnEnd } from "../core/protocol.js";
import { redact } from "../core/redact.js";
import { DuetError } from "../errors.js";
import type { Claim } from "../store/claims.js";
import type { Draft, Effects, Journal, JournalQuery } from "../store/journal.js";
import type { SharedState } from "./shared-state.js";
import type { Thread } from "./thread.js";

const MAX_SUMMARY_LENGTH = 300;

/** One turn's hold on its session's journal. It keeps `thread` and `shared` equal to what has been appended. */
export class TurnJournal {
  constructor(
    private readonly store: Journal,
    private readonly claim: Claim & { steps: number },
    readonly visit: Entry<"entered">,
    readonly thread: Thread,
    readonly shared: SharedState,
    private readonly currentSecrets: () => readonly string[],
  ) {}

  /** Values to hide in whatever is journaled. A token that is renewed during the turn adds one. */
  get secrets(): readonly string[] {
    return this.currentSecrets();
  }

  /** Appends entries to this turn's thread, except for those that name another thread. */
  async append(bodies: readonly (EntryBody | NewEntry)[], effects: Effects = {}): Promise<Entry[]> {
    const own = this.claim.thread;
    const added = bodies.map((body) => ({ thread: own, ...body }));
    const counted = this.visit.delegation?.concurrent ? { ...effects, steps: 0 } : effects;
    const { entries, steps } = await this.store.append(this.claim, added, counted);
    this.claim.steps = steps;
    for (const entry of entries) {
      if (entry.thread === own) this.thread.apply(entry);
      else if (entry.thread === SHARED) this.shared.apply(entry);
    }
    return entries;
  }

  /** Reads any of the session's entries, also those of other threads. */
  read<Kind extends EntryBody["kind"]>(query?: JournalQuery<Kind>): Promise<Entry<Kind>[]> {
    return this.store.read(this.claim.session.id, query);
  }

  draft(draft: Omit<Draft, "thread">): Promise<void> {
    return this.store.draft(this.claim, draft);
  }

  /** Shows a warning on the session, once. */
  async warn(code: string, message: string): Promise<void> {
    if (this.shared.warned.has(message)) return;
    this.shared.warned.add(message);
    await this.append([{ thread: SHARED, kind: "notice", code, message: this.redact(message) }]);
  }

  redact(text: string): string {
    return redact(text, this.secrets);
  }

  /** Throws unless the flow may take one more step. Subagents that run side by side each count their own. */
  checkSteps(limit: number): void {
    const used = this.visit.delegation?.concurrent ? this.thread.repliesInVisit * 2 : this.claim.steps;
    if (used < limit) return;
    throw new DuetError(
      "step_limit_exceeded",
      `${this.visit.agent} was still at work when the flow had taken ${limit} steps (limits.steps).`,
    );
  }

  /** Ends the turn with the requests that still have no answer. */
  asks(): TurnEnd {
    const questions = this.thread.unanswered.map(({ seq, agent, type, text }) => ({
      requestId: requestIdOf(this.claim.session.id, seq),
      agent,
      kind: type,
      summary: this.redact(
        text.length > MAX_SUMMARY_LENGTH ? `${text.slice(0, MAX_SUMMARY_LENGTH)}…` : text,
      ).toWellFormed(),
    }));
    return { kind: "asks", questions };
  }
}
