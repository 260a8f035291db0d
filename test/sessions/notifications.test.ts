import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { notificationProblems } from "../../src/notifications/targets.js";
import { type FakeGitLab, startFakeGitLab } from "../../src/testing/index.js";
import { type Setup, startDuet, type TestDuet } from "../support/duet.js";
import { agent, definition, flowItem, human } from "../support/flows.js";
import { temporalCli } from "../support/temporal.js";
import { needsTimeSkipping, startTimeSkipping } from "../support/time-skipping.js";

const KEY = Buffer.from("a key of exactly thirty-two byte");
const HOUR = 3_600_000;

// This is written as people type it, because YAML 1.1 reads the unquoted key `on` as `true`.
const SETTINGS = `
directory: gitlab
catalog: catalog
tool_rules: { create_issue_note: ask }
notifications:
  - { url_env: CALLBACK, groups: [Acme] }
  - { url_env: CALLBACK, projects: [acme/app] }
  - { url_env: CHAT, on: [waiting, Failed], format: slack, projects: [acme/app] }
  - { url_env: LINKS, on: [finished], content: false, secret_env: UNSET, groups: [acme] }
  - { url_env: ELSEWHERE, groups: [acme/other, acm] }
`;

const received = [];
let answer = (_path: string) => 200;
const receiver = createServer(async (request, response) => {
  const raw = await text(request);
  received.push({ path: request.url, headers: request.headers, raw, body: JSON.parse(raw) });
  response.writeHead(answer(request.url), { location: "/elsewhere" }).end();
});
let gitlab: FakeGitLab;
let duet: TestDuet;

function start(env: Setup["env"] = {}) {
  const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
  return startDuet({
    files: {
      "duet.yml": SETTINGS,
      "catalog/1.yml": flowItem(1, definition([agent("writer", { toolset: ["get_issue", "create_issue_note"] })])),
      "catalog/2.yml": flowItem(
        2,
        definition([
          agent("writer"),
          human("ask", "writer", { message_template: "{{ goal }}", inputs: ["context:goal"] }),
        ]),
      ),
    },
    env: {
      ...Object.fromEntries(
        ["CALLBACK", "CHAT", "LINKS", "ELSEWHERE"].map((name) => [name, `${url}/${name.toLowerCase()}`]),
      ),
      ...{ GITLAB_URL: gitlab.url, GITLAB_TOKEN: gitlab.token("bot"), DUET_PUBLIC_URL: "https://duet.example.com" },
      DUET_NOTIFICATION_SECRET: `whsec_${KEY.toString("base64")}`,
      ...env,
    },
  });
}

/** Runs a flow as dev until it ends or asks, after forgetting the earlier notifications. */
async function run(flow: number, script: unknown[], options = {}, on = duet) {
  received.length = 0;
  on.play({ writer: script });
  const { sessions } = await on.client.as("dev");
  const { id } = await sessions.start({ run: { flow }, project: "acme/app", goal: "A private goal", ...options });
  return sessions.wait(id);
}

const at = (path: string) => received.filter((request) => request.path === path);

/** Waits until notifications have come to exactly these paths, and gives them in that order. */
async function arrivals(...paths: string[]) {
  await expect.poll(() => received.map(({ path }) => path).sort()).toEqual(paths.toSorted());
  return paths.map((path) => at(path)[0]);
}

beforeAll(async () => {
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  gitlab = await startFakeGitLab({
    users: { dev: {}, bot: { bot: true } },
    groups: { acme: { members: { dev: "developer", bot: "maintainer" } } },
    projects: {
      "acme/app": { id: 11, issues: [{ title: "Open" }, { title: "Embargoed", confidential: true }] },
      "acme/vault": { issues: [{ title: "Payroll" }] },
    },
  });
  duet = await start();
});
afterAll(async () => {
  await duet.stop();
  await gitlab.close();
  receiver.close();
});

test("a finished session is posted once to each address that covers it, signed and in GitLab's shape", async () => {
  const { id } = await run(1, [{ call: { get_issue: { project_id: 11, issue_iid: 1 } } }, "Ready."]);
  const [{ body, headers, raw }, links] = await arrivals("/callback", "/links");
  expect(body).toEqual({
    object_kind: "duo_workflow",
    version: "1",
    event: "flow.completed",
    event_id: expect.stringMatching(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/),
    project: { id: 11, path_with_namespace: "acme/app", web_url: `${gitlab.url}/acme/app` },
    user: { username: "dev" },
    workflow: { id, status: "finished", web_url: `https://duet.example.com/sessions/${id}` },
    result: { message: "Ready." },
  });
  const signature = createHmac("sha256", KEY).update(`${body.event_id}.${headers["webhook-timestamp"]}.${raw}`);
  expect(headers).toMatchObject({
    "x-gitlab-event": "Duo Flow Callback",
    "webhook-id": body.event_id,
    "webhook-signature": `v1,${signature.digest("base64")}`,
  });
  expect(links.body).toMatchObject({ result: { message: null }, withheld: true });
  expect(links.headers).not.toHaveProperty("webhook-signature");

  const history = await temporalCli(
    duet.env,
    "workflow",
    "show",
    "-w",
    `duo-notification-${body.event_id}`,
    "--detailed",
  );
  expect(history.stdout).toContain("CALLBACK");
  expect(history.stdout).not.toMatch(/Ready\.|\/callback/);
});

