import { type EntryBody, type NewEntry, type Result, SHARED } from "../core/entries.js";
import type { TurnEnd } from "../core/protocol.js";
import { DuetError } from "../errors.js";
import { contextOfSubFlow } from "../flow/sub-flow-inputs.js";
import type { HumanInput, OneOff, Step, SubFlow } from "../flow/types.js";
import { isMap, parseJson, toPlain, toText, type Value, type ValueMap } from "../flow/values.js";
import { bind, programAt } from "../sessions/program.js";
import { offerOf } from "../tools/registry.js";
import { askModel } from "./ask-model.js";
import { CUT_OFF, refuseCalls, settleCalls } from "./calls.js";
import { readInputsOf } from "./flow-state.js";
import { leave } from "./leave.js";
import { callRef, type Exchange, isSettled } from "./thread.js";
import { toolUnavailable } from "./toolbox.js";
import type { Turn } from "./turn.js";
import { enter, threadName } from "./visits.js";

const UNREADABLE = ["missing_input", "bad_input_path"];

/**
 * Runs a DeterministicStepComponent, which is one tool call with no model. If the call fails, the error becomes an
 * output and the flow goes on.
 */
export async function runStep(turn: Turn, step: Step): Promise<TurnEnd> {
  const { name } = step.tool;
  const toolbox = await turn.tools.open([step.tool]);
  if (!toolbox.has(name)) throw toolUnavailable(step);
  const finish = (error: string | null, response?: string, also?: EntryBody[]): Promise<TurnEnd> =>
    leave(
      turn,
      { execution_result: error === null ? "success" : "failed", tool_responses: response ?? null, error },
      { steps: 1, also },
    );

  if (!turn.journal.thread.exchange) {
    turn.journal.checkSteps(turn.config.limits.steps);
    const inputs = await readInputsOf(turn, step.inputs).catch((error: unknown) => {
      if (error instanceof DuetError && UNREADABLE.includes(error.code)) return error;
      throw error;
    });
    if (inputs instanceof DuetError) {
      const message = `The step ${step.name} could not call ${name}. ${inputs.message}`;
      return finish(inputs.message, undefined, [{ kind: "notice", code: inputs.code, message }]);
    }
    const args = { ...(toPlain(inputs) as Record<string, unknown>), ...step.tool.options };
    await turn.journal.append([
      { kind: "reply", text: "", calls: [{ id: `step-${turn.journal.visit.visit}`, name, args }] },
    ]);
  }
  const exchange = turn.journal.thread.exchange as Exchange;
  const waiting = await settleCalls(turn, exchange, { toolbox });
  if (waiting) return waiting;
  const [{ ok, text, output }] = resultsOf(exchange) as [Result];
  return ok ? finish(null, text) : finish(text, output);
}

/** Runs a OneOffComponent. The model writes one batch of tool calls, and is asked to correct them if any fails. */
export async function runOneOff(turn: Turn, oneOff: OneOff): Promise<TurnEnd> {
  const toolbox = await turn.tools.open(oneOff.toolset);
  const tools = [...toolbox.values()].map(({ tool }) => offerOf(tool));
  for (;;) {
    const { exchange, repliesInVisit: attempts } = turn.journal.thread;
    if (!exchange || exchange.followed) {
      const pause = await askModel(turn, oneOff, { tools, reject: ({ cutOff }) => (cutOff ? "cut_off" : undefined) });
      if (pause) return pause;
      continue;
    }
    if (exchange.reply.rejected && !isSettled(exchange)) await refuseCalls(turn.journal, exchange, "cut_off", CUT_OFF);
    const waiting = isSettled(exchange) ? undefined : await settleCalls(turn, exchange, { toolbox, inOrder: true });
    if (waiting) return waiting;

    const results = resultsOf(exchange);
    const errors =
      results.length === 0 ? ["You made no tool call."] : results.flatMap(({ ok, text }) => (ok ? [] : [text]));
    const outputs = batchOutputs(exchange, results);
    const say = (text: string): EntryBody => ({ kind: "message", from: "engine", text });
    if (errors.length === 0) {
      const parsed = Object.fromEntries(results.flatMap(({ text }) => Object.entries(jsonObject(text))));
      return leave(
        turn,
        { ...outputs, execution_result: "success", parsed_responses: parsed },
        { also: [say("Every tool call succeeded.")] },
      );
    }
    const left = toolbox.size === 0 ? 0 : oneOff.maxAttempts - attempts;
    if (left <= 0) return leave(turn, { ...outputs, execution_result: "failed", correction_attempts: attempts });
    const written: NewEntry = {
      thread: SHARED,
      kind: "context",
      scope: turn.journal.visit.scope,
      writes: { [oneOff.name]: { ...outputs, correction_attempts: attempts } },
    };
    await turn.journal.append([
      written,
      say(
        `That attempt failed:\n${errors.map((error) => `- ${error}`).join("\n")}\nCorrect it. Attempts left: ${left}.`,
      ),
    ]);
  }
}

