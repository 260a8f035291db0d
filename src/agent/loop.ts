import { isDeepStrictEqual } from "node:util";
import { failed, settleCalls } from "../engine/calls.js";
import { answerText } from "../engine/components.js";
import { callRef, type Exchange, isSettled } from "../engine/thread.js";
import { openToolbox } from "../engine/toolbox.js";
import type { Turn } from "../engine/turn.js";
import { DuetError } from "../errors.js";
import type { Agent } from "../flow/types.js";
import { toText, type Value, type ValueMap } from "../flow/values.js";
import { type EntryBody, type Reply, SHARED } from "../store/entries.js";
import { DELEGATE_TOOL } from "../tools/names.js";
import { offerOf } from "../tools/registry.js";
import type { TurnEnd } from "../workflows/protocol.js";
import { askModel } from "./ask.js";
import { delegate, delegationOffer, delegationOutputs } from "./delegation.js";
import type { ModelReply, ToolOffer } from "./models/types.js";

const MAX_CUT_OFFS = 5;
const MAX_INVALID_ANSWERS = 10;
const DEFAULT_WARNING_OFFSET = 10;

/** The one turn loop: model, tools, model, until the agent answers or needs the workflow. */
export async function runAgent(turn: Turn, agent: Agent): Promise<TurnEnd> {
  const toolbox = await openToolbox(turn, agent.toolset, agent.included);
  const { responseSchema: schema } = agent;
  const tools: ToolOffer[] = [
    ...[...toolbox.values()].map(({ tool }) => offerOf(tool)),
    ...(agent.subagents.length > 0 ? [delegationOffer(turn.flow, agent)] : []),
    ...(schema ? [{ name: schema.toolName, description: schema.description, parameters: schema.parameters }] : []),
  ];

  for (;;) {
    const { exchange } = turn.thread;
    let end: TurnEnd | undefined;
    if (!exchange || exchange.followed || (exchange.reply.calls.length > 0 && isSettled(exchange))) {
      const { instruction, mustFinish } = cycleOrders(turn, agent);
      const reject = (reply: ModelReply): Reply["rejected"] => judge(reply, agent, mustFinish);
      const own = { ...outputs(turn), cycle_count: turn.thread.cycles + 1 };
      end = await askModel(turn, agent, { tools, toolChoice: schema ? "required" : "auto", own, instruction, reject });
    } else if (exchange.reply.rejected) {
      await correct(turn, agent, exchange);
    } else if (exchange.reply.calls.length === 0 || exchange.reply.calls[0]?.name === schema?.toolName) {
      end = await answer(turn, agent, exchange);
    } else if (agent.subagents.length > 0 && exchange.reply.calls.some(({ name }) => name === DELEGATE_TOOL)) {
      end = await delegate(turn, agent, exchange);
    } else if (isStuck(turn, agent)) {
      await refuseAll(
        turn,
        exchange,
        "repeated_call",
        `You have made exactly this call ${agent.identicalToolCallLimit} times in a row. Do something else.`,
      );
    } else {
      end = await settleCalls(turn, exchange, { toolbox, approval: agent });
    }
    if (end) return end;
  }
}

function cycleOrders({ thread, services }: Turn, { maxCycles }: Agent): { instruction?: string; mustFinish: boolean } {
  const threshold = maxCycles?.threshold ?? services.config.limits.cycles;
  const offset =
    maxCycles?.warningOffset === undefined ? Math.min(DEFAULT_WARNING_OFFSET, threshold - 1) : maxCycles.warningOffset;
  const cycle = thread.cycles + 1;
  const mustFinish = cycle >= threshold;
  if (thread.rejections.length > 0) return { mustFinish };
  if (mustFinish) return { instruction: FINISH_NOW, mustFinish };
  return {
    instruction:
      offset !== null && cycle === threshold - offset
        ? `You have ${offset} cycles left. Plan to finish within them.`
        : undefined,
    mustFinish,
  };
}

const FINISH_NOW = "You have used all your cycles. Give your final answer now, and start no more work.";

function judge(
  { calls, cutOff }: ModelReply,
  { responseSchema: schema }: Agent,
  mustFinish: boolean,
): Reply["rejected"] {
  if (cutOff) return "cut_off";
  if (schema && calls.some(({ name }) => name === schema.toolName)) {
    return calls.length > 1 || "error" in schema.parse(calls[0]?.args) ? "invalid_answer" : undefined;
  }
  return mustFinish && calls.length > 0 ? "must_finish" : undefined;
}

