import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Context } from "@temporalio/activity";
import { describe, expect, test, vi } from "vitest";
import { agent, definition, delegate, flow, flowItem, human, startFlow } from "../support/flows.js";
import { temporalCli } from "../support/temporal.js";
import { branch, checkout, go, historyOf, OK, useEngine, WRITE, withFiles, write } from "./support.js";

const HEARTBEAT_TIMEOUT_MS = 2000;

let beforeWrite = async (_: AbortSignal) => {};
const { duet, seen, outcomes, ended } = useEngine(() => ({
  files: { "duet.yml": `limits: { history_events: 10, heartbeat_timeout: ${HEARTBEAT_TIMEOUT_MS}ms }` },
  interceptTool: (tool) =>
    tool.name === WRITE
      ? { ...tool, run: (input, context) => beforeWrite(context.signal).then(() => tool.run(input, context)) }
      : tool,
}));

/** Follows the chain of runs back, as far as `most`. */
async function runsOf({ workflowId }, most: number, runId?: string) {
  const [first] = (await historyOf(duet, workflowId, runId)).events;
  const previous = first.workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  return previous && most > 1 ? 1 + (await runsOf({ workflowId }, most - 1, previous)) : 1;
}

describe("with continue-as-new forced every few events", () => {
  test("200 numbered inputs are each handled once", { timeout: 300_000 }, async () => {
    const { sessions } = duet.client;
    const source = flow([agent("echo")], { environment: "chat-partial", routers: undefined, flow: undefined });
    const first = await duet.run(source, { "*": [{ say: "{{ message }}", repeat: "forever" }] });
    const numbers = Array.from({ length: 200 }, (_, index) => String(index + 1));
    for (const text of numbers) {
      await sessions.input(first.id, { text });
      expect((await sessions.wait(first.id)).answer).toBe(text);
    }
    expect((await duet.transcript(first.id)).replies.map(({ text }) => text)).toEqual(["The goal", ...numbers]);
    expect(await runsOf(first, 100)).toBe(100);
  });

  test("a loop through a person ends where its router says", async () => {
    const routers = [
      go("writer", "ask"),
      branch("ask", "context:ask.approval", { approve: "end", default_route: "writer" }),
    ];
    const { id } = await duet.run(flow([agent("writer"), human("ask", "writer")], { routers }), OK);
    for (const message of ["One.", "Two."]) {
      await duet.client.sessions.approval(id, { approved: false, message });
      await duet.client.sessions.wait(id);
    }
    await duet.client.sessions.approval(id, { approved: true });
    expect([(await ended(id)).status, seen("writer")]).toEqual([
      "finished",
      ["The goal", "Fine.", "One.", "Fine.", "Two."],
    ]);
  });

  test("subagents keep their places and their open requests", async () => {
    const files = checkout();
    const sub = agent("sub", { description: "Writes.", toolset: [WRITE], require_tool_approval: true });
    const names = ["a", "b", "c"];
    const script = {
      lead: [{ calls: names.map((name) => delegate("sub", name)) }, "Done."],
      sub: [{ calls: [write("{{ message }}1"), write("{{ message }}2")] }, "Wrote {{ message }}."],
    };
    const session = await duet.run(
      withFiles([agent("lead", { subagents: [{ name: "sub" }] }), sub]),
      script,
      files.options,
    );
    const open = async () => (await duet.client.sessions.get(session.id)).requests;
    await expect.poll(open).toHaveLength(6);
    for (const { requestId, tool } of (await open()).reverse()) {
      await duet.client.sessions.approval(session.id, { requestId, approved: tool.args.file_path.endsWith("1") });
    }
    expect((await ended(session.id)).answer).toBe("Done.");
    expect(names.flatMap((name) => [`${name}1`, `${name}2`]).filter(files.read)).toEqual(["a1", "b1", "c1"]);
    expect(seen("lead").slice(2)).toEqual(names.map((name) => expect.stringContaining(`Wrote ${name}.`)));
    expect((await duet.transcript(session.id)).replies).toHaveLength(8);
    expect(await runsOf(session, 3)).toBe(3);
  });

  test("children start once, outlive their parent's runs, and are answered through it", async () => {
    const child = flowItem(2, definition([agent("child"), human("check", "child")]));
    const script = { ...OK, parent: [{ calls: [startFlow(2, "One", true), startFlow(2, "Two", true)] }, "Done."] };
    const session = await duet.run(flow([agent("parent", { toolset: ["start_flow"] })]), script, { others: [child] });
    const open = async () => (await duet.client.sessions.get(session.id)).requests;
    await expect.poll(open).toHaveLength(2);
    for (const { requestId } of await open())
      await duet.client.sessions.approval(session.id, { requestId, approved: true });
    expect((await ended(session.id)).answer).toBe("Done.");
    expect((await duet.client.sessions.show(session.id)).children).toMatchObject([
      { status: "finished" },
      { status: "finished" },
    ]);
    expect(await runsOf(session, 2)).toBe(2);
  });
});

describe("a write that outlasts the heartbeat timeout runs once", () => {
  const ms = HEARTBEAT_TIMEOUT_MS + 1500;

  async function freezeUntilGivenUp(signal: AbortSignal) {
    for (;;) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
      await sleep(ms, undefined, { signal });
    }
  }

  async function outcomeAfter(delay: typeof beforeWrite) {
    let runs = 0;
    beforeWrite = (signal) => {
      runs++;
      return delay(signal);
    };
    const source = withFiles([agent("writer", { toolset: [WRITE] })]);
    const session = await duet.run(source, { writer: [{ call: write("a") }, "Done."] }, checkout().options);
    expect([session.answer, runs]).toEqual(["Done.", 1]);
    return outcomes(session.id);
  }

  test("when it is slow, and its turn sends fewer than three heartbeats in each timeout", async () => {
    let perTimeout = 0;
    const slowly = async () => {
      const [heartbeat, began] = [vi.spyOn(Context.current(), "heartbeat"), performance.now()];
      await sleep(ms);
      perTimeout = (heartbeat.mock.calls.length * HEARTBEAT_TIMEOUT_MS) / (performance.now() - began);
    };
    expect(await outcomeAfter(slowly)).toEqual(["ok"]);
    expect(perTimeout).toBeGreaterThan(0);
    expect(perTimeout).toBeLessThan(3);
  });

  test("when it freezes the worker, so that Temporal retries the turn", async () => {
    expect(await outcomeAfter(freezeUntilGivenUp)).toEqual(["outcome_unknown"]);
  });
});

test("a heartbeat tells a turn that its workflow was terminated, and it hangs up", async () => {
  const writing = new Promise<AbortSignal>((resolve) => {
    beforeWrite = async (signal) => {
      resolve(signal);
      await once(signal, "abort");
    };
  });
  const source = withFiles([agent("writer", { toolset: [WRITE] })]);
  duet.play({ writer: [{ call: write("a") }] });
  const { catalog, item, project } = await duet.client.catalog.stage({ file: "flow.yml", source });
  const options = { catalog, project, run: { item }, goal: "The goal", ...checkout().options };
  // Nobody follows the session, so that only the heartbeat can bring the news.
  const { workflowId } = await duet.client.sessions.start(options);
  const signal = await writing;
  await temporalCli(duet.env, "workflow", "terminate", "-w", workflowId);
  await expect.poll(() => signal.aborted).toBe(true);
});
