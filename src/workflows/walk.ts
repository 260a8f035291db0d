import { ApplicationFailure, condition, setCurrentDetails, sleep, workflowInfo } from "@temporalio/workflow";
import type { Admitted, Position, Question, TurnOutcome } from "../core/protocol.js";
import { localActivities, runTurn } from "./activities.js";
import { close } from "./answers.js";
import { awaitChildren, reportUp, startSession } from "./chain.js";
import { updateSearchAttributes } from "./search-attributes.js";
import type { SessionState } from "./state.js";

/**
 * Moves a flow, or one subagent, from turn to turn. A turn works out from the journal what comes next, so running
 * it again is always safe: a new run needs only the flow's position to get back to where every subagent was.
 */
export class Walk {
  readonly #doing = new Map<string, string>();

  constructor(
    private readonly state: SessionState,
    private readonly session: Admitted,
  ) {}

  get historyIsLong(): boolean {
    const { continueAsNewSuggested, historyLength } = workflowInfo();
    return this.state.progressed && (continueAsNewSuggested || historyLength >= this.session.historyLimit);
  }

  async from(start: Position): Promise<void> {
    let position = start;
    for (let checks = 0; ; ) {
      const outcome = await this.#turn(position);
      if (outcome.kind !== "awaits" || outcome.steps.length > 0) checks = 0;
      switch (outcome.kind) {
        case "done":
          this.#show(position);
          return;
        case "moved":
          this.#show(position);
          position = outcome.to;
          break;
        case "delegates":
          this.#show(position, "has delegated");
          await Promise.all(outcome.to.map((subagent) => this.from(subagent)));
          break;
        case "asks":
          this.#show(position, `waits for a person: ${outcome.questions.map(({ summary }) => summary).join("; ")}`);
          await this.#ask(position, outcome.questions);
          break;
        case "starts":
          this.state.progressed = true;
          await Promise.all(outcome.children.map((child) => startSession(this.state, child)));
          break;
        case "awaits":
          this.#show(position, `waits for session ${outcome.children.join(", ")}`);
          await awaitChildren(this.state, outcome.children, checks++);
          break;
        case "pauses":
          this.#show(position, outcome.reason);
          if (outcome.ms > 0) await this.state.whileBusy(() => sleep(outcome.ms, { summary: outcome.reason }));
          break;
      }
    }
  }

  async #turn(position: Position): Promise<TurnOutcome> {
    const { state, session } = this;
    // Nothing new starts once the session is ending, or is about to continue as new.
    await condition(() => !state.ending && !this.historyIsLong);
    const answers = state.answers.filter(({ thread }) => thread === position.thread);
    this.#show(position, "is working");
    state.turns++;
    const outcome = await state.whileBusy(() =>
      runTurn(session, {
        sessionId: session.id,
        position,
        answers: answers.map(({ thread: _, ...answer }) => answer),
        children: state.children,
      }),
    );
    state.turns--;
    state.answers = state.answers.filter((answer) => !answers.includes(answer));
    if (outcome.steps.length > 0) state.progressed = true;
    // The position is saved before the next await, so that a continue-as-new at this point resumes from it.
    if (outcome.kind === "moved") state.position = outcome.to;
    return outcome;
  }

  /** Returns when any of the questions has an answer. The next turn journals it, and asks the others again. */
  async #ask({ thread, label }: Position, questions: readonly Question[]): Promise<void> {
    const { state, session } = this;
    const known = new Set([...state.open, ...state.answers].map(({ requestId }) => requestId));
    const fresh = questions.filter(({ requestId }) => !known.has(requestId));
    if (fresh.length > 0) {
      state.open.push(
        ...fresh.map((question) => ({ ...question, thread, expiresAt: Date.now() + session.waitLimitMs })),
      );
      // People see the requests only after they are in `state.open`, so that the handlers accept an immediate answer.
      const shown = fresh.map(({ requestId, kind }) => ({ requestId, kind }));
      state.showing++;
      const found = await state.whileBusy(() => localActivities(`${label} asks`).showRequests(session.id, shown));
      state.showing--;
      for (const requestId of found?.again ?? []) state.shownTwice.add(requestId);
      if (found?.answered.length) close(state, found.answered);
      else void reportUp(state);
      updateSearchAttributes(state);
    }
    const isOpen = ({ requestId }: Question): boolean => state.open.some((one) => one.requestId === requestId);
    const answered = (): boolean => !questions.every(isOpen);
    if (answered()) return;
    const expiresAt = Math.min(...state.open.filter((one) => one.thread === thread).map((one) => one.expiresAt));
    const summary = `${label} waits for a person`;
    if (await condition(answered, Math.max(1, expiresAt - Date.now()), { summary })) return;
    throw ApplicationFailure.nonRetryable(
      `Nobody answered ${label} within ${duration(session.waitLimitMs)} (limits.wait).`,
      "wait_expired",
    );
  }

  #show({ thread, label }: Position, doing?: string): void {
    if (doing) this.#doing.set(thread, `${label} ${doing}`);
    else this.#doing.delete(thread);
    // Temporal's UI renders this as Markdown. Indenting makes it a code block, so that names in it stay plain text.
    const lines = [`Session ${this.session.id}: ${this.session.title}`, ...this.#doing.values()];
    setCurrentDetails(lines.map((line) => `    ${line.replace(/\s+/g, " ")}`).join("\n"));
  }
}

function duration(ms: number): string {
  const units = [
    ["day", 86_400_000],
    ["hour", 3_600_000],
    ["minute", 60_000],
  ] as const;
  const [unit, size] = units.find(([, size]) => ms % size === 0) ?? ["second", 1000];
  return `${ms / size} ${unit}${ms === size ? "" : "s"}`;
}
