import type { Withheld } from "./tool-details.js";
import type { Call, Transcript } from "./transcript.js";

/** The calls of a dry run that would have changed something outside it, each with what was not sent. */
export function withheldCalls({ calls }: Transcript): { call: Call; writes: readonly Withheld[] }[] {
  return calls.flatMap((call) => {
    const writes = call.result?.details?.withheld;
    return writes ? [{ call, writes }] : [];
  });
}

/** Says what a call would have sent, such as `POST /projects/7/issues`. A review makes one request many times. */
export function withheldSummary(writes: readonly Withheld[]): string {
  const counts = new Map<string, number>();
  for (const { summary } of writes) counts.set(summary, (counts.get(summary) ?? 0) + 1);
  return [...counts].map(([summary, count]) => (count > 1 ? `${summary} (${count} times)` : summary)).join(", ");
}
