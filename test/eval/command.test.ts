import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { runCli, spawnCli } from "../support/cli.js";
import { agent, definition, flow, flowItem, yaml } from "../support/flows.js";
import { startServer, type TestServer, tokenOf } from "../support/server.js";
import { modelOf, triage } from "./support.js";

let server: TestServer;
const options = () => ({ cwd: server.dir, env: server.env });
const evaluate = (...args: string[]) => runCli(["eval", ...args], options());

const PLUGIN = `import { writeFileSync } from "node:fs";
import { z } from ${JSON.stringify(import.meta.resolve("zod"))};
export const tools = [{ name: "deploy", description: "Deploys.", effect: "write", privilege: "read_write_gitlab",
  input: z.object({}), run: async () => String(writeFileSync("deployed", "")) }];`;

const issue = (issue_iid: number) => ({ project_id: 7, issue_iid });
const CASES = {
  flow: "../catalog/1.yml",
  gitlab: { projects: { "acme/app": { id: 7, issues: [{ title: "Crash" }, { title: "Seeded" }] } } },
  agents: { sorter: ["These scripts are set aside."] },
  tools: { get_issue: [{ args: issue(1), result: "As recorded" }] },
  cases: [
    {
      name: "a bug",
      expect: { route: ["sorter", "fixer", "end"], gitlab: { notes: [{ contains: "Fixed" }] }, steps: [] },
    },
    { name: "a question", expect: { route: ["sorter", "helper", "end"] } },
    {
      name: "a plugin",
      flow: { source: flow([agent("shipper", { toolset: ["deploy"] })]) },
      expect: { calls: ["deploy"] },
    },
  ],
};

beforeAll(async () => {
  const read = (iid: number) => ({ call: { get_issue: issue(iid) } });
  const agents = {
    sorter: [read(1), read(1), read(2), "bug"],
    fixer: [{ call: { create_issue_note: { ...issue(1), body: "Fixed" } } }, "Done."],
    shipper: [{ call: { deploy: {} } }, "Shipped."],
    judge: [{ call: { grade: { reason: "It is <fine>.", score: 4 } } }],
  };
  const settings = {
    catalog: "catalog",
    plugins: ["./tools.mjs"],
    users: { dev: { token_env: "DEV" } },
    projects: { "acme/app": { members: { dev: "developer" } } },
  };
  server = await startServer({
    env: { DEV: tokenOf("dev") },
    files: {
      "duet.yml": yaml(settings),
      "tools.mjs": PLUGIN,
      "catalog/1.yml": flowItem(1, triage()),
      "catalog/2.yml": flowItem(2, definition([agent("writer")])),
      "cases/triage.test.yml": yaml(CASES),
      "model.yml": yaml({ agents }),
      "slow.yml": yaml({ agents: { ...agents, sorter: [{ say: "bug", delay: "1h" }] } }),
      "rubric.md": "\ufeffBe right.\r\n",
    },
  });
  server.play(modelOf(({ caller }) => (caller.agent === "sorter" ? "bug" : "Done.")));
  const { sessions } = await server.client.as("dev");
  for (const goal of ["First \x1b[31m<one>", "Second"])
    await sessions.wait((await sessions.start({ project: "acme/app", run: { flow: 1 }, goal })).id);
});
afterAll(() => server.stop());

test("on a server, the table, JUnit and the exit status say which session differs", async () => {
  server.play(
    modelOf(({ caller, messages }) =>
      caller.agent !== "sorter" ? "Done." : /First/.test(messages.at(-1).text) ? "question" : "bug",
    ),
  );
  const remote = { cwd: server.dir, env: { DUET_URL: server.url, DUET_TOKEN: tokenOf("dev") } };
  const { code, stdout } = await runCli(["eval", "--sessions", "1-2", "--junit", "out/eval.xml"], remote);

  expect(code).toBe(1);
  expect(
    stdout
      .replace(/ +/g, " ")
      .replace(/[\d.]+s → [\d.]+s/g, "TIME")
      .split("\n"),
  ).toEqual([
    "CASE RESULT IN STATUS WRITES LIVE READS TOKENS COST TIME",
    "#1 First \ufffd[31m<one> different route finished 0 200 → 200 $0.02 → $0.02 TIME",
    "#2 Second same finished 0 200 → 200 $0.02 → $0.02 TIME",
    "Total of 2 400 → 400 $0.04 → $0.04 TIME",
    "",
    expect.stringMatching(/^#1 First .* \(run as session \d\)$/),
    " route was sorter → fixer → end",
    " now sorter → helper → end",
    "",
    "2 cases: 1 same, 1 different.",
    "The evaluation used 400 tokens, $0.04.",
    expect.stringMatching(/side by side: http:.*\/evaluations\/1$/),
    "",
  ]);
  expect(readFileSync(join(server.dir, "out/eval.xml"), "utf8")).toMatch(
    /name="duet eval" tests="2" failures="1".*name="#1 First \ufffd\[31m&#60;one&#62;".*message="different: route"/s,
  );
});

test("in flow tests the model plays every agent, and an interrupted command is resumed", async () => {
  const model = join(server.dir, "changing.yml");
  writeFileSync(model, readFileSync(join(server.dir, "slow.yml")));
  const judging = ["--rubric", "rubric.md", "--judge-model", "script:model.yml"];
  const killed = spawnCli(
    ["eval", "cases", "--sessions", "2", "--model", "script:changing.yml", ...judging],
    options(),
  );
  const [, id] = await killed.waitFor(/Evaluation (\d+): 4 runs.*1 of 4 runs/s);
  expect(await killed.kill("SIGINT")).toMatchObject({ code: 130, stderr: expect.stringContaining("is paused") });
  writeFileSync(model, readFileSync(join(server.dir, "model.yml")));

  const { code, stdout } = await evaluate("--resume", id, "--json");
  const report = JSON.parse(stdout);
  const [past, bug, question, plugin] = report.cases.map(({ runs }) => runs[0]);
  expect([code, past.outcome.models]).toEqual([1, [`script:${model}`]]);
  expect(bug).toMatchObject({
    verdict: "passed",
    outcome: { reads: { recorded: 2, live: 1 } },
    judgement: { score: 4 },
  });
  expect(question.failedChecks).toMatchObject([
    { code: "route", report: expect.stringMatching(/^cases\/triage.test.yml:\d+.*went to fixer, not helper/) },
  ]);
  expect([plugin.verdict, existsSync(join(server.dir, "deployed"))]).toEqual(["passed", false]);
  const { rows } = await server.client.usage.report({ by: "user" });
  expect(rows.find(({ name }) => name === "@local").modelCalls).toBe(report.spend.modelCalls);
  expect(await server.client.sessions.list()).toHaveLength(2);
  await expect(server.client.sessions.fork(bug.sessionId, { at: 1 })).rejects.toThrow("played a flow test");
});

test.each([
  [["--sessions", "3-1"], "neither an id nor a range"],
  [["--last", "5"], "--last goes with --of"],
  [["--resume", "1", "--repeat", "2"], "cannot be used with"],
])("%j is a usage error", async (args, message) => {
  expect(await evaluate(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});
