import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

export interface MockMessage {
  role: "user" | "assistant" | "tool";
  content: string;
  tool_calls?: { id: string; function: { name: string; arguments: string } }[];
  tool_call_id?: string;
}

export interface MockRequest {
  /** The system message's text. */
  system: string;
  /** All the other messages, as sent. */
  messages: MockMessage[];
  /** The names of the tools on offer. */
  tools: string[];
  /** The text of every tool result in the conversation. */
  results: string[];
  body: Record<string, unknown>;
  headers: IncomingHttpHeaders;
  /** Resolves when the response has ended or the client has hung up. */
  closed: Promise<unknown>;
}

export interface MockStream {
  /** An iterable is sent piece by piece, and may never end. */
  text?: string | Iterable<string> | AsyncIterable<string>;
  /** Text in place of `args` is sent as it is. */
  calls?: { name: string; args?: unknown; id?: string }[];
  /** What follows the content: `cut` drops the connection, `early` ends the response, and `stall` sends no more. */
  end?: "stop" | "length" | "content_filter" | "cut" | "early" | "stall";
  /** `null` reports none. */
  usage?: { input: number; output: number } | null;
}

export interface MockFailure {
  status: number;
  message?: string;
  code?: string;
  headers?: Record<string, string>;
  /** Replaces the whole body. */
  body?: string;
}

export type MockReply = string | MockStream | MockFailure;

export interface MockModel {
  url: string;
  requests: MockRequest[];
  /** Points Duet at this server. */
  env: { DUET_MODEL: string; DUET_MODEL_BASE_URL: string };
  close(): Promise<void>;
}

/** A model on loopback that speaks OpenAI's streaming chat format. A handler that throws gives a 400 with its message. */
export async function startMockModel(
  handler: (request: MockRequest) => MockReply | Promise<MockReply>,
): Promise<MockModel> {
  const requests: MockRequest[] = [];
  const server = createServer(async (incoming, response) => {
    const closed = new Promise((resolve) => response.on("close", resolve));
    try {
      const request = { ...describe((await json(incoming)) as Body), headers: incoming.headers, closed };
      const number = requests.push(request);
      const given = await handler(request);
      const reply = typeof given === "string" ? { text: given } : given;
      if ("status" in reply) fail(response, reply);
      else await stream(response, reply, number);
    } catch (error) {
      if (response.headersSent) response.destroy();
      else fail(response, { status: 400, message: `The mock's handler failed: ${error}` });
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return {
    url,
    requests,
    env: { DUET_MODEL: "openai-compatible:mock", DUET_MODEL_BASE_URL: url },
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

type Body = {
  messages: (MockMessage | { role: "system"; content: string })[];
  tools?: { function: { name: string } }[];
};

function describe(body: Body): Omit<MockRequest, "headers" | "closed"> {
  const textsOf = (role: string): string[] =>
    body.messages.filter((one) => one.role === role).map((one) => one.content);
  return {
    system: textsOf("system").join("\n\n"),
    messages: body.messages.flatMap((one) => (one.role === "system" ? [] : [{ ...one, content: one.content ?? "" }])),
    tools: body.tools?.map((tool) => tool.function.name) ?? [],
    results: textsOf("tool"),
    body,
  };
}

function fail(
  response: ServerResponse,
  { status, message = "The mock failed.", code, headers, body }: MockFailure,
): void {
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(body ?? JSON.stringify({ error: { message, type: code, code } }));
}

async function stream(response: ServerResponse, reply: MockStream, number: number): Promise<void> {
  const { text = [], calls = [], end = "stop", usage = { input: 100, output: 10 } } = reply;
  const send = (chunk: object): Promise<unknown> =>
    new Promise((resolve) =>
      response.write(`data: ${JSON.stringify({ id: `reply_${number}`, ...chunk })}\n\n`, () =>
        setImmediate(resolve, 0),
      ),
    );
  const delta = (content: object, finish?: string): Promise<unknown> =>
    send({ choices: [{ index: 0, delta: content, finish_reason: finish ?? null }] });

  response.writeHead(200, { "content-type": "text/event-stream" });
  await delta({ role: "assistant" });
  for await (const content of typeof text === "string" ? [text] : text) {
    if (response.destroyed) return;
    await delta({ content });
  }
  for (const [index, { name, args = {}, id = `call_${number}_${index}` }] of calls.entries()) {
    const sent = typeof args === "string" ? args : JSON.stringify(args);
    await delta({ tool_calls: [{ index, id, type: "function", function: { name, arguments: sent } }] });
  }
  if (end === "stall") return;
  if (end === "cut") return void response.destroy();
  if (end === "early") return void response.end();
  await delta({}, end === "stop" && calls.length > 0 ? "tool_calls" : end);
  if (usage) await send({ choices: [], usage: { prompt_tokens: usage.input, completion_tokens: usage.output } });
  response.end("data: [DONE]\n\n");
}
