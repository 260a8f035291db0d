import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type FakeGitLab, startFakeGitLab } from "../../src/testing/index.js";
import { runCli } from "../support/cli.js";
import { tempDir } from "../support/files.js";
import { yaml } from "../support/flows.js";
import { startMockModel } from "../support/mock-model.js";
import { needs } from "../support/needs.js";
import { occupyPort } from "../support/processes.js";
import { temporalEnv } from "../support/temporal.js";
import { envFor, SECRET } from "./support.js";

const triggers = [
  { flow: "developer/v1", events: ["mention"], projects: ["acme/app"] },
  { flow: "fix_pipeline/v1", events: ["pipeline"], groups: ["acme/team"] },
];
const cwd = tempDir({ "duet.yml": yaml({ directory: "gitlab", triggers }) });
let gitlab: FakeGitLab;
let env: Record<string, string>;

beforeAll(async () => {
  gitlab = await startFakeGitLab({
    users: { lead: {}, bot: {}, reader: { scopes: ["read_api"] } },
    groups: { acme: { members: { lead: "maintainer", bot: "developer" } } },
    projects: { "acme/app": { members: { bot: "maintainer" } }, "acme/team/lib": {}, "acme/uncovered": {} },
  });
  env = { ...envFor(gitlab), DUET_PUBLIC_URL: "https://duet.example.com/" };
});
afterAll(() => gitlab.close());

test("triggers install covers the triggers' projects, goes on past one that fails, and is safe to repeat", async () => {
  const install = (more = {}) => runCli(["triggers", "install", "acme"], { cwd, env: { ...env, ...more } });
  expect(await install({ DUET_WEBHOOK_SECRET: "an-older-secret" })).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^created +acme\/app\nfailed +acme\/team\/lib: .*Maintainer/),
  });
  expect(await install({ GITLAB_TOKEN: gitlab.token("lead") })).toMatchObject({
    code: 0,
    stdout: "updated  acme/app\ncreated  acme/team/lib\n",
  });
  const hook = {
    url: "https://duet.example.com/webhooks/gitlab",
    token: SECRET,
    note_events: true,
    push_events: false,
  };
  expect(["acme/app", "acme/team/lib", "acme/uncovered"].map((path) => gitlab.project(path).hooks())).toMatchObject([
    [{ ...hook, pipeline_events: false }],
    [{ ...hook, pipeline_events: true }],
    [],
  ]);
  expect(await install({ DUET_WEBHOOK_SECRET: "" })).toMatchObject({
    code: 1,
    stderr: "error: Set DUET_WEBHOOK_SECRET first.\n",
  });
});

test.runIf(needs("bwrap"))("doctor passes a sound installation, with one call to the model", async () => {
  const model = await startMockModel(() => "ready");
  onTestFinished(model.close);
  const { code, stdout } = await runCli(["doctor"], { cwd, env: { ...env, ...model.env } });
  expect(stdout).toMatch(
    /^ok +Temporal +embedded, \/.*temporal\nok +Store .*\nok +Model .*\nok +GitLab .* as bot, .*\nok +Sandbox/,
  );
  expect([code, model.requests.length]).toEqual([0, 1]);
});

test("doctor --tool-call passes a model that answers from a tool, and quotes a fallback that does not", async () => {
  const call = { calls: [{ name: "count_open_issues", args: { project: "acme/app" } }] };
  const model = await startMockModel(({ model, results }) => (model === "weak" ? "Forty-two." : (results[0] ?? call)));
  onTestFinished(model.close);
  const cwd = tempDir({
    "duet.yml": yaml({ model: { name: "openai-compatible:able", fallback: "openai-compatible:weak" } }),
  });
  const { code, stdout } = await runCli(["doctor", "--tool-call"], {
    cwd,
    env: { ...env, DUET_MODEL_BASE_URL: model.url },
  });
  expect(stdout).toMatch(
    /failed +Model +\S+able called a tool, and answered from its result; its fallback \S+weak made no tool call, and said "Forty-two."/,
  );
  expect(code).toBe(1);
});

test.runIf(needs("bwrap"))(
  "doctor warns of an open network beside a Temporal without credentials, and names the limits",
  async () => {
    const cwd = tempDir({ "duet.yml": yaml({ sandbox: { network: true, max_memory_mb: 512 } }) });
    const { stdout } = await runCli(["doctor"], { cwd, env: await temporalEnv() });
    expect(stdout).toMatch(/^warning +Network .*no credentials.*^ok +Limits .*512 MB of memory/ms);
  },
);

test("doctor tries everything, and says what to fix for each failure", async () => {
  const model = await startMockModel(() => ({ status: 401, message: "Bad key" }));
  onTestFinished(model.close);
  const hangsUp = await occupyPort();
  onTestFinished(hangsUp.close);
  const closed = `127.0.0.1:${hangsUp.port}`;
  const broken = {
    ...{ TEMPORAL_ADDRESS: closed, DUET_DATABASE_URL: `postgres://duet:a-long-password@${closed}/duet` },
    ...{ GITLAB_TOKEN: gitlab.token("reader"), DUET_WEBHOOK_SECRET: "", PATH: tempDir() },
  };
  const { code, stdout } = await runCli(["doctor", "--json"], { cwd, env: { ...env, ...model.env, ...broken } });
  const failure = (check: string, detail: string, fix: string) => ({
    check,
    status: "failed",
    detail: expect.stringContaining(detail),
    fix: expect.stringContaining(fix),
  });
  expect(JSON.parse(stdout)).toEqual([
    failure("Temporal", closed, "TEMPORAL_ADDRESS"),
    { ...failure("Store", "", "DUET_DATABASE_URL"), detail: expect.stringMatching(/terminated|ECONNRESET|EPIPE/) },
    failure("Model", "Bad key", "key"),
    failure("GitLab", "read_api", "api scope"),
    failure("Sandbox", "refuses commands", "bubblewrap"),
    failure("Triggers", "webhook", "DUET_WEBHOOK_SECRET"),
  ]);
  expect([code, stdout.includes("a-long-password")]).toEqual([1, false]);
});

test("doctor names each flow, place and assignee of a trigger that does not exist", async () => {
  const mistaken = [
    { flow: "developer", handle: "anything", events: ["mention"], groups: ["acmee"] },
    { flow: 999, handle: "nobody", events: ["assign"], projects: ["acme/app", "acme/ap"] },
  ];
  const cwd = tempDir({ "duet.yml": yaml({ directory: "gitlab", triggers: [...triggers, ...mistaken] }) });
  const { stdout } = await runCli(["doctor", "--json"], { cwd, env });
  expect(JSON.parse(stdout).at(-1).detail.split("; ")).toEqual([
    expect.stringMatching(/^trigger 3: "developer" is neither .*developer\/v1/),
    "trigger 3: GITLAB_TOKEN sees no group acmee",
    expect.stringContaining("trigger 4: the catalog has no flow 999"),
    "trigger 4: GITLAB_TOKEN sees no project acme/ap",
    "trigger 4: GitLab has no user nobody to assign",
  ]);
});
