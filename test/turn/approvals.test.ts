import { describe, expect, onTestFinished, test, vi } from "vitest";
import { scriptedModel } from "../../src/models/scripted-model.js";
import { RequestStore } from "../../src/store/requests.js";
import { agent, agentItem, delegate, reference } from "../support/flows.js";
import { checkout, from, OK, oneOff, read, reader, step, useEngine, WRITE, withFiles, write } from "./support.js";

const { duet, seen, offered, outcomes, ended, chatLog } = useEngine(() => ({
  files: { "duet.yml": "tool_rules: { list_dir: ask, mkdir: allow, grep: deny }" },
}));

const TOOLS = [WRITE, "read_file", "list_dir", "mkdir", "grep"];
const LIST = { list_dir: { directory: "." } };
const MKDIR = { mkdir: { directory_path: "new" } };
const gated = (name: string, fields = {}) => agent(name, { toolset: TOOLS, require_tool_approval: true, ...fields });
const plain = withFiles([agent("writer", { toolset: TOOLS })]);

const decide = (id: number, answer) => duet.client.sessions.approval(id, answer);
const asked = ({ requests }) => requests.map(({ tool }) => tool.args.file_path ?? tool.name);

async function start(source: string, script, options = {}) {
  const files = checkout({ old: "Old." });
  const session = await duet.run(source, { ...OK, ...script }, { ...files.options, ...options });
  return { ...session, written: (...paths: string[]) => paths.filter(files.read) };
}

test("a wait that reads the session just before its request opens still ends with the waiting status", async () => {
  const { list } = RequestStore.prototype;
  const listing = vi.spyOn(RequestStore.prototype, "list");
  onTestFinished(() => listing.mockRestore());
  let sawItRunning = () => {};
  const seenRunning = new Promise<void>((resolve) => {
    sawItRunning = resolve;
  });
  const script = scriptedModel({ agents: { writer: [{ call: write("a") }] } });
  // Once the model has been called, the follower's next read of the requests lasts until one is open.
  const complete = async (request) => {
    listing.mockImplementationOnce(async function (this: RequestStore, ids) {
      sawItRunning();
      await expect.poll(() => list.call(this, ids)).toHaveLength(1);
      return list.call(this, ids);
    });
    await seenRunning;
    return script.complete(request);
  };
  const model = { id: "held", contextWindow: script.contextWindow, complete };
  const session = await duet.run(withFiles([gated("writer")]), model, checkout().options);
  expect([session.status, asked(session)]).toEqual(["tool_call_approval_required", ["a"]]);
});

describe("three gated calls in one reply", () => {
  const batch = () =>
    start(
      withFiles([gated("writer"), reader("{{ decision }}", from("context:writer.tool_approval_decision", "decision"))]),
      {
        writer: [{ calls: [write("a"), write("b"), read("old"), write("c")] }, "Done."],
      },
    );

  test.each(["012", "021", "102", "120", "201", "210"])(
    "can be answered in the order %s, and only the approved run",
    async (order) => {
      const session = await batch();
      expect([session.status, asked(session)]).toEqual(["tool_call_approval_required", ["a", "b", "c"]]);
      for (const index of [...order].map(Number)) {
        expect(await outcomes(session.id)).toEqual([]);
        await decide(session.id, { requestId: session.requests[index].requestId, approved: index !== 1 });
      }
      expect((await ended(session.id)).status).toBe("finished");
      expect([session.written("a", "b", "c"), await outcomes(session.id)]).toEqual([
        ["a", "c"],
        ["ok", "rejected", "ok", "ok"],
      ]);
    },
  );

  test("are rejected by one decision, exempt calls too, and its text follows the results once", async () => {
    const session = await batch();
    await expect(duet.client.sessions.input(session.id, { text: "Hm." })).rejects.toMatchObject({
      code: "approval_expected",
    });
    expect(await decide(session.id, { approved: false, message: "Not there." })).toHaveLength(3);
    await ended(session.id);
    expect(seen("writer").slice(2)).toEqual([...Array(4).fill(expect.stringContaining("refused")), "Not there."]);
    expect([session.written("a", "b", "c"), seen("reader")]).toEqual([[], ["modify"]]);
    expect((await chatLog(session.id)).filter(({ content }) => content === "Not there.")).toHaveLength(1);
  });

  test("are not put to anyone when another call of the reply is invalid", async () => {
    const session = await start(withFiles([gated("writer")]), {
      writer: [{ calls: [write("a"), { nope: {} }] }, "Done."],
    });
    expect([session.status, await outcomes(session.id)]).toEqual(["finished", ["cancelled", "unknown_tool"]]);
  });
});

test("a hundred calls can be rejected at once with the longest message", async () => {
  const calls = Array.from({ length: 100 }, (_, index) => write(`file-${index}`));
  const session = await start(withFiles([gated("writer")]), { writer: [{ calls }, "Done."] });
  await decide(session.id, { approved: false, message: "x".repeat(65_536) });
  expect((await ended(session.id)).answer).toBe("Done.");
});

test("of two answers sent at once to one request, the loser settles neither it nor the next", async () => {
  const session = await start(withFiles([gated("writer")]), {
    writer: [{ call: write("a") }, { call: write("b") }, "Done."],
  });
  const [{ requestId }] = session.requests;
  const [approval, rejection] = await Promise.allSettled(
    [true, false].map((approved) => decide(session.id, { approved, requestId })),
  );
  expect([approval.status, rejection.status].sort()).toEqual(["fulfilled", "rejected"]);
  expect(asked(await duet.client.sessions.wait(session.id))).toEqual(["b"]);
  await expect(decide(session.id, { approved: true, requestId })).rejects.toMatchObject({ code: "stale_request" });
  expect(session.written("a", "b")).toEqual(approval.status === "fulfilled" ? ["a"] : []);
});