export async function runHumanInput(turn: Turn, human: HumanInput): Promise<TurnEnd> {
  const { thread, visit } = turn.journal;
  if (thread.requests.length === 0) {
    turn.journal.checkSteps(turn.config.limits.steps);
    const text = human.message.render(await readInputsOf(turn, human.inputs));
    await turn.journal.append([
      { kind: "request", type: human.interaction, agent: human.name, text },
      { thread: SHARED, kind: "flow_status", status: "input_required" },
    ]);
    turn.control.did(`ask for ${human.interaction}`);
  }
  const answer = thread.answers.get(thread.requests[0]?.seq ?? 0);
  if (!answer) return turn.journal.asks();

  const text = {
    approve: undefined,
    reject: "The user rejected this. Stop working on it.",
    modify: answer.text,
    response: answer.text,
  }[answer.event];
  const also: NewEntry[] = [{ thread: SHARED, kind: "flow_status", status: "Execution" }];
  if (text)
    also.push({ thread: threadName(visit.scope, human.sendsResponseTo), kind: "message", from: "person", text });
  return leave(turn, answer.event === "response" ? {} : { approval: answer.event }, { also, steps: 2 });
}

/**
 * A SubFlowComponent is visited twice. The first visit enters the included flow. When that flow reaches `end`, the
 * second visit follows this component's router.
 */
export async function runSubFlow(turn: Turn, subFlow: SubFlow): Promise<TurnEnd> {
  const { visit } = turn.journal;
  if (visit.returning) {
    const read = {
      kind: "key",
      name: "value",
      key: { target: "context", path: [subFlow.name, "final_answer"] },
      optional: true,
    } as const;
    const { value = null } = await readInputsOf(turn, [read]);
    return leave(turn, {}, { answer: value === null ? undefined : { value, text: answerText(value) } });
  }
  turn.journal.checkSteps(turn.config.limits.steps);
  const scope = [...visit.scope, subFlow.name];
  const inner = bind(programAt(turn.program, scope), []);
  const first = inner.components.get(inner.entryPoint);
  if (!first) throw new DuetError("unknown_component", `The flow of ${subFlow.name} has no entry point.`);
  const { entry, position } = enter(first, { scope, visit: String(Number(visit.visit) + 1) });
  const writes = contextOfSubFlow(inner, await readInputsOf(turn, subFlow.inputs), turn.journal.shared.context(scope));
  await turn.journal.append(
    [
      { thread: SHARED, kind: "context", scope, writes },
      { thread: SHARED, kind: "context", scope: visit.scope, writes: { [subFlow.name]: { final_answer: null } } },
      { kind: "left", visit: visit.visit, next: position },
      entry,
    ],
    { steps: 1, position },
  );
  turn.control.did(`enter flow ${subFlow.flow.itemId}`);
  return { kind: "moved", to: position };
}

/** A structured answer is shown as JSON. */
export function answerText(value: Value): string {
  return typeof value === "object" && value !== null ? JSON.stringify(toPlain(value), null, 2) : toText(value);
}

function resultsOf({ reply, results }: Exchange): Result[] {
  return reply.calls.flatMap((_, index) => results.get(callRef(reply, index)) ?? []);
}

function batchOutputs({ reply: { calls } }: Exchange, results: readonly Result[]): ValueMap {
  if (calls.length === 0) return {};
  return {
    tool_calls: calls.map(({ name, args, id }) => ({ name, args: args as Value, id, type: "tool_call" })),
    tool_responses: results.map(({ ok, text }, index) => ({
      content: text,
      tool_call_id: calls[index]?.id ?? "",
      status: ok ? "success" : "error",
    })),
  };
}

function jsonObject(text: string): ValueMap {
  try {
    const value = parseJson(text);
    return isMap(value) ? value : {};
  } catch {
    return {};
  }
}
