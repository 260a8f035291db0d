import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { acceptanceCopy } from "../support/duet.js";
import { acceptanceDir } from "../support/files.js";
import { type MockModel, type MockReply, startMockModel } from "../support/mock-model.js";
import { startServer, type TestServer } from "../support/server.js";
import { lines, logOf, wire } from "./wire.js";

let model: MockModel;
let server: TestServer;
const replies: MockReply[] = [];

beforeAll(async () => {
  model = await startMockModel(() => replies.shift() ?? "Hi.");
  const limits = "limits: { turn_slots: 1, model_retries: [10ms], starts_per_minute: 100 }\n";
  const dir = acceptanceCopy({ "duet.yml": readFileSync(join(acceptanceDir, "duet.yml"), "utf8") + limits });
  server = await startServer({ dir, env: model.env });
});
afterAll(async () => {
  await server.stop();
  await model.close();
});

test("a stream that is cut and retried shows its text once, to live and late followers", async () => {
  const seen = new AbortController();
  async function* half() {
    yield "The first half, ";
    await once(seen.signal, "abort");
  }
  replies.push({ text: half(), end: "cut" }, { text: ["The first ", "half, ", "and the second."] });
  const whole = "The first half, and the second.";
  const api = wire(server);
  const agentTexts = (action: object) =>
    logOf(action).flatMap((one) => (one.message_type === "agent" ? [one.content] : []));

  const id = await api.create();
  const { checkpoints, closed } = await api.connect(id, { goal: "Hello" });
  await expect.poll(() => checkpoints.flatMap(agentTexts)).toContain("The first half, ");
  const { sessions } = await server.remote("developer");
  const followed = [];
  for await (const { entries, drafts } of sessions.follow(id, { until: "pause" })) {
    seen.abort();
    for (const draft of drafts) expect(whole.startsWith(draft.text)).toBe(true);
    followed.push(...entries.flatMap((entry) => (entry.kind === "reply" ? [entry.text] : [])));
  }
  await closed;

  expect(model.requests).toHaveLength(2);
  const shown = checkpoints.flatMap(logOf).filter(({ message_type }) => message_type === "agent");
  expect(new Set(shown.map(({ message_id }) => message_id)).size).toBe(1);
  for (const [index, { content }] of shown.entries())
    expect(content.startsWith(shown[index - 1]?.content ?? "")).toBe(true);
  const trace = lines((await api.get(`/workflows/${id}/trace.jsonl`)).body);
  const late = trace.flatMap((one) => (one.message_type === "agent" ? [one.content] : []));
  expect([agentTexts(checkpoints.at(-1)), followed, late]).toEqual([[whole], [whole], [whole]]);
});

test("with one turn slot and 50 waiting sessions, a new session still finishes", async () => {
  const api = wire(server, "maintainer");
  const waiting = await Promise.all(Array.from({ length: 50 }, () => api.run()));
  expect(new Set(waiting.map(({ status }) => status))).toEqual(new Set(["input_required"]));
  const { sessions } = await server.remote("developer");
  const { id } = await sessions.start({ run: { flow: 101 }, project: 11, goal: "Relay it" });
  expect(await server.client.sessions.wait(id)).toMatchObject({ status: "finished", answer: "Hi." });
});
