import type { AssistantMessage, Message, ToolOffer, Usage } from "../core/model.js";

export const DEFAULT_CONTEXT_WINDOW = 200_000;
export const BYTES_PER_TOKEN = 4;
const TOKENS_PER_MESSAGE = 4;

/** The whole history and the tools are measured before every call, and neither a message nor a list of tools changes. */
const estimates = new WeakMap<Message | readonly ToolOffer[], number>();

/** Counts bytes, not characters: scripts that need more bytes also need more tokens. */
export function tokensOf(message: Message): number {
  let tokens = estimates.get(message);
  if (tokens === undefined) {
    let bytes = Buffer.byteLength(message.text);
    if (message.role === "assistant") {
      for (const { name, args } of message.calls) bytes += name.length + Buffer.byteLength(JSON.stringify(args));
      for (const { text } of message.reasoning ?? []) bytes += Buffer.byteLength(text);
    }
    tokens = TOKENS_PER_MESSAGE + Math.ceil(bytes / BYTES_PER_TOKEN);
    estimates.set(message, tokens);
  }
  return tokens;
}

export function totalTokens(messages: readonly Message[]): number {
  return messages.reduce((sum, message) => sum + tokensOf(message), 0);
}

export function tokensOfTools(tools: readonly ToolOffer[]): number {
  if (tools.length === 0) return 0;
  const tokens = estimates.get(tools) ?? Math.ceil(Buffer.byteLength(JSON.stringify(tools)) / BYTES_PER_TOKEN);
  estimates.set(tools, tokens);
  return tokens;
}

export function estimateUsage(
  { messages, tools = [] }: { messages: readonly Message[]; tools?: readonly ToolOffer[] },
  said: Omit<AssistantMessage, "role">,
): Usage {
  return {
    inputTokens: totalTokens(messages) + tokensOfTools(tools),
    outputTokens: tokensOf({ ...said, role: "assistant" }),
  };
}

/** The start of a text, within about that many tokens. */
export function firstTokens(text: string, tokens: number): string {
  const limit = Math.max(0, Math.floor(tokens * BYTES_PER_TOKEN));
  if (Buffer.byteLength(text) <= limit) return text;
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(limit)).read);
}

/** The end of a text, within about that many tokens. */
export function lastTokens(text: string, tokens: number): string {
  return text.slice(firstTokens(text, Buffer.byteLength(text) / BYTES_PER_TOKEN - tokens).length);
}

/** The one size to which the largest of these must be cut, so that all of them together fit in `room`. */
export function evenLimit(sizes: readonly number[], room: number): number {
  let left = room;
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = left / (sizes.length - index);
    if (size > share) return share;
    left -= size;
  }
  return room;
}
