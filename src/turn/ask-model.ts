import type { EntryBody, Reply } from "../core/entries.js";
import { type Message, ModelError, type ModelReply, type ModelRequest, type ToolOffer } from "../core/model.js";
import type { TurnEnd } from "../core/protocol.js";
import { cachedShare, costText, spendOf } from "../core/usage.js";
import type { Prompted } from "../flow/types.js";
import type { ValueMap } from "../flow/values.js";
import { replyId } from "../sessions/chat-log.js";
import { charged } from "./budget.js";
import { DraftWriter } from "./draft.js";
import { fitRequest, lowerLimit } from "./fit-request.js";
import { callModel, dropReasoning, fallBack, modelInUse, pauseOrFail } from "./model-call.js";
import { renderPrompt } from "./prompt.js";
import type { Turn } from "./turn.js";

export interface Question {
  tools: readonly ToolOffer[];
  toolChoice?: ModelRequest["toolChoice"];
  /** The component's outputs so far, which its own inputs may read. */
  own?: ValueMap;
  /** A user message to send, and to journal with the reply. */
  instruction?: string;
  /** Returns the reason for rejecting a reply, or undefined to accept it. */
  reject?: (reply: ModelReply) => Reply["rejected"];
}

/** Gets one reply from the model and journals it. Returns a pause instead when the call should be made again later. */
export async function askModel(turn: Turn, component: Prompted, question: Question): Promise<TurnEnd | undefined> {
  const { journal } = turn;
  if (turn.control.isDraining()) return { kind: "pauses", ms: 0, reason: "moves to another worker" };
  journal.checkSteps(turn.config.limits.steps);
  const configured = await turn.models.open(component.modelTags);
  const model = modelInUse(turn, configured);
  const prompt = await renderPrompt(turn, component, question.own);
  turn.models.onPrompt(journal.visit.thread, journal.thread.replies, prompt);
  const instruction: Message[] = question.instruction ? [{ role: "user", text: question.instruction }] : [];
  const frame = { prompt, instruction, tools: question.tools, compaction: component.compaction };
  const request = await fitRequest(turn, model, frame);

  const began = performance.now();
  const draft = new DraftWriter(journal, replyId(journal.visit.thread, journal.thread.replies));
  const reply = await callModel(turn, model, {
    purpose: "reply",
    messages: request.messages,
    tools: request.tools,
    toolChoice: question.toolChoice ?? "auto",
    stop: component.prompt.stop,
    timeoutSeconds: component.prompt.timeoutSeconds,
    onText: (delta) => draft.add(delta),
  }).finally(() => draft.close());
  if (reply instanceof ModelError) {
    const asksAgain =
      (await lowerLimit(turn, model, request, reply)) ||
      (await dropReasoning(turn, reply)) ||
      (await fallBack(turn, model, reply));
    if (asksAgain) return askModel(turn, component, question);
    // Whatever is wrong with a fallback, the first model may be back after the usual pause.
    return pauseOrFail(turn, reply, model === configured ? reply.retry : {});
  }

  const { cutOff: _cutOff, flaw: _flaw, ...said } = reply;
  const ms = Math.round(performance.now() - began);
  const rejected = question.reject?.(reply);
  const entries: EntryBody[] = instruction.map(({ text }) => ({ kind: "message", from: "engine", text }));
  entries.push({ kind: "reply", ...said, model: model.id, requestSize: request.size, ms, rejected });
  // A cycle is two of GitLab's graph steps: the model call, then its tools or the storing of its answer.
  await journal.append(entries, { steps: rejected ? 0 : 2, ...charged(turn, reply.usage) });
  turn.control.did(traceLine(reply, ms));
  return undefined;
}

function traceLine({ calls, usage }: ModelReply, ms: number): string {
  const did = calls.length > 0 ? `calls ${calls.map(({ name }) => name).join(", ")}` : "answers";
  const figures = [`${ms} ms`, `${usage.inputTokens}+${usage.outputTokens} tokens`];
  const cached = usage.cachedInputTokens ? `${cachedShare(usage)} cached` : undefined;
  return [`model: ${did}`, ...figures, cached, costText(spendOf(usage))].filter(Boolean).join(", ");
}
