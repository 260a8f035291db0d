import { type Find, finderOf } from "../../core/finder.js";
import { redact } from "../../core/redact.js";
import { DuetError, messageOf } from "../../errors.js";
import type { GitLab } from "../../gitlab/client.js";
import { LIMITS } from "../../gitlab/http.js";
import { text } from "../parameters.js";
import { type Args, gitLabTool } from "./declare.js";
import { atLeast, between, optional } from "./fields.js";
import { parseLog } from "./job-log.js";
import { invalid, JOB } from "./locators.js";
import { type Excerpt, fitting, lineRange, matches, overview } from "./log-excerpts.js";

const MAX_PATTERN_LENGTH = 1000;
/** With its note and its JSON, a result of this size stays under 8,000 tokens. */
export const LOG_TOKENS = 6500;

/** For a caller who has said how much they want. */
const RANGE_TOKENS = 60_000;
const RANGE_BYTES = 150 * 1024;

/**
 * Markdown's filters would drop a failure that stands between `<!--` and `-->`, so a log is not passed through them.
 * `masked` hides what has the shape of a credential.
 */
export const LOG_OUTPUT = { verbatim: true, maxBytes: 1024 * 1024 };

export function masked<Shown extends Excerpt>(excerpt: Shown): Shown {
  return { ...excerpt, trace: redact(excerpt.trace, []) };
}

export async function readLog(gitlab: GitLab, job: string): Promise<string> {
  return (await gitlab.request({ path: `${job}/trace`, keepEnd: true })).text;
}

const parameters = optional({
  pattern: text.describe("Show the lines that match this regular expression (RE2), in any letter case"),
  context_lines: between(0, 100).describe("Lines to show around each match, by default 3"),
  start_line: atLeast(1).describe("Read or search from this line, counted from 1"),
  line_limit: atLeast(1).describe("Most lines to read or search"),
  byte_offset: atLeast(0).describe("Read from this byte of the raw log, in place of start_line"),
  byte_limit: atLeast(1),
});

export const jobLogs = gitLabTool({
  name: "get_job_logs",
  catalogId: 19,
  description:
    "Read the log of a CI job, as plain text. Of a long log, you get the likely failures and the end. " +
    "Give a pattern to search it, or a range to read that part.",
  at: JOB,
  parameters,
  output: LOG_OUTPUT,
  async run({ gitlab, place, args }) {
    const raw = await readLog(gitlab, place.path);
    if (raw === "") return `Job ${place.id} has no log.`;
    const excerpt = masked(await excerptOf(raw, args));
    if (Buffer.byteLength(raw) >= LIMITS.maxBytes) {
      excerpt.note = `Only the last ${LIMITS.maxBytes} bytes could be fetched, and all numbers count from there. ${excerpt.note ?? ""}`;
    }
    return { job_id: Number(place.id), ...excerpt };
  },
});

async function excerptOf(raw: string, args: Args<typeof parameters>): Promise<Excerpt> {
  const { pattern, context_lines: contextLines = 3, start_line, line_limit, byte_offset, byte_limit } = args;
  const byLine = Boolean(pattern || start_line || line_limit);
  // Beside a pattern or a line, an offset of 0 asks for nothing.
  if (byte_offset || byte_limit || (byte_offset === 0 && !byLine)) {
    if (byLine) throw invalid("byte_offset and byte_limit do not go with pattern, start_line or line_limit.");
    return byteRange(Buffer.from(raw), byte_offset ?? 0, byte_limit);
  }
  const log = parseLog(raw);
  if (!byLine) return overview(log, LOG_TOKENS);
  const first = start_line ?? 1;
  const last = first + (line_limit ?? log.lines.length) - 1;
  if (pattern) return matches(log, { find: finder(pattern), first, last, contextLines }, LOG_TOKENS);
  return lineRange(log, first, last, line_limit ? RANGE_TOKENS : LOG_TOKENS);
}

/** GitLab sends the whole log whatever range is asked for, so it is cut here. */
function byteRange(raw: Buffer, offset: number, limit: number | undefined): Excerpt {
  if (offset >= raw.length) return { trace: "", note: `The log has only ${raw.length} bytes.` };
  const wanted = raw.subarray(offset).subarray(0, limit);
  let part = wanted.subarray(0, RANGE_BYTES);
  if (limit === undefined) {
    const lines = part.toString().split(/(?<=\n)/);
    const whole = lines.slice(0, fitting(lines, LOG_TOKENS)).join("");
    part = part.subarray(0, Buffer.byteLength(whole) || LOG_TOKENS);
  }
  const trace = parseLog(part.toString()).lines.join("\n") + (part.at(-1) === 0x0a ? "\n" : "");
  if (part.length === wanted.length) return { trace };
  return { trace, note: `The log has ${raw.length} bytes. The next byte_offset is ${offset + part.length}.` };
}

function finder(pattern: string): Find {
  if (pattern.length > MAX_PATTERN_LENGTH) throw invalid("pattern has at most 1,000 characters.");
  try {
    return finderOf(pattern);
  } catch (error) {
    if (error instanceof DuetError) throw error;
    throw invalid(`pattern is not a regular expression that RE2 accepts: ${messageOf(error)}`);
  }
}
