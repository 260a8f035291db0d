export interface Row {
  name: string;
  ratio: number;
  /** A row with neither bound has no target, and is only shown. */
  atLeast?: number;
  atMost?: number;
  /** The two sides of the ratio. */
  detail: string;
}

export async function timed(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? Number.NaN;
}

/** Takes each measure once per round, in turn, after `warmUps` rounds that do not count. Gives their medians. */
export async function interleaved<Name extends string>(
  rounds: number,
  measures: Record<Name, () => Promise<number>>,
  warmUps = 1,
): Promise<Record<Name, number>> {
  const all = Object.entries<() => Promise<number>>(measures).map(([name, measure]) => ({
    name,
    measure,
    values: [] as number[],
  }));
  for (let round = -warmUps; round < rounds; round++) {
    for (const { measure, values } of all) {
      const value = await measure();
      if (round >= 0) values.push(value);
    }
  }
  return Object.fromEntries(all.map(({ name, values }) => [name, median(values)])) as Record<Name, number>;
}

/** Runs `work` `total` times, `width` at once. */
export async function pooled(total: number, width: number, work: () => Promise<unknown>): Promise<void> {
  let begun = 0;
  const lane = async (): Promise<void> => {
    while (begun++ < total) await work();
  };
  await Promise.all(Array.from({ length: width }, lane));
}

export const ms = (value: number): string => `${value.toFixed(value < 100 ? 1 : 0)} ms`;