test("a question stays text in a chat", async () => {
  const goal = `<!channel> @here <https://example.com|click> & \`\`\` *bold* ${duet.env.CHAT}`;
  const { id } = await run(2, ["Draft."], { goal });
  const [callback, chat] = await arrivals("/callback", "/chat");
  expect(callback.body).toMatchObject({
    event: "flow.waiting",
    workflow: { status: "input_required" },
    requests: [{ kind: "approval", text: expect.stringContaining("<!channel>") }],
  });
  const [headline, opening, quoted, closing] = chat.body.text.split("\n");
  expect(headline).toBe(
    `<https://duet.example.com/sessions/${id}|Session ${id}> of \`Flow 2\` for \`dev\` in \`acme/app\` needs approval.`,
  );
  expect([opening, closing, chat.body.unfurl_links]).toEqual(["```", "```", false]);
  expect(quoted).toContain("&lt;!channel&gt;");
  expect(quoted).not.toMatch(/[<>]|@here|``|\/chat/);
});

test("a tool call is named without its arguments, and a failure by its code", async () => {
  const note = { create_issue_note: { project_id: 11, issue_iid: 1, body: "Unreviewed words" } };
  const { id } = await run(1, [{ call: note }]);
  const [callback, chat] = await arrivals("/callback", "/chat");
  expect(chat.body.text).toMatch(/needs approval to run `create_issue_note`\.$/);
  expect(callback.raw).not.toMatch(/Unreviewed|private goal/);

  received.length = 0;
  await duet.client.sessions.approval(id, { approved: true });
  const [failed, failedChat] = await arrivals("/callback", "/chat");
  expect([failed.body.event, failed.body.error]).toEqual([
    "flow.failed",
    { reason: "flow_failed", code: "script_exhausted" },
  ]);
  expect(failedChat.body.text).toMatch(/has failed with `script_exhausted`\.$/);
});

test.each([
  ["a confidential issue", { project_id: 11, issue_iid: 2 }],
  ["another project", { project_id: "acme/vault", issue_iid: 1 }],
])("the answer is withheld after the session has read %s", async (_, get_issue) => {
  expect(await run(1, [{ call: { get_issue } }, "It is secret."])).toMatchObject({ answer: "It is secret." });
  const [{ body }] = await arrivals("/callback", "/links");
  expect(body).toMatchObject({ result: { message: null }, withheld: true });
});

test("the answer is withheld after an issue has shown an item of another project to the user's own token", async () => {
  const issue = await gitlab.act<object>("dev", "GET /projects/11/issues/1");
  gitlab.fail(/issues\/1$/, 200, { body: { ...issue, moved_to: { web_url: `${gitlab.url}/acme/vault/-/issues/1` } } });
  received.length = 0;
  duet.play({ writer: [{ call: { get_issue: { project_id: 11, issue_iid: 1 } } }, "It is secret."] });
  const { sessions } = await duet.client.signIn(gitlab.token("dev"), "rest");
  await sessions.start({ run: { flow: 1 }, project: "acme/app", goal: "Read it" });
  const [{ body }] = await arrivals("/callback", "/links");
  expect(body).toMatchObject({ result: { message: null }, withheld: true });
});

test("a person's own chat is not announced", async () => {
  await run(1, ["Between us."], { environment: "ide" });
  expect(received).toEqual([]);
  await run(1, ["For the team."]);
  expect((await arrivals("/callback", "/links"))[0].body.result.message).toBe("For the team.");
});

test("variables that are missing or wrong are named", () => {
  const { config } = duet.client;
  expect(notificationProblems({ ...config, env: { ...config.env, CHAT: "hooks.example.com/x" } })).toEqual([
    expect.stringMatching(/^CHAT must hold an https/),
    "UNSET is not set, so notifications to LINKS are not signed",
  ]);
});

test.runIf(await needsTimeSkipping())(
  "a delivery is tried ten times over hours, unless its question is answered",
  async () => {
    const clock = await startTimeSkipping();
    onTestFinished(() => clock.teardown());
    const skipping = await start({ TEMPORAL_ADDRESS: clock.address });
    onTestFinished(() => skipping.stop());
    const workflowOf = (path: string) =>
      clock.client.workflow.getHandle(`duo-notification-${at(path)[0].headers["webhook-id"]}`);

    answer = (path) => (path === "/links" ? 307 : at(path).length < 4 ? 503 : 200);
    const began = await clock.currentTimeMs();
    await run(1, ["Ready."], {}, skipping);
    await expect.poll(() => at("/callback").length > 0 && at("/links").length > 0).toBe(true);
    expect(await workflowOf("/callback").result()).toBe("delivered");
    await expect(workflowOf("/links").result()).rejects.toMatchObject({
      cause: { cause: { message: "The address in LINKS answered 307." } },
    });
    expect([at("/callback").length, at("/links").length, at("/elsewhere").length]).toEqual([4, 10, 0]);
    expect(new Set(at("/links").map(({ raw }) => raw)).size).toBe(1);
    expect((await clock.currentTimeMs()) - began).toBeGreaterThan(3.4 * HOUR);

    answer = (path) => (path === "/chat" ? 429 : 200);
    const { id } = await run(2, ["Draft."], {}, skipping);
    await expect.poll(() => at("/chat").length).toBeGreaterThan(0);
    await skipping.client.sessions.approval(id, { approved: true });
    await skipping.client.sessions.wait(id, { until: "end" });
    expect(await workflowOf("/chat").result()).toBe("dropped");
  },
);
