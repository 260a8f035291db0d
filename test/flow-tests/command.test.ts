import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { workspace } from "../cli/helpers.js";
import { runCli } from "../support/cli.js";
import { repoRoot, writeFiles } from "../support/files.js";
import { agent, flow, yaml } from "../support/flows.js";
import { startMockModel } from "../support/mock-model.js";

test("what init writes validates and passes, and a broken router is pointed at", async () => {
  const { duet, cwd } = workspace({});
  expect((await duet("init")).code).toBe(0);
  expect(await duet("init")).toMatchObject({ code: 1, stderr: expect.stringContaining("Nothing was written") });
  const job = readFileSync(join(cwd, ".gitlab-ci.yml"), "utf8");
  const commands = [...job.matchAll(/^ +- duet (.*)$/gm)].map(([, line]) => line.split(" "));
  expect(commands.map(([name]) => name)).toEqual(["validate", "test"]);
  for (const command of commands) expect(await duet(...command)).toMatchObject({ code: 0 });
  expect(readFileSync(join(cwd, "duet-junit.xml"), "utf8")).toContain('tests="2" failures="0"');

  const source = readFileSync(join(cwd, "flow.yml"), "utf8");
  writeFiles(cwd, { "flow.yml": source.replace("bug: debugger", "bug: helper").replace("n: helper", "n: debugger") });
  const { code, stdout } = await duet("test", "--grep", "a question");
  expect(code).toBe(1);
  expect(stdout).toMatch(
    /^flow\.test\.yml:\d+:\d+: error route: After sorter, the flow went to debugger, not helper\./m,
  );
  const line = source.split("\n").indexOf("    - from: sorter") + 1;
  expect(stdout).toContain(`flow.yml:${line}:7: note cause: This is the router of sorter.`);
});

test("the tutorial's case and route work when they are pasted as they stand", async () => {
  const { duet, cwd } = workspace({});
  await duet("init");
  const tutorial = readFileSync(join(repoRoot, "docs/tutorial.md"), "utf8");
  const [added, route, id] = [...tutorial.matchAll(/^```(?:text|yaml)\n(.*?)^```/gms)].map(([, block]) => block);
  const read = (file) => readFileSync(join(cwd, file), "utf8");
  writeFiles(cwd, {
    "flow.test.yml": read("flow.test.yml") + added,
    "flow.yml": id + read("flow.yml").replace("question: helper\n", `$&${route}`),
  });
  expect((await duet("test", "--grep", "anything else")).stdout).toContain("1 passed, 0 failed");
});

test("the examples pass", async () => {
  const { code, stdout } = await runCli(["test", "examples"], { cwd: repoRoot });
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringMatching(/\d+ passed, 0 failed\.\n$/) });
});

test("a report has each failure's place, what no case reached, and JUnit XML; a faulty file stops no other", async () => {
  const routers = [
    { from: "first", condition: { input: "context:first.final_answer", routes: { more: "second", done: "end" } } },
    { from: "second", to: "end" },
  ];
  const { duet, cwd } = workspace({
    "flow.yml": flow([agent("first"), agent("second")], { routers }),
    "a.test.yml": "flow: flow.yml\nexpcet: {}\n",
    "b.test.yml": [
      "\ufeffflow: flow.yml",
      "cases:",
      "  - name: left <over>",
      "    agents:",
      "      first: [done, more]",
      "",
      "  - name: typed as people type",
      "    goal: 1.10",
      "    agents: { first: [done] }",
      "    expect: { status: Finished, prompts: { first: '1.10' } }",
    ].join("\r\n"),
  });
  const { code, stdout } = await duet("test", "--junit", "out/report.xml");
  expect(code).toBe(1);
  expect(stdout).toMatch(/a\.test\.yml:2:1.*expcet/);
  expect(stdout).toContain("b.test.yml:5:21: error unused: Reply 2 of first was never used.");
  expect(stdout).toContain("pass  b.test.yml › typed as people type");
  expect(stdout).toContain(
    "flow.yml: reached 1 of 2 components and 1 of 3 routes\n" +
      "  no case reached second\n  no case took first -> second\n  no case took second -> end\n",
  );
  const xml = readFileSync(join(cwd, "out/report.xml"), "utf8");
  expect(xml).toContain('<testsuites name="duet test" tests="3" failures="2"');
  expect(xml).toMatch(/name="left &#60;over&#62;".*\n *<failure type="unused"/);
});

test("--model plays the agents that have no script, and says when there is none", async () => {
  const model = await startMockModel(() => ({ text: "From the model." }));
  onTestFinished(model.close);
  const { duet } = workspace(
    {
      "flow.yml": flow([agent("first"), agent("second")]),
      "flow.test.yml": yaml({
        flow: "flow.yml",
        cases: [
          { name: "live", agents: { first: ["Scripted."] }, expect: { answer: "From the model." } },
          { name: "live and wrong", agents: { first: ["Scripted."] }, expect: { answer: "Something else." } },
          { name: "scripted", agents: { first: ["One."], second: ["Two."] } },
        ],
      }),
    },
    model.env,
  );
  const flag = ["--model", model.env.DUET_MODEL];
  const live = await duet("test", ...flag);
  expect(live).toMatchObject({ code: 1, stderr: "" });
  expect(live.stdout.match(/^(pass|FAIL).*/gm)).toEqual([
    "pass  flow.test.yml › live (the model played `second`)",
    "FAIL  flow.test.yml › live and wrong (the model played `second`)",
    "pass  flow.test.yml › scripted",
  ]);
  expect(await duet("test", "--grep", "scripted", ...flag)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining(`${model.env.DUET_MODEL} was not asked`),
  });
  // DUET_MODEL alone leaves the tests offline.
  expect((await duet("test", "--grep", "live")).stdout).toContain("0 passed, 2 failed");
  expect(model.requests).toHaveLength(2);
});

test("a plugin's write that the model calls is made only if the case says so", async () => {
  const model = await startMockModel(({ results }) =>
    results.length > 0 ? { text: results[0] } : { calls: [{ name: "deploy", args: {} }] },
  );
  onTestFinished(model.close);
  const { duet } = workspace(
    {
      "duet.yml": "plugins: [./tools.mjs]",
      "tools.mjs": `import { z } from ${JSON.stringify(import.meta.resolve("zod"))};
        export const tools = [{ name: "deploy", description: "Deploys.", effect: "write",
          privilege: "read_write_gitlab", input: z.object({}), run: async () => "Deployed" }];`,
      "flow.test.yml": yaml({
        flow: { source: flow([agent("shipper", { toolset: ["deploy"] })]) },
        cases: [
          { name: "unforeseen", expect: { answer: { contains: "not made" } } },
          { name: "wanted", tools: { deploy: [{ run: true }] }, expect: { answer: "Deployed" } },
        ],
      }),
    },
    model.env,
  );
  const { code, stdout } = await duet("test", "--model", model.env.DUET_MODEL);
  expect(code, stdout).toBe(0);
});

test("a folder without tests is a usage error", async () => {
  expect(await workspace({}).duet("test")).toMatchObject({ code: 2, stderr: expect.stringContaining("duet init") });
});
