import type { TurnJournal } from "./journal.js";

const INTERVAL_MS = 50;
/** The most drafts that a process writes in a second. Hundreds of replies at once are each shown in larger pieces. */
const WRITES_PER_SECOND = 400;

/** The replies that are arriving in this process. */
const arriving = new Set<DraftWriter>();

/** Shows a reply to followers while it arrives. Each write replaces the last, so a retry never shows text twice. */
export class DraftWriter {
  #text = "";
  #timer: NodeJS.Timeout | undefined;
  #writing: Promise<void> | undefined;

  constructor(
    private readonly journal: Pick<TurnJournal, "draft">,
    private readonly id: string,
  ) {}

  add(delta: string): void {
    this.#text += delta;
    arriving.add(this);
    this.#timer ??= setTimeout(() => this.#write(), this.#interval());
  }

  async close(): Promise<void> {
    arriving.delete(this);
    clearTimeout(this.#timer);
    await this.#writing;
  }

  /** Each write stores the whole text, so the interval also grows with the text's length. */
  #interval(): number {
    return Math.max(INTERVAL_MS, (1000 * arriving.size) / WRITES_PER_SECOND) + this.#text.length / 100;
  }

  #write(): void {
    this.#writing = this.journal
      .draft({ id: this.id, text: this.#text })
      // A failure can be ignored, because a draft is only a preview. If the store is down, journaling the reply will
      // report it.
      .catch(() => {})
      .finally(() => {
        this.#timer = undefined;
      });
  }
}