/** Tells the model why its reply cannot stand, or gives up on it. */
async function correct(turn: Turn, agent: Agent, exchange: Exchange): Promise<void> {
  const { rejected, calls } = exchange.reply;
  const times = turn.thread.rejections.filter((reason) => reason === rejected).length;
  const { agent: name } = turn.visit;
  if (rejected === "cut_off") {
    if (times >= MAX_CUT_OFFS)
      throw new DuetError("reply_too_long", `${name} had ${times} replies in a row cut off for their length.`);
    return refuseAll(
      turn,
      exchange,
      rejected,
      "Not run: the reply was cut off.",
      "Your reply was cut off for its length. Send a shorter one.",
    );
  }
  if (rejected === "must_finish") {
    const limit = agent.maxCycles?.threshold ?? turn.services.config.limits.cycles;
    if (times >= agent.maxWrapUpRetries)
      throw new DuetError(
        "cycle_limit_exceeded",
        `${name} used its ${limit} cycles (max_cycles) and would not finish.`,
      );
    return refuseAll(turn, exchange, rejected, "Not run: there are no cycles left.", FINISH_NOW);
  }
  const parsed = calls.length === 1 ? agent.responseSchema?.parse(calls[0]?.args) : undefined;
  const problem =
    parsed && "error" in parsed
      ? parsed.error
      : `${agent.responseSchema?.toolName} must be the only call in its reply.`;
  if (times >= MAX_INVALID_ANSWERS)
    throw new DuetError("invalid_answer", `${name} gave ${times} answers that do not fit its schema: ${problem}`);
  return refuseAll(turn, exchange, "invalid_answer", problem);
}

async function refuseAll(
  turn: Turn,
  { reply }: Exchange,
  code: string,
  result: string,
  message?: string,
): Promise<void> {
  const results = reply.calls.map((_, index) => failed(callRef(reply, index), code, result));
  await turn.append(message ? [...results, { kind: "message", from: "engine", text: message }] : results);
}

function isStuck({ thread }: Turn, { identicalToolCallLimit: limit }: Agent): boolean {
  if (limit === 0 || thread.requests.length > 0 || thread.exchange?.results.size) return false;
  const batches = thread.history.flatMap((message) =>
    message.role === "assistant" ? [message.calls.map(({ name, args }) => [name, args])] : [],
  );
  return batches.length > limit && batches.slice(-limit - 1).every((batch) => isDeepStrictEqual(batch, batches.at(-1)));
}

async function answer(turn: Turn, agent: Agent, { reply }: Exchange): Promise<TurnEnd | undefined> {
  const { visit } = turn;
  const also: EntryBody[] = [];
  let value: Value = reply.text;
  if (agent.responseSchema) {
    const parsed = reply.calls[0] && agent.responseSchema.parse(reply.calls[0].args);
    if (!parsed || "error" in parsed) {
      throw new DuetError(
        "answer_not_structured",
        `${visit.agent} answered in text, but must answer with ${agent.responseSchema.toolName}.`,
      );
    }
    value = parsed.value;
    also.push({ kind: "result", call: callRef(reply, 0), ok: true, text: "", code: "final_answer" });
  }
  if (visit.chat) return converse(turn, reply.text);
  if (!visit.delegation)
    return turn.leave({ ...outputs(turn), final_answer: value }, { answer: { value, text: answerText(value) }, also });

  const { supervisor, subsession } = visit.delegation;
  const writes = { [supervisor]: { [agent.name]: { [subsession]: { final_answer: value } } } };
  // Only a named subagent's answer has a key that a flow could spell.
  const shared = agent.included ? [] : [{ thread: SHARED, kind: "context", scope: visit.scope, writes } as const];
  await turn.append([...also, ...shared, { kind: "left", visit: visit.visit, answer: toText(value) }]);
  return { kind: "done" };
}

/** A chat ends each of its turns by waiting for the person's next message. */
async function converse(turn: Turn, text: string): Promise<TurnEnd | undefined> {
  const { thread } = turn;
  if (thread.requests.length === 0)
    await turn.append([{ kind: "request", type: "input", agent: turn.visit.agent, text }], { answer: text });
  const reply = thread.answers.get(thread.requests[0]?.seq ?? 0);
  if (!reply) return turn.asks();
  await turn.append([
    { kind: "message", from: "person", text: reply.text ?? (reply.event === "approve" ? "Yes." : "No.") },
  ]);
  return undefined;
}

function outputs({ thread }: Turn): ValueMap {
  const { cycles, lastTodoWrite, lastApproval } = thread;
  return {
    cycle_count: cycles,
    ...(lastTodoWrite !== undefined && { last_todo_write: lastTodoWrite as Value }),
    ...(lastApproval && {
      tool_approval_requests: lastApproval.requests,
      tool_approval_decision: lastApproval.decision ?? null,
    }),
    ...delegationOutputs(thread),
  };
}
