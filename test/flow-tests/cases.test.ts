import { afterAll, beforeAll, expect, test } from "vitest";
import { type CaseInput, type FlowTests, formatFault, startFlowTests } from "../../src/testing/index.js";
import { agent, flow, human } from "../support/flows.js";

let tests: FlowTests;
beforeAll(async () => {
  tests = await startFlowTests();
});
afterAll(() => tests.close());

const toolset = ["edit_file", "run_command", "create_issue_note"];
const WORKS: CaseInput = {
  flow: { source: flow([agent("fixer", { toolset }), human("check", "fixer")], { coding_environment: "full" }) },
  goal: "Fix the sum",
  files: { "sum.js": "a - b\n" },
  gitlab: { projects: { "acme/app": { id: 7, issues: [{ iid: 1, title: "Wrong sum" }] } } },
  agents: {
    fixer: [
      { call: { edit_file: { file_path: "sum.js", old_str: "-", new_str: "+" } } },
      { call: { run_command: { command: "npm test" } } },
      { call: { create_issue_note: { project_id: 7, issue_iid: 1, body: "Tests: {{ result }}" } } },
      "Fixed.",
    ],
  },
  tools: { run_command: ["3 passed"] },
  answers: ["approve"],
};

test("a case sees the route, the calls, the prompt, the files and GitLab", async () => {
  const observed = await tests.check({
    ...WORKS,
    expect: {
      answer: "Fixed.",
      route: ["fixer", "check", "end"],
      calls: ["edit_file", { tool: "run_command", args: { command: { matches: "^npm" } } }, "create_issue_note"],
      prompts: { fixer: "Fix the sum" },
      files: { "sum.js": "a + b", "other.js": null },
      gitlab: { notes: ["Tests: 3 passed"] },
    },
  });
  expect(observed.calls.map(({ outcome }) => outcome)).toEqual(["ok", "ok", "ok"]);
});

test("a refused call may be expected, and an excluded name has to be whole", async () => {
  const calls = { contains: { tool: "get_issue", outcome: "unknown_tool" }, excludes: "create_issue" };
  const fixer = [{ call: { get_issue: {} } }, ...WORKS.agents.fixer];
  expect((await tests.run({ ...WORKS, agents: { fixer }, expect: { calls } })).faults).toEqual([]);
});

test.concurrent.each<[string, CaseInput, RegExp]>([
  ["status", { expect: { status: "failed" } }, /The status is finished, not failed/],
  ["answer", { expect: { answer: "Done." } }, /- Done\.\n {2}\+ Fixed\./],
  ["route", { expect: { route: ["fixer", "end"] } }, /After fixer, the flow went to check, not end/],
  ["calls", { expect: { calls: { contains: { args: { command: "make" } } } } }, /`calls` lacks .*make/],
  ["prompts", { expect: { prompts: { fixer: "the product" } } }, /lacks "the product".*You are fixer/s],
  ["files", { expect: { files: { "sum.js": "a * b" } } }, /- a \* b\n {2}\+ a \+ b/],
  ["gitlab", { expect: { gitlab: { notes: [] } } }, /has more entries than expected/],
  ["unused", { tools: { run_command: ["one", "two"] } }, /run_command's result 2 was never used/],
  ["unused", { answers: ["approve", "reject"] }, /Answer 2 was never used/],
  ["unscripted", { tools: { run_command: [{ args: { command: "make" }, result: "" }] } }, /no unused result fits/],
  ["unscripted", { agents: {} }, /no reply 1 for fixer/],
  ["unanswered", { answers: [] }, /No answer is left for this request of check: Go on\?.*check is defined here/s],
  ["unused", { agents: { fixer: [{ say: "Fixed.", repeat: 2 }] } }, /Reply 1 of fixer was not used up/],
  ["refused_call", { agents: { fixer: [{ call: { get_issue: {} } }, "Fixed."] } }, /get_issue did not run.*not found/],
  ["refused_call", { agents: { fixer: [{ call: { edit_file: {} } }, "Fixed."] } }, /outcome: invalid_arguments/],
  ["gitlab", { expect: { gitlab: { notes: { excludes: "passed" } } } }, /contains "passed"/],
  ["calls", { expect: { calls: { excludes: { name: "edit_file" } } } }, /no entry with the key "name"/],
  ["calls", { expect: { calls: { excludes: "edit_fiel" } } }, /no tool "edit_fiel"/],
  ["route", { expect: { route: { excludes: "chek" } } }, /no component "chek"/],
])("a wrong case fails on its %s (%#)", async (code, change, report) => {
  const { faults } = await tests.run({ ...WORKS, ...change });
  expect(faults[0].code).toBe(code);
  expect(formatFault(faults[0])).toMatch(report);
});

test("check rejects with the report, and a malformed case is refused by name", async () => {
  await expect(tests.check({ ...WORKS, expect: { answer: "No" } })).rejects.toThrow("`answer` differs");
  await expect(tests.check({ ...WORKS, files: { "../up": "" } })).rejects.toThrow(/files.*relative path/);
});
