import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Account } from "../../src/client.js";
import { ModelError } from "../../src/core/model.js";
import { type FakeGitLab, startFakeGitLab } from "../../src/testing/fake-gitlab/index.js";
import { startDuet, type TestDuet } from "../support/duet.js";
import { tempDir } from "../support/files.js";
import {
  agent,
  agentItem,
  definition,
  delegate,
  flow,
  flowItem,
  human,
  reference,
  startFlow,
  yaml,
} from "../support/flows.js";
import { needs } from "../support/needs.js";
import { temporalClient } from "../support/temporal.js";
import { evaluate, goalOf, issueOf, lastText, modelOf, reportAtEnd, triage, triager } from "./support.js";

let gitlab: FakeGitLab;
let duet: TestDuet;
let dev: Account;
/** Session n triaged issue n. The odd issues are bugs. */
const RECORDED = Array.from({ length: 20 }, (_, index) => index + 1);
const app = { project_id: 11 };

beforeAll(async () => {
  gitlab = await startFakeGitLab({
    users: { bot: { bot: true } },
    projects: {
      "acme/app": {
        id: 11,
        members: { bot: "maintainer" },
        files: { "a.txt": "one\n", "b.txt": "then\n" },
        issues: RECORDED.map((iid) => ({ iid, title: iid % 2 ? "Crash" : "How?" })),
      },
      "acme/secret": { id: 12, members: { bot: "maintainer" }, issues: [{ title: "The merger" }] },
    },
  });
  const settings = {
    catalog: "catalog",
    users: { dev: {}, peer: {}, stranger: {}, frugal: {} },
    groups: { acme: {} },
    projects: {
      "acme/app": {
        id: 11,
        members: { dev: "developer", peer: "developer", frugal: "developer" },
        session_readers: "developer",
      },
      "acme/secret": { id: 12, members: { dev: "developer" } },
    },
    quotas: [{ per: "user", period: "month", tokens: 200, only: ["frugal"] }],
    service_accounts: { 1: "dev", 3: "dev" },
  };
  const supervised = definition([agent("boss", { subagents: [reference(41)] })], { include: [reference(41)] });
  const reader = agent("reader", { toolset: ["get_issue"] });
  const files = {
    "duet.yml": yaml(settings),
    "catalog/1.yml": flowItem(1, triage()),
    "catalog/2.yml": flowItem(2, supervised),
    "catalog/3.yml": flowItem(3, definition([agent("first"), human("check", "first"), reader])),
    "catalog/41.yml": agentItem(41, "Reviewer"),
    "catalog/41-new.yml": agentItem(41, "Reviewer", { version: "1.1.0", system_prompt: "Be strict." }),
  };
  duet = await startDuet({ files, env: { GITLAB_URL: gitlab.url, GITLAB_TOKEN: gitlab.token("bot") } });
  dev = await duet.client.as("dev");
  duet.play(modelOf(triager));
  for (const iid of RECORDED) await dev.sessions.start({ project: "acme/app", run: { flow: 1 }, goal: `Issue ${iid}` });
  await Promise.all(RECORDED.map((id) => dev.sessions.wait(id)));
  // GitLab moves on, so a run that read it live would take issue 1 for a question.
  await gitlab.act("bot", "PUT /projects/11/issues/1", { title: "Renamed" });
});

afterAll(async () => {
  await duet.stop();
  await gitlab.close();
});

/** Runs a flow's text in acme/app as the operator, until it ends or asks. */
async function runInApp(source: string, script: Parameters<TestDuet["play"]>[0], beside: string[] = []) {
  const { catalog, sessions } = duet.client;
  duet.play(script);
  const others = beside.map((text) => ({ file: "other.yml", source: text }));
  const { item, ...staged } = await catalog.stage({ file: "flow.yml", source, others, fallbackProject: "acme/app" });
  return sessions.wait((await sessions.start({ ...staged, run: { item }, goal: "Go" })).id);
}

const resultsOf = async (id: number) =>
  (await duet.transcript(id)).calls.map(({ result }) => `${result.details?.replay}: ${result.text}`);

