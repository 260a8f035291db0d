import { type EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Model, ModelRequest } from "../dist/worker.js";
import { message, model, type Said } from "./workload.js";

const SUBAGENT_LATENCY_MS = 200;
/** A streamed reply arrives in pieces at this interval. With 2 KB in 10 s, that is about 50 tokens a second. */
const PIECE_MS = 50;
/** Holds 100 steps, but not 1,000. */
export const WINDOWS = { large: 200_000, small: 32_000 };

/** A session's goal, which tells the model and the tool what to do. */
export interface Work {
  steps?: number;
  subagents?: number;
  contextWindow?: number;
  /** The tool counts as a write. */
  writes?: boolean;
  /** The model calls the tool once for each message from a person, and the result has this size. */
  resultBytes?: number;
  /** The model streams its answer for this long. */
  streamMs?: number;
  /** The model is silent until `release` is emitted. */
  held?: boolean;
}

/** Duet's side of the common model. It emits `call` whenever it is called, and `hang-up` when a held call is cut off. */
export function modelFor(work: Work, events: EventEmitter): Model {
  const say = async (request: ModelRequest): Promise<Said> => {
    const { caller, messages, signal } = request;
    if (caller.purpose === "summary") return { text: message(), calls: [] };
    if (work.subagents) return delegate(request, work.subagents);
    if (work.streamMs) return stream(request, work.streamMs);
    if (work.resultBytes) return model(caller.replies, messages.at(-1)?.role === "user" ? Infinity : 0);
    if (work.held) {
      signal.addEventListener("abort", () => events.emit("hang-up"));
      await once(events, "release", { signal });
    }
    return model(caller.replies, work.steps ?? 0);
  };
  return {
    id: "bench",
    contextWindow: work.contextWindow ?? WINDOWS.large,
    async complete(request) {
      events.emit("call");
      return { ...(await say(request)), cutOff: false, usage: { inputTokens: 1000, outputTokens: 500 } };
    },
  };
}

async function delegate({ caller }: ModelRequest, subagents: number): Promise<Said> {
  await sleep(SUBAGENT_LATENCY_MS);
  const length = caller.agent === "lead" && caller.replies === 0 ? subagents : 0;
  const args = { subagent_name: "helper", prompt: "Help." };
  return {
    text: message(),
    calls: Array.from({ length }, (_, index) => ({ id: `call_${index}`, name: "delegate_task", args })),
  };
}

/** Like a provider, it keeps to its own clock: pieces that the worker was too busy to take arrive together. */
async function stream({ onText }: ModelRequest, forMs: number): Promise<Said> {
  const [text, began, pieces] = [message(), performance.now(), forMs / PIECE_MS];
  for (let piece = 1; piece <= pieces; piece++) {
    const early = began + piece * PIECE_MS - performance.now();
    if (early > 0) await sleep(early);
    onText?.(text.slice(((piece - 1) * text.length) / pieces, (piece * text.length) / pieces));
  }
  return { text, calls: [] };
}
