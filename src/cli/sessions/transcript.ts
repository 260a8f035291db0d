import { DECISIONS, inDoubt, retryWording, UNFINISHED } from "../../api/reading.js";
import type { Draft, Entry } from "../../client.js";
import { requestIdOf } from "../../core/protocol.js";
import {
  type Affected,
  type Call,
  pendingCalls,
  type Request,
  type Retry,
  repeatsReply,
  Transcript,
  taskOf,
  type Visit,
} from "../../core/transcript.js";
import { DELEGATE_TOOL } from "../../tools/names.js";
import { brief, counted, pairs } from "../output.js";
import { BLANK, type Line } from "../terminal/lines.js";
import type { Activity } from "../terminal/screen.js";
import { questionLines } from "./questions.js";

export interface TranscriptOptions {
  /** Gives every step a line and its number, which `fork --at` takes. */
  steps?: boolean;
  /** Shows arguments and results whole. */
  full?: boolean;
}

const MARKS = {
  agent: { text: "●", style: "cyan" },
  subagent: { text: "●", style: "magenta" },
  handed: { text: "→", style: "dim" },
  done: { text: "✓", style: "green" },
  failed: { text: "✗", style: "red" },
  person: { text: ">", style: "blue" },
  notice: { text: "!", style: "yellow" },
} as const;

/** Renders a transcript as lines for a terminal, one entry at a time. A heading marks each change of agent. */
export class TranscriptPrinter {
  readonly transcript = new Transcript();
  /** The ids of the requests that were shown and answered at a prompt. They are not printed again. */
  readonly prompted = new Set<string>();
  #speaker: string | undefined;
  #step = 0;

  constructor(
    private readonly sessionId: number,
    private readonly options: TranscriptOptions = {},
  ) {}

  /** Takes the journal's next entry, and returns the lines to print for it. */
  add(entry: Entry): Line[] {
    const affected = this.transcript.add(entry);
    const { visit } = affected;
    const lines = this.#lines(entry, affected);
    const enters = entry.kind === "entered" && !entry.delegation && this.options.steps;
    if (lines.length === 0 && !enters) return [];
    const heading = visit && (enters || this.#speaker !== entry.thread) ? [BLANK, headingOf(visit)] : [];
    this.#speaker = entry.thread;
    const indent = visit ? indentOf(visit) + 2 : 0;
    const all = [...heading, ...lines.map((line) => ({ ...line, indent: indent + (line.indent ?? 0) }))];
    const numbered = enters ? 1 : entry.step === this.#step ? -1 : heading.length + (lines[0] === BLANK ? 1 : 0);
    this.#step = entry.step;
    return all.map((line, at) => (at === numbered ? { ...line, step: entry.step } : line));
  }

  /** Call this after printing anything else, so that the next line gets its agent's heading again. */
  interrupt(): void {
    this.#speaker = undefined;
  }

  /** The agents that are working, and on what. A supervisor that waits for its subagents is left out. */
  activities(drafts: readonly Draft[]): Activity[] {
    return this.transcript.openVisits.flatMap((visit) => {
      const [call] = pendingCalls(visit);
      if (visit.entered.type === "SubFlowComponent" || call?.name === DELEGATE_TOOL) return [];
      const indent = indentOf(visit);
      const text = drafts.find(({ thread }) => thread === visit.entered.thread)?.text.trim();
      const heading = { text: call ? `${visit.name}: ${this.#call(call)}` : visit.name, indent };
      return [{ heading, body: text ? { text, indent: indent + 2 } : undefined }];
    });
  }

  /** The last lines of a session that has ended, about the writes that it left without a result. */
  doubts(): Line[] {
    return this.transcript.writesUnderWay.flatMap((call) => this.#doubt(call));
  }

  #lines(entry: Entry, { visit, call, request, retry }: Affected): Line[] {
    switch (entry.kind) {
      case "unfinished":
        return [{ text: entry.text.trim() }, { mark: MARKS.notice, text: UNFINISHED }];
      case "retried":
        return retry ? this.#retry(retry) : [];
      case "notice":
        // A model's failure is printed later anyway, as the reason why the subagent or the session failed.
        return entry.code === "model_failed" && !this.options.steps
          ? []
          : [{ mark: MARKS.notice, text: entry.message }];
      case "setup":
        return this.#setUp(entry);
      case "plan":
        return entry.tasks.map((task) => ({ text: `[${task.status}] ${task.description}`, style: "dim", indent: 2 }));
      case "reply":
        return this.#reply(entry);
      case "delegated": {
        const task = call ? taskOf(call) : "";
        const name = entry.to.label.replace(/^.* › /, "");
        return [{ mark: MARKS.handed, text: `${name}: ${this.options.full ? task : brief(task, 200)}` }];
      }
      case "result":
        return call ? this.#result(entry, call) : [];
      case "answer":
        return request ? this.#answer(entry, request) : [];
      case "compacted":
        return entry.summarized ? [{ text: "Summarised the earlier conversation.", style: "dim" }] : [];
      case "left":
        return this.#leave(entry, visit);
      default:
        return [];
    }
  }

  #retry(retry: Retry): Line[] {
    const { ended, retried } = retryWording(retry);
    const doubts = retry.interrupted.flatMap((call) => this.#doubt(call));
    return [BLANK, { mark: MARKS.notice, text: ended }, ...doubts, { mark: MARKS.person, text: retried }];
  }

  #doubt(call: Call): Line[] {
    return [
      { mark: MARKS.notice, text: inDoubt(call) },
      { text: this.#call(call), style: "dim", indent: 2 },
    ];
  }

  #setUp({ status, image, output }: Entry<"setup">): Line[] {
    const text = `setup${image ? ` in ${image}` : ""}`;
    if (status === "running") return [{ text: `Running ${text}…`, style: "dim" }];
    const shown = this.options.full && output ? [{ text: output, style: "dim", indent: 2 } as const] : [];
    return [{ mark: status === "finished" ? MARKS.done : MARKS.failed, text }, ...shown];
  }