test("on 20 sessions, an unchanged flow shows no difference, and GitLab is not asked", async () => {
  const requests = gitlab.requests.length;
  const report = await evaluate(dev, { of: "1", concurrency: 8 });

  expect(report).toMatchObject({ passed: true, verdicts: { same: 20 }, progress: { done: 20, total: 20 } });
  expect(report.cases.map(({ original }) => original.sessionId)).toEqual(RECORDED);
  expect(report.cases[0].runs[0].outcome).toMatchObject({
    status: "finished",
    route: ["sorter", "fixer", "end"],
    writes: [{ tool: "create_issue_note", args: expect.stringContaining("From the fixer") }],
    answer: "The fixer is done.",
    reads: { recorded: 1, live: 0 },
  });
  const figures = { tokens: { mean: 8000 }, cost: { mean: expect.closeTo(0.8) } };
  expect(report.totals).toMatchObject({ cases: 20, before: figures, after: figures });
  expect(gitlab.requests.slice(requests)).toEqual([]);
  expect((await dev.sessions.list({ limit: 100 })).map(({ id }) => id).reverse()).toEqual(RECORDED);
  expect((await dev.usage.report({})).total).toMatchObject({ modelCalls: 160, cost: expect.closeTo(1.6) });
});

test("a model that misroutes 3 of the 20 shows exactly those, and no more than 5 run at once", async () => {
  const running = new Set<number>();
  let most = 0;
  duet.play(
    modelOf((request) => {
      most = Math.max(most, running.add(issueOf(request)).size);
      if (request.caller.agent !== "sorter" && request.caller.replies) running.delete(issueOf(request));
      return triager(request, [3, 9, 17]);
    }),
  );
  const report = await evaluate(dev, { of: "flow 1", last: 20, concurrency: 5 });

  const different = report.cases.filter(({ verdict }) => verdict !== "same");
  expect(different.map(({ original, differences }) => [original.sessionId, differences])).toEqual(
    [3, 9, 17].map((id) => [id, ["route", "arguments", "answer"]]),
  );
  expect([report.passed, report.verdicts]).toEqual([false, { same: 17, different: 3 }]);
  expect([most > 1, most <= 5]).toEqual([true, true]);
  expect(
    gitlab
      .project("acme/app")
      .notes()
      .filter(({ body }) => body.startsWith("From the")),
  ).toHaveLength(20);
});

test("repeats give a spread, and a judge scores both sides without knowing which is which", async () => {
  let asked = 0;
  duet.play(
    modelOf((request) => {
      const { agent, replies } = request.caller;
      if (agent === "judge") return { grade: { reason: "Because.", score: goalOf(request).includes("fixer") ? 5 : 2 } };
      // The second repeat answers at once, and wrongly.
      return agent === "sorter" && replies === 0 && ++asked === 2 ? "question" : triager(request);
    }),
  );
  const judge = { rubric: "A crash is a bug.", minScore: 3 };
  const ignore = ["route", "arguments", "answer"] as const;
  const report = await evaluate(dev, { sessions: [3], repeat: 2, concurrency: 1, judge, ignore });

  expect(report.cases[0]).toMatchObject({
    verdict: "failed",
    differences: [],
    runs: [{ verdict: "same", judgement: { score: 5, model: "script", reason: "Because." } }, { verdict: "failed" }],
    before: { score: { mean: 5 } },
    after: { tokens: { mean: 350, min: 300, max: 400 }, score: { mean: 3.5, min: 2, max: 5 } },
  });
  expect([report.judge.spend.modelCalls, report.spend.modelCalls]).toEqual([3, 10]);
  const [run, original] = duet.requests.filter(({ caller }) => caller.agent === "judge").map(goalOf);
  expect(run).toBe(original);
  expect(run).toMatch(/^<rubric>\nA crash is a bug.\n<\/rubric>.*Issue 3.*From the fixer/s);
});

test.each([
  [{ tokens: 600 }, 0.01, 6, "budget of 600 tokens"],
  [{ cost: 0.055 }, 0.01, 6, "budget of $0.0"],
  [{ cost: 1 }, null, 1, "no known price"],
])("the budget %o ends the model calls, and what is left is not compared", async (budget, price, calls, why) => {
  duet.play(modelOf(triager, price));
  const { cases, passed } = await evaluate(dev, { sessions: [1, 2, 3], concurrency: 1, budget });
  expect([passed, duet.requests.length]).toEqual([false, calls]);
  expect(cases.map(({ verdict }) => verdict)).toEqual([price ? "same" : "error", "error", "error"]);
  expect(cases[2].runs[0].error).toEqual({ code: "evaluation_budget_spent", message: expect.stringContaining(why) });
});

test("a model that is not to be had leaves the case not compared", async () => {
  duet.play(modelOf(() => Promise.reject(new ModelError("model_not_found", "There is no such model."))));
  const { cases, totals } = await evaluate(dev, { sessions: [1] });
  expect([cases[0].verdict, cases[0].runs[0].error.code, totals.cases]).toEqual(["error", "model_not_found", 0]);
});