describe("subagents", () => {
  const script = { left: [{ call: write("left") }, "Left."], right: [{ call: write("right") }, "Right."] };

  test.each([
    ["left", "right"],
    ["right", "left"],
  ])("that wait at once go on one by one: %s approved, then %s rejected", async (first, second) => {
    const source = withFiles([
      agent("lead", { subagents: [{ name: "left" }, { name: "right" }] }),
      gated("left", { description: "Left." }),
      gated("right", { description: "Right." }),
    ]);
    const session = await start(source, {
      ...script,
      lead: [{ calls: [delegate("left"), delegate("right")] }, "Done."],
    });
    const open = async () => (await duet.client.sessions.get(session.id)).requests;
    await expect.poll(open).toHaveLength(2);
    const ids = Object.fromEntries((await open()).map(({ agent, requestId }) => [agent, requestId]));
    await expect(decide(session.id, { approved: true })).rejects.toMatchObject({ code: "ambiguous_request" });

    await decide(session.id, { approved: true, requestId: ids[first] });
    await expect.poll(() => session.written("left", "right")).toEqual([first]);
    expect(await duet.client.sessions.get(session.id)).toMatchObject({
      status: "tool_call_approval_required",
      requests: [{ agent: second }],
    });
    await decide(session.id, { approved: false });
    expect([(await ended(session.id)).answer, session.written("left", "right")]).toEqual(["Done.", [first]]);
  });

  test("that are included share their supervisor's gate, and named ones keep their own setting", async () => {
    const lead = gated("lead", { subagents: [{ name: "left" }, reference(7)] });
    const source = withFiles([lead, agent("left", { description: "Left.", toolset: [WRITE] })], {
      include: [reference(7)],
    });
    const steps = [{ call: delegate("left") }, { call: delegate("ai-catalog/agents/right (7)") }, "Done."];
    const session = await start(
      source,
      { ...script, lead: steps },
      { others: [agentItem(7, "right", { tools: [WRITE] })] },
    );
    expect([session.requests, session.written("left", "right")]).toMatchObject([[{ agent: "right" }], ["left"]]);
    await decide(session.id, { approved: true });
    await ended(session.id);
    expect(session.written("right")).toEqual(["right"]);
  });
});

describe("a remembered approval", () => {
  const reordered = { [WRITE]: { contents: "text", file_path: "a" } };
  const run = () =>
    start(withFiles([gated("first"), gated("second")]), {
      first: [{ call: write("a") }, "Done."],
      second: [{ call: reordered }, { call: write("a", "other") }, "Done."],
    });
  const nextAsked = async (answer) => {
    const { id } = await run();
    await decide(id, answer);
    return (await duet.client.sessions.wait(id)).requests[0].tool.args.contents;
  };

  test("covers the same arguments in any order, for every agent of its session, and nothing else", async () => {
    expect(await nextAsked({ approved: true, remember: true })).toBe("other");
    expect(await nextAsked({ approved: true })).toBe("text");
    expect(await nextAsked({ approved: false, remember: true })).toBe("text");
  });
});

describe("who can demand an approval", () => {
  const calls = [write("a"), read("old"), LIST, MKDIR];
  const script = { writer: [{ calls }, "Done."] };

  test.each([
    ["the operator's ask rule", plain, {}, ["list_dir"]],
    [
      "a privilege that is not pre-approved, unless a rule allows the tool",
      plain,
      { preApproved: [] },
      ["a", "old", "list_dir"],
    ],
    ["the flow's gate, whatever a rule allows", withFiles([gated("writer")]), {}, ["a", "list_dir", "mkdir"]],
    [
      "the flow's gate, but for its pre_approved_tools",
      withFiles([gated("writer", { pre_approved_tools: [WRITE, "list_dir"] })]),
      {},
      ["list_dir", "mkdir"],
    ],
    ["nobody, once the person has approved everything", withFiles([gated("writer")]), { approveAll: true }, []],
  ])("%s", async (_, source, options, expected) => {
    expect(asked(await start(source, script, options))).toEqual(expected);
  });

  test("a step and a OneOff wait for the operator's rule too, and a rejection is their failure", async () => {
    const results = reader(
      "{{ a }} {{ b }}",
      from("context:look.execution_result", "a"),
      from("context:once.execution_result", "b"),
    );
    const source = withFiles([step("look", "list_dir", { directory: "." }), oneOff("once", ["list_dir"]), results]);
    const { id } = await start(source, { once: [{ call: LIST }] });
    await decide(id, { approved: false });
    expect((await duet.client.sessions.wait(id)).requests).toMatchObject([{ agent: "once" }]);
    await decide(id, { approved: true });
    await ended(id);
    expect(seen("reader")).toEqual(["failed success"]);
  });

  test("a tool that is denied, or beyond the session's privileges, is not offered and cannot be called", async () => {
    const options = { privileges: ["read_only_files"], preApproved: undefined, approveAll: true };
    const session = await start(
      plain,
      { writer: [{ calls: [write("a"), { grep: { pattern: "Old" } }] }, "Done."] },
      options,
    );
    expect(offered("writer")).toEqual(["read_file", "list_dir"]);
    expect([await outcomes(session.id), session.written("a")]).toEqual([["unknown_tool", "unknown_tool"], []]);
    expect((await duet.transcript(session.id)).notices).toMatchObject([{ code: "tool_denied" }]);
  });
});
