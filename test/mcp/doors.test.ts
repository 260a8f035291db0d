import { afterAll, beforeAll, expect, test } from "vitest";
import { consumerOf, lines, logOf, wire } from "../server/wire.js";
import { runCli } from "../support/cli.js";
import { acceptanceCopy } from "../support/duet.js";
import { agent, agentItem, definition, delegate, flowItem, reference, startFlow, yaml } from "../support/flows.js";
import { startServer, type TestServer } from "../support/server.js";
import { temporalCli } from "../support/temporal.js";
import { APP, overHttp } from "./client.js";

const goal = "the login form";
const subagents = [reference(51), reference(52)];
const lead = agent("lead", { subagents, ui_log_events: ["on_agent_final_answer"] });

/** Each reply quotes what it was given, so the answer is right only if the goal reached both subagents and came back. */
const agents = {
  lead: [
    {
      calls: ["Critic (51)", "Scribe (52)"].map((name) => delegate(`ai-catalog/agents/${name}`, "{{ message }}")),
    },
    "{{ results }}",
  ],
  Critic: ["Risks of {{ message }}"],
  Scribe: ["Notes on {{ message }}"],
  "GitLab Duo": [{ call: startFlow(200, goal, true) }, "{{ result }}"],
};

let server: TestServer;
let expected: string | undefined;
beforeAll(async () => {
  const dir = acceptanceCopy({
    "catalog/critic.yml": agentItem(51, "Critic"),
    "catalog/scribe.yml": agentItem(52, "Scribe"),
    "catalog/team.yml": flowItem(200, definition([lead], { include: subagents })),
    "script.yml": yaml({ agents }),
  });
  server = await startServer({ dir, runtimes: ["workhorse"] });
  server.play(agents);
  const { sessions } = await server.client.as("developer");
  const { id } = await sessions.start({ project: "acme/app", run: { flow: 200 }, goal });
  expected = (await sessions.wait(id)).answer;
});
afterAll(() => server.stop());

const params = async () => ({ ...(await consumerOf(server, 200)), goal });
const lastSaid = (action: unknown) => logOf(action).at(-1)?.content;

const DOORS = {
  async "the temporal CLI"() {
    const input = JSON.stringify({ user: "developer", project: "acme/app", flow: 200, goal });
    const args = ["--type", "duoSession", "--task-queue", "duet", "--input", input, "-o", "json"];
    return JSON.parse((await temporalCli(server.env, "workflow", "execute", ...args)).stdout).result.answer;
  },
  async "duet run"() {
    const args = ["run", "200", "--goal", goal, "--project", "acme/app", "--user", "developer", "--json"];
    const { stdout } = await runCli([...args, "--model", "script:script.yml"], { cwd: server.dir, env: server.env });
    return JSON.parse(stdout).answer;
  },
  async REST() {
    const api = wire(server);
    return (await api.get(`/workflows/${(await api.run(await params())).id}`)).body.answer;
  },
  async execute() {
    const api = wire(server);
    return lastSaid(lines((await api.post(`/workflows/${await api.create(await params())}/execute`)).body).at(-1));
  },
  async "the WebSocket"() {
    const api = wire(server);
    return lastSaid((await api.turn(await api.create(await params()), { goal })).last);
  },
  async MCP() {
    return (await (await overHttp(server)).run({ ...APP, ...(await params()) })).answer;
  },
  async "the chat agent"() {
    const mcp = await overHttp(server);
    const { workflow_id } = await mcp.run({ ...APP, agent: "chat", goal: "Run the team" });
    return JSON.parse((await mcp.answer(workflow_id, true)).answer).answer;
  },
};

test.each(Object.entries(DOORS))("a flow with catalog subagents gives the same answer through %s", async (_, ask) => {
  const answer = await ask();
  expect(answer).toMatch(/Risks of the login form.*Notes on the login form/s);
  expect(answer).toBe(expected);
});