test("the caller's quota pays, and not that of the original's user", async () => {
  duet.play(modelOf(triager));
  const frugal = await duet.client.as("frugal");
  const { cases, spend } = await evaluate(frugal, { sessions: [1] });
  expect([cases[0].runs[0].error.code, spend.modelCalls]).toEqual(["quota_exceeded", 2]);
  await expect(frugal.evaluations.start({ sessions: [1] })).rejects.toMatchObject({ code: "quota_exceeded" });
});

test("a read that the original did not make is live, marked, and has the caller's rights", async () => {
  const reads = [
    { ...app, issue_iid: 1 },
    { ...app, issue_iid: 2 },
    { project_id: 12, issue_iid: 1 },
  ];
  duet.play(
    modelOf(({ caller: { agent, replies } }) =>
      agent === "sorter" && replies < 3 ? { get_issue: reads[replies] } : "bug",
    ),
  );
  const peer = await duet.client.as("peer");
  const seenBy = async (account: Account) => (await evaluate(account, { sessions: [1] })).cases[0].runs[0];
  const [own, other] = [await seenBy(dev), await seenBy(peer)];

  const shared = [expect.stringMatching(/^recorded: .*Crash/), expect.stringMatching(/^live: .*How\?/)];
  expect(await resultsOf(own.sessionId)).toEqual([...shared, expect.stringMatching(/^live: .*The merger/)]);
  expect(await resultsOf(other.sessionId)).toEqual([...shared, expect.stringMatching(/^live: peer needs the/)]);
  expect(other).toMatchObject({ differences: ["writes", "answer"], outcome: { reads: { recorded: 1, live: 2 } } });
  await expect(dev.sessions.get(other.sessionId)).rejects.toMatchObject({ code: "session_not_found" });

  // A session that has read the secret project is closed to the peer, and so to the peer's evaluations.
  const { id } = await dev.sessions.start({ project: "acme/app", run: { flow: 1 }, goal: "Issue 1" });
  await dev.sessions.wait(id);
  await expect(peer.evaluations.start({ sessions: [id] })).rejects.toMatchObject({ code: "session_not_found" });
  expect((await evaluate(peer, { of: "1", last: 1 })).cases[0].original.sessionId).toBe(20);
  const stranger = await duet.client.as("stranger");
  await expect(stranger.evaluations.start({ of: "1" })).rejects.toThrow("no past session");
});

test("a run that is retried gets nothing of an original that has since been closed to its user", async () => {
  duet.play({ first: ["Ready."], reader: [{ call: { get_issue: { project_id: 12, issue_iid: 1 } } }, "Read."] });
  const { id } = await dev.sessions.start({ project: "acme/app", run: { flow: 3 }, goal: "Go" });
  await dev.sessions.wait(id);
  const peer = await duet.client.as("peer");
  const [run] = (await evaluate(peer, { sessions: [id] })).cases[0].runs;
  await dev.sessions.approval(id, { approved: true });
  await dev.sessions.wait(id, { until: "end" });
  expect(await resultsOf(id)).toEqual([expect.stringContaining("The merger")]);

  await peer.sessions.retry(run.sessionId);
  expect((await peer.sessions.wait(run.sessionId, { until: "end" })).error?.code).toBe("access_revoked");
  expect(await resultsOf(run.sessionId)).toEqual([]);
});

test("answers are replayed where the question is the same, and nobody is asked anything else", async () => {
  const { sessions } = duet.client;
  const writer = agent("writer", { toolset: ["create_issue_note"], require_tool_approval: true });
  const routes = { approve: "end", default_route: "writer" };
  const routers = [
    { from: "writer", to: "check" },
    { from: "check", condition: { input: "context:check.approval", routes } },
  ];
  const source = (question: string) =>
    flow([writer, human("check", "writer", { message_template: question })], { routers });
  const writing = (body: string) =>
    modelOf((request) =>
      request.caller.replies
        ? `After: ${lastText(request).slice(-7)}`
        : { create_issue_note: { ...app, issue_iid: 2, body } },
    );
  const { id } = await runInApp(source("Go on?"), writing("Hi"));
  for (const answer of [{ approved: true }, { approved: false, message: "Shorter" }, { approved: true }]) {
    await sessions.approval(id, answer);
    await sessions.wait(id);
  }
  const audited = await duet.client.catalog.audit({ limit: 1 });
  const run = async (options = {}) => (await evaluate(duet.client, { sessions: [id], ...options })).cases[0].runs[0];

  expect(await run()).toMatchObject({ verdict: "same", outcome: { answer: "After: Shorter" } });
  expect(await duet.client.catalog.audit({ limit: 1 })).toEqual(audited);
  expect((await run({ flow: { file: "flow.yml", source: source("Ship it?") } })).outcome).toMatchObject({
    status: "waiting",
    error: { message: "Nobody was asked this in the original: Ship it?" },
  });
  duet.play(writing("Hello"));
  expect((await run()).outcome).toMatchObject({ status: "waiting", writes: [] });
  expect(await run({ approveNew: true })).toMatchObject({ differences: ["arguments"] });
});

