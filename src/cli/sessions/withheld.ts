import { chainOf } from "../../api/reading.js";
import type { SessionDetail } from "../../client.js";
import { counted } from "../../core/text.js";
import { withheldIn, withheldSummary } from "../../core/withheld.js";
import type { SessionsApi } from "../account.js";
import { BLANK, type Line } from "../terminal/lines.js";
import { questionLines } from "./questions.js";

const MAX_LOG_LINES = 60;

/** What a dry run and the sessions that it started would have written. A push's commits are cut short unless `full`. */
export async function withheldLines(sessions: SessionsApi, session: SessionDetail, full = false): Promise<Line[]> {
  if (!session.dryRun) return [];
  const calls = await withheldIn(chainOf(session), sessions);
  const heading = `Dry run: ${calls.length > 0 ? `${counted(calls.length, "write")} not made` : "nothing to send"}`;
  const lines = calls.flatMap(({ call: { ref, name, args, result }, writes }): Line[] => {
    const tool = { call: ref, name, args: typeof args === "string" ? {} : args };
    const [, ...card] = questionLines({ text: "", tool, preview: result?.details });
    const log = writes.flatMap(({ text }) => text?.trimEnd().split("\n") ?? []);
    const shown = full ? log : log.slice(0, MAX_LOG_LINES);
    const more = log.length - shown.length;
    return [
      { mark: { text: "○", style: "yellow" }, text: `${name}: ${withheldSummary(writes)}`, indent: 2 },
      ...(log.length > 0 ? shown.map(logLine) : card),
      ...(more > 0
        ? [{ text: `… ${counted(more, "more line")}, which \`sessions show --full\` has.`, indent: 4 }]
        : []),
    ];
  });
  return [BLANK, { text: heading, style: "bold" }, ...lines];
}

function logLine(text: string): Line {
  const style = text.startsWith("+") ? "green" : text.startsWith("-") ? "red" : undefined;
  return { mark: { text: "│", style: "dim" }, text, style, indent: 4 };
}
