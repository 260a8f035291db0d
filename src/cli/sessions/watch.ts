import { chainOf, isChatTurn, isForCaller, isOver, rejectionText } from "../../api/reading.js";
import type { OpenRequest, SessionDetail, SessionView } from "../../client.js";
import { spendText, totalSpend } from "../../core/usage.js";
import { DuetError } from "../../errors.js";
import type { DuetWorker } from "../../worker.js";
import type { AccountOptions, SessionsApi } from "../account.js";
import { EXIT } from "../exit.js";
import { counted, print, say, table } from "../output.js";
import { BLANK, type Line } from "../terminal/lines.js";
import { canAsk, prompt } from "../terminal/prompt.js";
import { commandFor, printOutcome, titleOf, treeOf, waysToAnswer } from "./outcome.js";
import { ProgressDisplay } from "./progress.js";
import { choicesLine, interpret, requestLines } from "./questions.js";
import { withheldLines } from "./withheld.js";

/** How long a command may take to stop its worker after Ctrl-C. */
export const SHUTDOWN_MS = 1500;

export interface WatchOptions extends AccountOptions {
  /** The signal that `interruption` returned. */
  signal: AbortSignal;
  /**
   * What to do when the session asks a person. The default, `ask`, prompts at a terminal, and leaves if there is no
   * terminal.
   */
  atPause?: "ask" | "leave" | "stay";
  /** Entries up to and including this `seq` are not shown. */
  quietUntil?: number;
  /** The requests that the command has just answered. */
  answered?: readonly string[];
  /** Gives this process's worker, if that is what runs the session. The session then pauses when the process exits. */
  worker(): DuetWorker | undefined;
}

/** Shows a session until its chain has ended or is left waiting. Prints the outcome, and resolves to the exit status. */
export async function watchSession(sessions: SessionsApi, first: SessionView, options: WatchOptions): Promise<number> {
  const { signal, atPause = "ask" } = options;
  const { id } = first;
  const progress = new ProgressDisplay(id, options.quietUntil);
  progress.print([{ text: `Session ${id}: ${titleOf(first)} in ${first.container.path}`, style: "dim" }]);
  const { prompted } = progress.printer;
  for (const requestId of options.answered ?? []) prompted.add(requestId);
  try {
    for (let going = true; going; ) {
      let paused: SessionView | undefined;
      for await (const update of sessions.follow(id, {
        until: "chain",
        after: progress.printer.transcript.seen,
        signal,
      })) {
        const { session } = update;
        progress.update(update);
        if (session.requests.length > 0 && atPause !== "stay") {
          paused = session;
          break;
        }
        for (const request of session.requests.filter(({ requestId }) => !prompted.has(requestId))) {
          prompted.add(request.requestId);
          progress.print(requestLines(session, request, true));
        }
      }
      const request = atPause === "ask" && canAsk() ? paused && nextForCaller(paused) : undefined;
      going = Boolean(paused && request && (await ask(sessions, paused, request, progress, signal)));
      if (paused && !going) await followUntilIdle(sessions, id, progress, options);
    }
    const session = await sessions.show(id);
    return printEnding(session, await withheldLines(sessions, session), progress, options);
  } finally {
    progress.print();
  }
}

/**
 * Goes on following the session until this process's worker is idle. While one agent waits for a person, others may be
 * working, and exiting now would cut their calls off.
 */
async function followUntilIdle(
  sessions: SessionsApi,
  id: number,
  progress: ProgressDisplay,
  options: WatchOptions,
): Promise<void> {
  const worker = options.worker();
  if (!worker || options.signal.aborted) return;
  const rested = new AbortController();
  void worker.idle().then(() => rested.abort());
  const signal = AbortSignal.any([rested.signal, options.signal]);
  for await (const update of sessions.follow(id, { until: "chain", after: progress.printer.transcript.seen, signal }))
    progress.update(update);
}