test("a chat gets its person's messages whatever it says, and ends waiting like the original", async () => {
  const chatting = (word: string) => modelOf((request) => `${word} ${lastText(request)}`);
  duet.play(chatting("Heard"));
  const { id } = await dev.sessions.start({ project: "acme/app", run: { agent: 41 }, goal: "one" });
  await dev.sessions.wait(id);
  await dev.sessions.input(id, { text: "two" });
  await dev.sessions.wait(id);
  duet.play(chatting("Got"));
  const [run] = (await evaluate(dev, { sessions: [id], agents: [{ itemId: 41, version: "1.0.0" }] })).cases[0].runs;
  expect(run).toMatchObject({ differences: ["answer"], outcome: { status: "waiting", answer: "Got two" } });
  expect(duet.requests[0].messages[0].text).toContain("You are Reviewer.");
});

test("an agent runs in another version or from a file, and a flow from a file finds what it includes", async () => {
  duet.play(
    modelOf((request) => {
      if (request.caller.agent === "Reviewer") return request.messages[0].text;
      return request.caller.replies ? lastText(request) : delegate("ai-catalog/agents/Reviewer (41)");
    }),
  );
  const { id } = await dev.sessions.start({ project: "acme/app", run: { flow: 2 }, goal: "Review" });
  await dev.sessions.wait(id);
  const outcome = async (options: object) =>
    (await evaluate(dev, { sessions: [id], ...options })).cases[0].runs[0].outcome;

  expect(await outcome({ agents: [{ itemId: 41, version: "1.1.0" }] })).toMatchObject({
    route: ["boss", "subagent Reviewer", "end"],
    answer: expect.stringContaining("Be strict."),
  });
  const edited = { file: "a.yml", source: agentItem(41, "Reviewer", { system_prompt: "Be kind." }) };
  expect((await outcome({ agents: [edited] })).answer).toContain("Be kind.");
  const pin = reference(41, "1.1.0");
  const source = flowItem(2, definition([agent("chief", { subagents: [pin] })], { include: [pin] }));
  expect((await outcome({ flow: { file: "flow.yml", source } })).answer).toContain("Be strict.");
});

test("a child replays the original's child that had the same task", async () => {
  const boss = flow([agent("boss", { toolset: ["start_flow"] })]);
  const starting = (issues: number[]) =>
    modelOf((request) => {
      if (request.caller.agent !== "boss") return triager(request);
      const iid = issues[request.caller.replies];
      return iid ? startFlow(1, `Issue ${iid}`, true) : "Done.";
    });
  const { id } = await runInApp(boss, starting([4, 5]), [flowItem(1, triage())]);
  const requests = gitlab.requests.length;
  duet.play(starting([5, 4]));
  const [run] = (await evaluate(duet.client, { sessions: [id], flow: { file: "flow.yml", source: boss } })).cases[0]
    .runs;
  expect(run).toMatchObject({ differences: ["route"], outcome: { reads: { recorded: 2, live: 0 } } });
  expect(run.outcome.route.join(" ")).toBe("boss end child Flow 1 sorter fixer end child Flow 1 sorter helper end");
  expect(gitlab.requests.slice(requests)).toEqual([]);
});

test("a session that has edited a person's directory is the same again, although its edit no longer applies", async () => {
  const directory = tempDir({ "a.txt": "one\n" });
  const source = flow([agent("coder", { toolset: ["read_file", "edit_file"] })], { coding_environment: "full" });
  const calls = [
    { read_file: { file_path: "a.txt" } },
    { edit_file: { file_path: "a.txt", old_str: "one", new_str: "two" } },
  ];
  const script = { coder: [...calls.map((call) => ({ call })), "{{ result }}"] };
  const { id } = await duet.run(source, script, { directory, approveAll: true });

  await expect(duet.client.evaluations.start({ sessions: [id] })).rejects.toThrow("worked in a directory");
  const [run] = (await evaluate(duet.client, { sessions: [id], taskQueue: "duet" })).cases[0].runs;
  expect([run.verdict, (await resultsOf(run.sessionId))[0]]).toEqual(["same", expect.stringMatching(/^recorded: one/)]);
});

