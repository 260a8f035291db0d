import type { Entry, Update } from "../../client.js";
import { counted } from "../output.js";
import type { Line } from "../terminal/lines.js";
import { type Activity, Screen } from "../terminal/screen.js";
import { Transcript } from "./transcript.js";

/** Shows a session's updates on standard error. */
export class Progress {
  readonly transcript: Transcript;
  readonly #screen = new Screen();
  /** The `seq` of the last entry that it has had. */
  seen = 0;
  /** What may be the session's answer, which belongs on standard output and nowhere else. */
  #held: { text: string; lines: Line[] } | undefined;

  /** Entries up to `quietUntil` are old news. */
  constructor(
    sessionId: number,
    private readonly quietUntil = 0,
  ) {
    this.transcript = new Transcript(sessionId);
  }

  update({ session, entries, drafts }: Update): void {
    const lines = entries.flatMap((entry) => this.#take(entry));
    const activities: Activity[] = session.status === "running" ? this.transcript.activities(drafts) : [];
    const { liveDescendants: others } = session;
    if (others > 0) activities.push({ heading: { text: `${counted(others, "chained session")} running` } });
    // Another agent has begun, so what was held was not the last word.
    const moved = entries.at(-1)?.kind === "entered";
    this.#screen.show(moved ? [...lines, ...this.#release()] : lines, activities);
  }

  /** Ends the redrawing and adds lines. The `answer` is left out, for the caller to print. */
  settle(lines: readonly Line[] = [], answer?: string): void {
    if (this.#held?.text === answer?.trim()) this.#held = undefined;
    this.#screen.show([...this.#release(), ...lines]);
    this.transcript.interrupt();
  }

  #take(entry: Entry): Line[] {
    const lines = this.transcript.add(entry);
    this.seen = entry.seq;
    if (entry.seq <= this.quietUntil) this.transcript.interrupt();
    if (entry.seq <= this.quietUntil || lines.length === 0) return [];
    const earlier = this.#release();
    const text =
      entry.kind === "reply" && entry.calls.length === 0 ? entry.text : entry.kind === "left" && entry.answer;
    if (!text || this.transcript.isSubagent(entry.thread)) return [...earlier, ...lines];
    this.#held = { text: text.trim(), lines };
    return earlier;
  }

  #release(): Line[] {
    const lines = this.#held?.lines ?? [];
    this.#held = undefined;
    return lines;
  }
}