  #reply({ text, calls, rejected }: Entry<"reply">): Line[] {
    // The text of a rejected reply is left out, because the model is asked again and will say much the same.
    if (rejected) return [{ mark: MARKS.notice, text: `A reply was not accepted: ${rejected.replaceAll("_", " ")}.` }];
    if (text.trim()) return [{ text: text.trim() }];
    const names = [...new Set(calls.map(({ name }) => name))].join(", ");
    return this.options.steps && names ? [{ text: `Calls ${names}.`, style: "dim" }] : [];
  }

  #result({ ok, code, text, details }: Entry<"result">, call: Call): Line[] {
    // A subagent's answer and a structured answer are printed when their visit ends.
    if (code === "final_answer" || (call.name === DELEGATE_TOOL && code !== "delegation_refused")) return [];
    const mark = ok ? MARKS.done : MARKS.failed;
    const heading = `${this.#call(call)}${details?.replay ? ` [${details.replay}]` : ""}`;
    const rows = text.trim().split("\n");
    if (ok && !this.options.full && rows.length > 1) {
      return [{ mark, text: `${heading} (${counted(rows.length, "line")})` }];
    }
    const shown = this.options.full ? text.trimEnd() : brief(text, ok ? 70 : 300);
    return [{ mark, text: heading }, ...(shown ? [{ text: shown, style: "dim", indent: 2 } as const] : [])];
  }

  #answer({ event, text, by }: Entry<"answer">, request: Request): Line[] {
    if (this.prompted.has(requestIdOf(this.sessionId, request.seq))) return [];
    const question = request.tool || request.repeatsReply ? [] : questionLines(request);
    const subject = request.tool ? ` ${request.tool.name}` : "";
    const decision = `${DECISIONS[event]}${subject}${by ? ` (${by})` : ""}${text ? `: ${text}` : "."}`;
    return [...question, { mark: MARKS.person, text: decision }];
  }

  #leave({ answer = "", error, route }: Entry<"left">, visit: Visit | undefined): Line[] {
    if (error) return [{ mark: MARKS.failed, text: error.message }];
    const lines: Line[] = answer.trim() && !repeatsReply(visit, answer) ? [{ text: answer.trim() }] : [];
    return this.options.steps && route ? [...lines, { mark: MARKS.handed, text: route, style: "dim" }] : lines;
  }

  #call({ name, args }: Call): string {
    if (this.options.full) return `${name} ${typeof args === "string" ? args : JSON.stringify(args)}`;
    return brief(`${name} ${typeof args === "string" ? args : pairs(args, 60)}`, 160);
  }
}

function headingOf(visit: Visit): Line {
  const mark = visit.entered.delegation ? MARKS.subagent : MARKS.agent;
  return { mark, text: visit.name, style: "bold", indent: indentOf(visit) };
}

function indentOf({ entered }: Visit): number {
  return entered.delegation ? 2 : 0;
}