describe.runIf(needs("bwrap"))("with a checkout", () => {
  test("files are at the original's commit, and a read after another edit is live", async () => {
    const source = flow([agent("coder", { toolset: ["read_file", "edit_file"] })], { coding_environment: "full" });
    const read = (file_path: string) => ({ call: { read_file: { file_path } } });
    const edit = (new_str: string) => ({ call: { edit_file: { file_path: "a.txt", old_str: "one", new_str } } });
    const { id } = await runInApp(source, { coder: [read("a.txt"), edit("two"), read("a.txt"), "Done."] });
    const actions = [{ action: "update", file_path: "b.txt", content: "now\n" }];
    await gitlab.act("bot", "POST /projects/11/repository/commits", { branch: "main", commit_message: "On", actions });

    duet.play({ coder: [read("a.txt"), edit("three"), read("a.txt"), read("b.txt"), "Done."] });
    const [run] = (await evaluate(duet.client, { sessions: [id] })).cases[0].runs;
    expect(await resultsOf(run.sessionId)).toEqual(
      [/^recorded: one/, /^undefined/, /^live: three/, /^live: then/].map((text) => expect.stringMatching(text)),
    );
    expect(run.differences).toEqual(["arguments"]);
  });
});

test.each([
  [{}, "Name the sessions"],
  [{ sessions: [1], repeat: 501 }, "from 1 to 500"],
  [{ of: "1", repeat: 26 }, "520 runs"],
  [{ sessions: [21] }, "itself a run of evaluation 1"],
  [{ sessions: [1], version: "9.0.0" }, "has no version 9.0.0"],
  [{ sessions: [1], agents: [{ itemId: 41, version: "1.1.0" }] }, "No case uses agent 41"],
  [{ sessions: [1], agents: [{ itemId: 2, version: "1.0.0" }] }, "is a flow, not an agent"],
  [{ sessions: [1], judge: { rubric: " \n" } }, "The rubric must have"],
])("%j is refused", (options, message) => expect(dev.evaluations.start(options)).rejects.toThrow(message));

test("only the operator chooses a model", async () => {
  const { evaluations } = await duet.client.as("dev", "rest");
  await expect(evaluations.start({ sessions: [1], model: "script:x" })).rejects.toMatchObject({ code: "forbidden" });
});

/** Plays the triage, but never answers about this issue. Resolves when the model has got there. */
function hangingAt(iid: number): Promise<void> {
  return new Promise((reached) =>
    duet.play(
      modelOf((request) => {
        if (issueOf(request) !== iid || request.caller.agent === "sorter") return triager(request);
        reached();
        return new Promise((_, reject) =>
          request.signal.addEventListener("abort", () => reject(request.signal.reason)),
        );
      }),
    ),
  );
}

test.each(["Duet", "Temporal"])("a stop in %s keeps the results so far, and starts nothing more", async (where) => {
  const hanging = hangingAt(2);
  const { id } = await dev.evaluations.start({ sessions: [1, 2, 3], concurrency: 1 });
  await hanging;
  const [{ workflowId }] = await dev.sessions.list({ withEvaluations: true, limit: 1 });
  const workflow = temporalClient(duet.env).workflow.getHandle(workflowId.split("/")[0]);
  await (where === "Duet" ? dev.evaluations.stop(id) : workflow.cancel());

  await expect.poll(() => duet.requests.at(-1).signal.aborted).toBe(true);
  await expect.poll(async () => (await workflow.describe()).status.name).not.toBe("RUNNING");
  expect(await dev.evaluations.report(id)).toMatchObject({
    status: "stopped",
    passed: false,
    verdicts: { same: 1, pending: 2 },
  });
});

test("it survives a restart, and repeats no model call but the one that was cut off", async () => {
  const hanging = hangingAt(2);
  const { id } = await dev.evaluations.start({ sessions: [1, 2, 3], concurrency: 1 });
  await hanging;
  await duet.stop({ now: true });
  const asked: number[] = [];
  const model = modelOf((request) => asked.push(issueOf(request)) && triager(request));
  duet = await startDuet({ dir: duet.dir, env: duet.env, model });
  expect(await reportAtEnd(duet.client, id)).toMatchObject({ passed: true, verdicts: { same: 3 } });
  expect(asked).toEqual([2, 2, 3, 3, 3, 3]);

  await duet.client.sessions.prune({ olderThanMs: 0 });
  expect(await duet.client.evaluations.list()).toEqual([]);
});