/** Prompts for an answer. Resolves to whether the request has been settled, by this prompt or by somebody else. */
async function ask(
  sessions: SessionsApi,
  session: SessionView,
  request: OpenRequest,
  progress: ProgressDisplay,
  interrupted: AbortSignal,
): Promise<boolean> {
  progress.print(requestLines(session, request));
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, interrupted]);
  const watching = (async (): Promise<void> => {
    for await (const update of sessions.follow(session.id, {
      until: "chain",
      after: progress.printer.transcript.seen,
      signal,
    })) {
      if (!update.session.requests.some(({ requestId }) => requestId === request.requestId)) return;
    }
  })().finally(() => over.abort());
  try {
    for (;;) {
      progress.print([BLANK, choicesLine(session, request)]);
      const typed = await prompt(signal);
      if (typed === undefined) return over.signal.aborted && !interrupted.aborted;
      if (typed.trim() && (await send(sessions, session.id, interpret(request, typed)))) {
        progress.printer.prompted.add(request.requestId);
        return true;
      }
    }
  } finally {
    over.abort();
    await watching;
  }
}

async function send(sessions: SessionsApi, id: number, answer: ReturnType<typeof interpret>): Promise<boolean> {
  try {
    await ("text" in answer ? sessions.input(id, answer) : sessions.approval(id, answer));
    return true;
  } catch (error) {
    if (!(error instanceof DuetError) || !["invalid_message", "stale_request", "not_waiting"].includes(error.code))
      throw error;
    say(error.message);
    return false;
  }
}

function printEnding(
  session: SessionDetail,
  withheld: readonly Line[],
  progress: ProgressDisplay,
  options: WatchOptions,
): number {
  const { id, status, requests, error } = session;
  const { signal, json, atPause = "ask" } = options;
  const asked = atPause === "ask" && canAsk() && nextForCaller(session) !== undefined;
  const ended = isOver(session);
  const answered = status === "finished" || (!asked && requests.some((request) => isChatTurn(session, request)));
  const answer = answered ? session.answer : undefined;

  if (answer && !json) {
    progress.print([BLANK], answer);
    print(answer.trimEnd());
  }
  const open = asked ? [] : requests.flatMap((request) => requestLines(session, request, requests.length > 1));
  const tree = session.children.length > 0 ? [BLANK, { text: table(treeOf(session)), style: "dim" } as const] : [];
  progress.print([...(ended ? progress.printer.doubts() : []), ...withheld, ...open, ...tree, BLANK]);

  const advise = (sentence: Line, commands: string[]): void => {
    progress.print([sentence]);
    // The commands are printed without wrapping, so that they can be copied.
    for (const command of commands) say(`  ${command}`);
  };
  const follow = commandFor(options, "follow", id);
  if (!ended && (signal.aborted || requests.length === 0)) {
    const text = options.worker()
      ? `Session ${id} is paused. Pick it up with:`
      : `Session ${id} goes on. Follow it with:`;
    advise({ text, style: "yellow" }, [follow]);
  } else if (!ended && !nextForCaller(session)) {
    const text = `Session ${id} is waiting for somebody else to answer. Stay with it with:`;
    advise({ text, style: "yellow" }, [commandFor(options, "follow", id, "--to-end")]);
  } else if (!ended) {
    advise({ text: `Session ${id} is waiting. Answer it with:`, style: "yellow" }, waysToAnswer(session, options));
    advise({ text: "or, at a terminal:" }, [follow]);
  } else if (status === "finished") {
    advise({ text: `Session ${id} finished: ${usageSummary(session)}.`, style: "dim" }, []);
  } else if (session.rejection) {
    advise({ text: `Session ${id} has ended. ${rejectionText(session.rejection)}`, style: "yellow" }, []);
  } else {
    advise({ text: `Session ${id} ${status}${error ? ` (${error.code}): ${error.message}` : "."}`, style: "red" }, []);
  }
  if (json) printOutcome(session);
  if (ended) return status === "finished" ? EXIT.ok : EXIT.failed;
  return signal.aborted ? signal.reason : EXIT.waiting;
}

function nextForCaller(session: SessionView): OpenRequest | undefined {
  return session.requests.find((request) => isForCaller(session, request));
}

function usageSummary(session: SessionDetail): string {
  const spend = totalSpend(chainOf(session).map(({ usage }) => usage));
  return `${counted(spend.modelCalls, "model call")}, ${spendText(spend)}`;
}
