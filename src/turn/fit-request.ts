import type { Message, Model, ModelError, ModelReply, ToolOffer } from "../core/model.js";
import { counted } from "../core/text.js";
import { DuetError } from "../errors.js";
import type { Compaction } from "../flow/types.js";
import { tokensOfTools, totalTokens } from "../models/tokens.js";
import { cutPrompt, largestRequest } from "../models/window.js";
import { charged } from "./budget.js";
import { compact } from "./compaction.js";
import { repair, trim } from "./history.js";
import { callModel, modelInUse } from "./model-call.js";
import type { Turn } from "./turn.js";

/** Messages are never squeezed into fewer tokens than this, since no model could work from what would be left. */
const SMALLEST_ROOM = 1000;
/** Tools that take more than this share of a request leave the agent too little memory, and only a person can mend that. */
const TOOLS_SHARE = 0.75;

/** All of a request but the thread's history, which goes between `prompt` and `instruction`. */
export interface Frame {
  prompt: readonly Message[];
  instruction: readonly Message[];
  tools: readonly ToolOffer[];
  compaction: Compaction | false;
}

export interface FittedRequest {
  messages: Message[];
  tools: readonly ToolOffer[];
  /** Duet's estimate of the request's tokens. */
  size: number;
}

/** Summarises, and then cuts, whatever would keep a request from fitting the model's window. */
export async function fitRequest(turn: Turn, model: Model, frame: Frame): Promise<FittedRequest> {
  const { journal } = turn;
  const { tools, instruction } = frame;
  const toolsSize = tokensOfTools(tools);
  const largest = largestRequest(model, journal.thread.calibrations.get(model.id));
  if (toolsSize > largest * TOOLS_SHARE) {
    const warning =
      `The descriptions of the tools of ${journal.visit.agent} take about ${counted(toolsSize, "token")}, which leaves ` +
      `little or no room in the window of ${model.id}. Give the agent fewer tools, or a model with a larger window.`;
    await journal.warn("tools_fill_window", warning);
  }
  const forMessages = Math.max(SMALLEST_ROOM, largest - toolsSize);
  const cut = cutPrompt(frame.prompt, forMessages);
  if (cut) {
    const warning = `The prompt of ${journal.visit.agent} is too long for ${model.id}, so part of it is left out.`;
    await journal.warn("prompt_cut", warning);
  }
  const prompt = cut ?? frame.prompt;

  const summarizer = await summarizerFor(turn, model);
  // Until the summariser has answered in this thread, the agent's model is the best guide to how dense the text is.
  const { latest } = journal.thread.calibrations.get(model.id) ?? {};
  const forSummary = largestRequest(summarizer, { latest, ...journal.thread.calibrations.get(summarizer.id) });
  const forHistory = forMessages - totalTokens([...prompt, ...instruction]);
  // Both models have to read the history.
  const room = Math.min(forHistory, forSummary);
  await summarize(turn, summarizer, frame.compaction, room);
  const trimmed = trim(journal.thread.history, room);
  if (trimmed) await journal.append([{ kind: "compacted", edit: trimmed, summarized: false }]);

  const messages = [...prompt, ...repair(journal.thread.history), ...instruction];
  return { messages, tools, size: totalTokens(messages) + toolsSize };
}

/**
 * Records that the model found this request too long, so that the next is fitted to less. Says whether it did, which
 * it does not if the error is another one, or if nothing is left to shorten.
 */
export async function lowerLimit(
  turn: Turn,
  model: Model,
  request: FittedRequest,
  error: ModelError,
): Promise<boolean> {
  if (error.code !== "model_context_exceeded") return false;
  const { size, messages } = request;
  const window = model.contextWindow;
  const earlier = turn.journal.thread.calibrations.get(model.id)?.refused;
  const hasShrunk = earlier?.window !== window || size < earlier.size;
  if (!hasShrunk || totalTokens(messages) <= SMALLEST_ROOM) return false;
  const message = `${turn.journal.redact(error.message)} Shortening the conversation and asking again.`;
  await turn.journal.append([
    { kind: "notice", code: error.code, message, refused: { model: model.id, window, size } },
  ]);
  turn.control.did(`model: ${error.code}`);
  return true;
}

/** The default model summarises, if there is one. */
function summarizerFor(turn: Turn, own: Model): Promise<Model> {
  return turn.models.open().then(
    (model) => modelInUse(turn, model),
    (error: unknown) => {
      if (error instanceof DuetError && error.code === "model_not_set") return own;
      throw error;
    },
  );
}

async function summarize(turn: Turn, model: Model, settings: Compaction | false, room: number): Promise<void> {
  let reply: ModelReply | undefined;
  const edit = await compact(turn.journal.thread.history, settings, {
    room,
    async summarize(messages) {
      const outcome = await callModel(turn, model, { purpose: "summary", messages, tools: [], toolChoice: "auto" });
      reply = outcome instanceof Error ? undefined : outcome;
      return reply?.flaw ? undefined : reply?.text;
    },
  });
  if (!reply) return;
  // A summary that was of no use has been paid for all the same, so its usage is journaled too.
  const { usage } = reply;
  const entry = {
    kind: "compacted",
    edit: edit ?? [],
    summarized: edit !== undefined,
    model: model.id,
    usage,
  } as const;
  await turn.journal.append([entry], charged(turn, usage));
  if (edit) turn.control.did("compact the history");
}
