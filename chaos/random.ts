import { createHash } from "node:crypto";

/** A seeded stream of choices. Streams with different names do not disturb each other. */
export class Random {
  #drawn = 0;

  constructor(
    private readonly seed: number,
    private readonly name: string,
  ) {}

  /** From `least` up to, but not including, `limit`. */
  between(least: number, limit: number): number {
    const digest = createHash("sha256")
      .update(`${this.seed} ${this.name} ${this.#drawn++}`)
      .digest();
    return least + (digest.readUInt32BE() % (limit - least));
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length)] as T;
  }
}
