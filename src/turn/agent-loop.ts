import { isDeepStrictEqual } from "node:util";
import { type EntryBody, type Reply, SHARED } from "../core/entries.js";
import type { ModelReply, ToolOffer } from "../core/model.js";
import type { TurnEnd } from "../core/protocol.js";
import type { Agent } from "../flow/types.js";
import { toText, type Value, type ValueMap } from "../flow/values.js";
import { DELEGATE_TOOL } from "../tools/names.js";
import { offerOf } from "../tools/registry.js";
import { askModel } from "./ask-model.js";
import { refuseCalls, settleCalls } from "./calls.js";
import { answerText } from "./components.js";
import { correct, cycleOrders, judge } from "./corrections.js";
import { delegate, delegationOffer, delegationOutputs } from "./delegation.js";
import type { TurnJournal } from "./journal.js";
import { leave } from "./leave.js";
import { callRef, type Exchange, isSettled, type Thread } from "./thread.js";
import type { Turn } from "./turn.js";

/** Calls the model and runs its tools, again and again, until the agent answers or needs the workflow. */
export async function runAgent(turn: Turn, agent: Agent): Promise<TurnEnd> {
  const toolbox = await turn.tools.open(agent.toolset, agent.included);
  const { responseSchema: schema } = agent;
  const tools: ToolOffer[] = [
    ...[...toolbox.values()].map(({ tool }) => offerOf(tool)),
    ...(agent.subagents.length > 0 ? [delegationOffer(turn.flow, agent)] : []),
    ...(schema ? [{ name: schema.toolName, description: schema.description, parameters: schema.parameters }] : []),
  ];

  for (;;) {
    const { exchange } = turn.journal.thread;
    let end: TurnEnd | undefined;
    if (exchange && !exchange.followed && isAnswer(exchange.reply, agent)) {
      end = await answer(turn, agent, exchange);
    } else if (!exchange || exchange.followed || (exchange.reply.calls.length > 0 && isSettled(exchange))) {
      const { instruction, mustFinish } = cycleOrders(turn, agent);
      const reject = (reply: ModelReply): Reply["rejected"] =>
        judge(reply, agent, { mustFinish, earlier: turn.journal.thread.rejections });
      const own = { ...outputs(turn.journal.thread), cycle_count: turn.journal.thread.cycles + 1 };
      end = await askModel(turn, agent, { tools, toolChoice: schema ? "required" : "auto", own, instruction, reject });
    } else if (exchange.reply.rejected) {
      await correct(turn, agent, exchange);
    } else if (agent.subagents.length > 0 && exchange.reply.calls.some(({ name }) => name === DELEGATE_TOOL)) {
      end = await delegate(turn, agent, exchange);
    } else if (isStuck(turn.journal.thread, agent)) {
      const refusal = `You have made exactly this call ${agent.identicalToolCallLimit} times in a row. Do something else.`;
      await refuseCalls(turn.journal, exchange, "repeated_call", refusal);
    } else {
      end = await settleCalls(turn, exchange, { toolbox, approval: agent });
    }
    if (end) return end;
  }
}

function isAnswer({ rejected, calls: [first] }: Reply, { responseSchema }: Agent): boolean {
  return !rejected && (!first || first.name === responseSchema?.toolName);
}

function isStuck(thread: Thread, { identicalToolCallLimit: limit }: Agent): boolean {
  if (limit === 0 || thread.requests.length > 0 || thread.exchange?.results.size) return false;
  const batches = thread.history
    .filter((message) => message.role === "assistant")
    .slice(-limit - 1)
    .map(({ calls }) => calls.map(({ name, args }) => [name, args]));
  return batches.length > limit && batches.every((batch) => isDeepStrictEqual(batch, batches.at(-1)));
}

async function answer(turn: Turn, agent: Agent, exchange: Exchange): Promise<TurnEnd | undefined> {
  const { visit } = turn.journal;
  const { reply } = exchange;
  const parsed = agent.responseSchema?.parse(reply.calls[0]?.args);
  const value = parsed && "value" in parsed ? parsed.value : reply.text;
  const also: EntryBody[] = isSettled(exchange)
    ? []
    : [{ kind: "result", call: callRef(reply, 0), ok: true, text: "", code: "final_answer" }];
  if (visit.chat) return converse(turn.journal, answerText(value), also);
  if (!visit.delegation)
    return leave(
      turn,
      { ...outputs(turn.journal.thread), final_answer: value },
      { answer: { value, text: answerText(value) }, also },
    );

  const { supervisor, subsession } = visit.delegation;
  const writes = { [supervisor]: { [agent.name]: { [subsession]: { final_answer: value } } } };
  // An included agent's answer is not written to the context, because a flow has no way to spell its key.
  const shared = agent.included ? [] : [{ thread: SHARED, kind: "context", scope: visit.scope, writes } as const];
  await turn.journal.append([...also, ...shared, { kind: "left", visit: visit.visit, answer: toText(value) }]);
  return { kind: "done" };
}

/** A chat ends each of its turns by waiting for the person's next message. */
async function converse(journal: TurnJournal, text: string, also: readonly EntryBody[]): Promise<TurnEnd | undefined> {
  const { thread } = journal;
  if (thread.requests.length === 0)
    await journal.append([...also, { kind: "request", type: "input", agent: journal.visit.agent, text }], {
      answer: text,
    });
  const reply = thread.answers.get(thread.requests[0]?.seq ?? 0);
  if (!reply) return journal.asks();
  await journal.append([
    { kind: "message", from: "person", text: reply.text ?? (reply.event === "approve" ? "Yes." : "No.") },
  ]);
  return undefined;
}

function outputs(thread: Thread): ValueMap {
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
