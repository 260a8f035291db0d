/** What a start is given, at every door but the form: inputs, a goal and an idempotency key. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { runCli } from "../support/cli.js";
import { acceptanceCopy } from "../support/duet.js";
import { agent, agentItem, definition, flowItem, reference } from "../support/flows.js";
import { reading, STYLE, TICKET } from "../support/inputs.js";
import { startServer, type TestServer, tokenOf } from "../support/server.js";

const INNER = reference(7, "1.0.0", "flow");
const outer = (inputs: object[]) =>
  definition([{ name: "inner", type: "SubFlowComponent", flow: INNER, inputs }], { include: [INNER] });
const literal = (from: string, field: string) => ({ from, as: `inputs.ticket.${field}`, literal: true });

const GIVEN = { ticket: { id: "12345678901234567891", notes: "a\nb", urgent: false } };
const SEEN = String.raw`{'id': 12345678901234567891, 'notes': 'a\nb', 'urgent': False} {}`;
const APP = { project: "acme/app" };

let server: TestServer;
beforeAll(async () => {
  const passed = [literal(GIVEN.ticket.id, "id"), { from: "context:goal", as: "inputs.ticket.notes" }];
  server = await startServer({
    dir: acceptanceCopy({
      "catalog/ticket.yml": flowItem(7, reading({ ticket: TICKET, style: STYLE })),
      "catalog/plain.yml": flowItem(8, definition([agent("solo")])),
      "catalog/helper.yml": agentItem(9, "Helper", { enabled_in: ["acme/app"] }),
      "catalog/passing.yml": flowItem(10, outer([...passed, literal("false", "urgent")])),
      "catalog/forgetting.yml": flowItem(11, outer(passed)),
    }),
  });
});
afterAll(() => server.stop());

const seenBySolo = () => server.requests.find(({ caller }) => caller.agent === "solo")?.messages.at(-1);
async function run(item: number, options = {}) {
  const { sessions } = await server.remote("developer");
  return server.client.sessions.wait((await sessions.start({ ...APP, run: { item }, ...options })).id);
}

test.each([
  [{}, "missing_input", /ticket\.id \(integer: The ticket's number\), ticket\.notes/],
  [{ ticket: { ...GIVEN.ticket, id: "seven" } }, "bad_context", /"id" must be of type integer/],
  [{ tickets: {} }, "bad_context", /no inputs named "tickets".*`ticket`/],
])("the inputs %j are refused at the start", async (inputs, code, message) => {
  await expect(run(7, { inputs })).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
});

test("inputs arrive unchanged, a category of optional ones may be left out, and the terminal shows them", async () => {
  server.play({ solo: ["Done."] });
  const { id, status } = await run(7, { inputs: GIVEN });
  expect([status, seenBySolo()]).toMatchObject(["finished", { text: SEEN }]);
  const { stdout } = await runCli(["sessions", "show", `${id}`, "--server", server.url], {
    env: { DUET_TOKEN: tokenOf("developer") },
  });
  expect(stdout).toContain("No goal was given, so it is the flow's description\n  Does job 7.\n");
  expect(stdout).toContain(
    "Inputs\n  ticket.id: 12345678901234567891\n  ticket.notes: a\n  b\n  ticket.urgent: false\n",
  );
});

test("start_flow passes inputs, and tells the model which ones are missing", async () => {
  const call = (inputs?: object) => ({
    call: { start_flow: { flow: { name: "catalog_flow", item_id: 7, inputs }, wait: true } },
  });
  server.play({ relay: [call(), call(GIVEN), "Done."], solo: ["Triaged."] });
  const { calls } = await server.transcript((await run(101)).id);
  expect(calls.map(({ result }) => result.text)).toEqual([
    expect.stringContaining("ticket.id (integer: The ticket's number)"),
    expect.stringContaining("Triaged."),
  ]);
  expect(seenBySolo()).toMatchObject({ text: SEEN });
});

test("a sub-flow is passed inputs, and a missing one is named", async () => {
  server.play({ "*": ["Done."] });
  expect(await run(10, { goal: "a\nb" })).toMatchObject({ status: "finished" });
  expect(server.requests[0].messages.at(-1)).toMatchObject({ text: SEEN });
  expect((await run(11)).error.message).toContain('"urgent" is missing');
});

test("a chat is refused a blank message, and a default goal is marked as one, also in a fork", async () => {
  server.play({ solo: ["Done."] });
  await expect(run(9, { goal: " \n" })).rejects.toMatchObject({ code: "invalid_request" });
  expect((await run(8, { goal: "Does job 8." })).goalIsDefault).toBeUndefined();
  const { id } = await run(8);
  const fork = await server.client.sessions.fork(id, { at: 1 });
  expect(await server.client.sessions.wait(fork.id)).toMatchObject({ goal: "Does job 8.", goalIsDefault: true });
});

test("an idempotency key gives one session, also to requests at once, and only to the user who chose it", async () => {
  server.play({ solo: ["Done."] });
  const start = async (user: string) => {
    const { sessions } = await server.remote(user);
    return (await sessions.start({ ...APP, run: { flow: 8 }, goal: "Once", idempotencyKey: "\0key" })).id;
  };
  const [first, twin, other] = await Promise.all(["developer", "developer", "maintainer"].map(start));
  await Promise.all([first, other].map((id) => server.client.sessions.wait(id)));
  expect([twin, await start("developer")]).toEqual([first, first]);
  expect(other).not.toBe(first);
  expect(server.requests).toHaveLength(2);
});
