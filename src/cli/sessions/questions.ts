import type { ShownRequest } from "../../api/background.js";
import { isChatTurn } from "../../api/reading.js";
import type { ApprovalAnswer, InputAnswer, OpenRequest, SessionView } from "../../client.js";
import { cardOf, type FileCard, summaryOf } from "../../core/call-card.js";
import { BLANK, type Line } from "../terminal/lines.js";

const MARK = { text: "?", style: "yellow" } as const;
const QUOTE = { text: "│", style: "dim" } as const;

const CHOICES: Record<OpenRequest["kind"], string> = {
  input: "Type your reply. Ctrl-D leaves the session waiting.",
  approval: "[y]es, [n]o, or type what to change",
  tool_approval: "[y]es, [n]o, [a]lways for these arguments, or type what to do instead",
};

/** A question, or a call to approve. No argument is cut short, because a person approves what they see. */
export function questionLines({ text, tool, preview }: Pick<OpenRequest, "text" | "tool" | "preview">): Line[] {
  if (!tool) return [{ mark: MARK, text: text.trim() }];
  const { args: values, files, caveat } = cardOf(tool, preview);
  const args = Object.entries(values).flatMap(([name, value]): Line[] => {
    const shown = typeof value === "string" ? value : JSON.stringify(value, undefined, 2);
    if (!shown.includes("\n")) return [{ text: `${name}: ${shown}`, indent: 4 }];
    const rows = shown.replace(/\r?\n$/, "").split(/\r?\n/);
    return [{ text: `${name}:`, indent: 4 }, ...rows.map((row) => ({ mark: QUOTE, text: row, indent: 4 }))];
  });
  const caveats: Line[] = caveat ? [{ text: caveat, style: "yellow", indent: 4 }] : [];
  return [{ mark: MARK, text: `Run ${tool.name}?`, style: "bold" }, ...args, ...files.flatMap(fileLines), ...caveats];
}

/** The sign of a diff's line is its mark, so that the rest of a wrapped line never looks like a line of its own. */
function fileLines(file: FileCard): Line[] {
  const diff = file.lines.map((line): Line => {
    const sign = line.charAt(0);
    const style = sign === "+" ? "green" : sign === "-" ? "red" : undefined;
    if (!style && sign !== " ") return { text: line, style: "dim", indent: 4 };
    return { mark: { text: sign, style }, text: line.slice(1), style, indent: 4 };
  });
  return [{ text: summaryOf(file), style: "bold", indent: 4 }, ...diff];
}

/** An open request, under the name of whoever asks. */
export function requestLines(session: SessionView, request: ShownRequest, withId = false): Line[] {
  if (isChatTurn(session, request)) return [];
  const where = request.sessionId === session.id ? "" : `, in session ${request.sessionId},`;
  const heading = `${request.agent}${where} asks${withId ? ` (request ${request.requestId})` : ""}`;
  const question = [...backgroundLines(request), ...questionLines(request)].map((line) => ({
    ...line,
    indent: (line.indent ?? 0) + 2,
  }));
  return [BLANK, { mark: { text: "●", style: "yellow" }, text: heading, style: "bold" }, ...question];
}

function backgroundLines({ background }: ShownRequest): Line[] {
  if (!background) return [];
  const { goal, latest } = background;
  const said = latest ? `${latest.agent}: ${latest.answer.trim()}`.split(/\r?\n/) : [];
  return [{ text: `Its goal: ${goal.trim()}`, style: "dim" }, ...said.map((text) => ({ mark: QUOTE, text }))];
}

export function choicesLine({ may }: SessionView, { kind }: OpenRequest): Line {
  return { text: CHOICES[kind === "tool_approval" && !may.remember ? "approval" : kind], style: "dim" };
}

/** Turns what a person typed into an answer. Only a plain yes approves; other text asks for a change. */
export function interpret({ kind, requestId }: OpenRequest, typed: string): InputAnswer | ApprovalAnswer {
  if (kind === "input") return { requestId, text: typed };
  const word = typed.trim().toLowerCase();
  if (/^(y|yes|approve)$/.test(word)) return { requestId, approved: true };
  if (/^(n|no|reject)$/.test(word)) return { requestId, approved: false };
  if (/^(a|always)$/.test(word) && kind === "tool_approval") return { requestId, approved: true, remember: true };
  return { requestId, approved: false, message: typed };
}
