import type { Entry } from "./entries.js";
import type { Withheld } from "./tool-details.js";
import { type Call, Transcript } from "./transcript.js";

export interface WithheldCall {
  call: Call;
  writes: readonly Withheld[];
}

/** The calls of a dry run that would have changed something outside it, each with what was not sent. */
export function withheldCalls({ calls }: Transcript): WithheldCall[] {
  return calls.flatMap((call) => {
    const writes = call.result?.details?.withheld;
    return writes ? [{ call, writes }] : [];
  });
}

/** The withheld calls of several sessions, such as those of a chain. */
export async function withheldIn(
  chain: readonly { id: number }[],
  sessions: { entries(id: number): Promise<Entry[]> },
): Promise<(WithheldCall & { sessionId: number })[]> {
  const calls = chain.map(async ({ id }) =>
    withheldCalls(new Transcript(await sessions.entries(id))).map((one) => ({ ...one, sessionId: id })),
  );
  return (await Promise.all(calls)).flat();
}

/** Says what a call would have sent, such as `POST /projects/7/issues`. A review makes one request many times. */
export function withheldSummary(writes: readonly Withheld[]): string {
  const counts = new Map<string, number>();
  for (const { summary } of writes) counts.set(summary, (counts.get(summary) ?? 0) + 1);
  return [...counts].map(([summary, count]) => (count > 1 ? `${summary} (${count} times)` : summary)).join(", ");
}
