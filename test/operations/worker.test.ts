import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { agent, definition, flowItem } from "../support/flows.js";
import { installation } from "../support/installation.js";
import type { MockRequest } from "../support/mock-model.js";

const FILES = { "catalog/plan.yml": flowItem(7, definition([agent("planner", { toolset: ["todo_write"] })])) };
const START = { project: "acme/app", run: { flow: 7 }, goal: "A private goal" };
const plansOnce = ({ results }: MockRequest) =>
  results.length > 0
    ? "A private answer."
    : { calls: [{ name: "todo_write", args: { todos: [{ description: "Look", status: "pending" }] } }] };

async function collector(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    OTEL_BSP_SCHEDULE_DELAY: "20",
  };
}

test("a session shows in the log, the metrics and one trace, and what was said in it does not", async () => {
  const spans = [];
  const otel = await collector(async (request, response) => {
    spans.push(...(await json(request)).resourceSpans[0].scopeSpans[0].spans);
    response.end("{}");
  });
  const { client, worker } = await installation(plansOnce, FILES);
  const process = worker(["--metrics-port", "0"], {
    ...otel,
    OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
    DUET_LOG_LEVEL: "debug",
  });
  const [, url] = await process.waitFor(/Metrics +(\S+)\n/);
  expect((await fetch(new URL("/-/readiness", url))).status).toBe(200);
  const { id } = await client.sessions.start(START);
  await process.waitFor(/Session finished/);

  const metrics = await (await fetch(url)).text();
  expect(metrics.split("\n")).toEqual(
    expect.arrayContaining([
      'duet_sessions_ended_total{status="finished",code=""} 1',
      'duet_model_tokens_total{model="openai-compatible:mock",direction="input"} 200',
      'duet_tool_call_duration_seconds_count{tool="todo_write",outcome="ok"} 1',
      'duet_sessions_open{status="running"} 0',
    ]),
  );

  const { stderr } = await process.kill("SIGTERM");
  const lines = stderr
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(lines.filter(({ session_id }) => session_id === id).map(({ msg }) => msg)).toEqual([
    "Session started",
    "Model call ended",
    "Tool call ended",
    "Model call ended",
    "Turn ended",
    "Session finished",
  ]);
  const parentOf = ({ parentSpanId }) => spans.find(({ spanId }) => spanId === parentSpanId)?.name;
  expect(spans.map((span) => [span.name, parentOf(span)])).toEqual([
    ["chat openai-compatible:mock", "invoke_agent planner"],
    ["execute_tool todo_write", "invoke_agent planner"],
    ["chat openai-compatible:mock", "invoke_agent planner"],
    ["invoke_agent planner", "session Flow 7"],
    ["session Flow 7", undefined],
  ]);
  expect(new Set(spans.map(({ traceId }) => traceId)).size).toBe(1);
  expect(stderr + metrics + JSON.stringify(spans)).not.toContain("private");
});

test("a collector that never answers holds up neither sessions nor shutdown", async () => {
  let exports = 0;
  const otel = await collector(() => exports++);
  const { client, worker } = await installation(plansOnce, FILES);
  // Longer than this test may take.
  const process = worker([], { ...otel, OTEL_EXPORTER_OTLP_TIMEOUT: "600000", OTEL_BSP_EXPORT_TIMEOUT: "600000" });
  const run = async () => (await client.sessions.wait((await client.sessions.start(START)).id)).status;
  expect(await run()).toBe("finished");
  await expect.poll(() => exports).toBeGreaterThan(0);
  expect(await run()).toBe("finished");
  expect((await process.kill("SIGTERM")).code).toBe(0);
});

test("a worker that is told to stop finishes its step and hands the turn over, so no call is made twice", async () => {
  let stopping: Promise<unknown>;
  const { model, client, worker } = await installation((request) => stopping.then(() => plansOnce(request)), FILES);
  const first = worker();
  stopping = first.waitFor(/^Stopping/m);
  const { id } = await client.sessions.start(START);
  await expect.poll(() => model.requests.length).toBe(1);
  expect((await first.kill("SIGTERM")).code).toBe(0);
  expect(model.requests).toHaveLength(1);

  worker();
  expect((await client.sessions.wait(id)).status).toBe("finished");
  expect(model.requests.map(({ results }) => results.length)).toEqual([0, 1]);
});
