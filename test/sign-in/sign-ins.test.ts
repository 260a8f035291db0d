import { join } from "node:path";
import pg from "pg";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { checkSignIn } from "../../src/api/diagnose-sign-in.js";
import { connect, type Duet } from "../../src/client.js";
import type { ModelRequest } from "../../src/core/model.js";
import { listen } from "../../src/server/index.js";
import { scriptedModel } from "../../src/testing/index.js";
import { useClock } from "../support/clock.js";
import { needs } from "../support/needs.js";
import { type Postgres, startPostgres } from "../support/postgres.js";
import { APP, git, steps, type Team } from "../triggers/support.js";
import { ASKS, authorize, HOUR_MS, liveTokens, startWithApplication, WORKS } from "./support.js";

let team: Team;
let postgres: Postgres | undefined;
/** A second server of the same installation. */
let other: Awaited<ReturnType<typeof listen>>;
let otherDuet: Duet;

beforeAll(async () => {
  // Only PostgreSQL lets two servers write at the same moment.
  postgres = needs("postgres") ? await startPostgres() : undefined;
  team = await startWithApplication({ env: { DUET_DATABASE_URL: postgres?.url } });
  otherDuet = await connect({ config: join(team.dir, "duet.yml"), dataDir: join(team.dir, ".duet"), env: team.env });
  other = await listen({ host: "127.0.0.1", port: 0 });
  other.attach(otherDuet);
});
afterAll(async () => {
  await other.close();
  await otherDuet.close();
  await team.stop();
  await postgres?.stop();
});
beforeEach(() => {
  team.gitlab.clearFaults();
  team.gitlab.requests.length = 0;
  team.gitlab.state.oauth.tokens.length = 0;
});

const post = (path: string, json: object = {}, headers = {}) => team.fetchAs()(path, { json, headers });
const begin = async () => (await post("/sign-in/begin")).json();
const refusal = async (response: Response) => [response.status, (await response.json()).code];
const renewals = () => team.gitlab.requests.filter(({ params }) => params.grant_type === "refresh_token");

/** Whoever has the key and the cookie of this response: the browser, or somebody who copied both. */
async function holderOf(response: Response) {
  const { key } = await response.json();
  const headers = { authorization: `Bearer ${key}`, cookie: response.headers.get("set-cookie").split(";")[0] };
  const call = (path: string, json?: object, url = team.url) =>
    fetch(`${url}/api/duet/v1/${path}`, { headers, ...(json && { method: "POST", body: JSON.stringify(json) }) });
  const statuses = () =>
    Promise.all([team.url, other.url].map(async (url) => (await call("user", undefined, url)).status));
  const start = async (item: number) =>
    (await (await call("sessions", { project: "acme/app", run: { item }, goal: "Go" })).json()).id;
  return { headers, call, statuses, start };
}

async function withGitLab(user = "dev") {
  const { url, ...attempt } = await begin();
  return holderOf(await post("/sign-in/finish", { ...attempt, query: await authorize(url, user) }));
}

const withToken = async () =>
  holderOf(await post("/api/duet/v1/sign-in", {}, { authorization: `Bearer ${team.gitlab.token("dev")}` }));

describe.each([
  ["a token", withToken],
  ["GitLab", withGitLab],
])("a sign-in with %s", (_, signIn) => {
  test("ends on every server at sign-out, also for a copy and an open stream, and leaves other browsers alone", async () => {
    const [browser, another] = [await signIn(), await signIn()];
    expect(await browser.statuses()).toEqual([200, 200]);
    team.play({ a: ["Ready."] });
    const id = await browser.start(ASKS);
    await team.client.sessions.wait(id);
    const stream = await browser.call(`sessions/${id}/follow`, undefined, other.url);

    expect((await browser.call("sign-out", {})).status).toBe(204);
    expect(await browser.statuses()).toEqual([401, 401]);
    expect(await another.statuses()).toEqual([200, 200]);
    await team.client.sessions.stop(id);
    const lines = (await stream.text()).trim().split("\n");
    expect(lines.join()).not.toContain('"stopped"');
    expect(JSON.parse(lines.at(-1))).toMatchObject({ error: { code: "unauthorized" } });
    await another.call("sign-out", {});
    await expect.poll(() => liveTokens(team.gitlab)).toEqual([]);
  });

  test("needs both halves, gets no token or second sign-in, and expires after 7 days", async () => {
    const { headers, call, statuses } = await signIn();
    const { authorization, cookie } = headers;
    const refused = [
      await team.fetchAs()("/api/duet/v1/user", { headers: { authorization } }),
      await team.fetchAs()("/api/duet/v1/user", { headers: { cookie } }),
      await post("/api/v4/ai/duo_workflows/direct_access", {}, headers),
      await call("sign-in", {}),
    ];
    expect(refused.map(({ status }) => status)).toEqual([401, 401, 401, 403]);
    const pass = useClock();
    pass(167 * HOUR_MS);
    expect(await statuses()).toEqual([200, 200]);
    pass(HOUR_MS);
    expect(await statuses()).toEqual([401, 401]);
    await withToken();
    await expect.poll(() => liveTokens(team.gitlab)).toEqual([]);
  });
});

test("a stream ends when its user is blocked or is no longer an admin, and outlasts an outage", async () => {
  team.play({ a: ["Ready."] });
  const id = await (await withToken()).start(ASKS);
  await team.client.sessions.wait(id);
  const [guest, peer] = ["guest", "peer"].map((name) => team.gitlab.state.user(name));
  // The directory's cache goes by this clock.
  const real = performance.now.bind(performance);
  let ahead = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => real() + ahead);
  onTestFinished(() => clock.mockRestore());
  [guest.admin, peer.admin] = [true, true];
  const follow = (name: string) =>
    team.fetchAs()(`/api/duet/v1/sessions/${id}/follow`, { headers: { "private-token": team.gitlab.token(name) } });
  const streams = [await follow("guest"), await follow("peer")];

  team.gitlab.fail(/GET \/api\/v4\/user$/, 400, { times: 2 });
  [guest.blocked, peer.admin] = [true, false];
  ahead = 60_000;
  const lastLines = await Promise.all(streams.map(async (one) => (await one.text()).trim().split("\n").at(-1)));
  expect(lastLines.map((line) => JSON.parse(line).error.code)).toEqual(["unauthorized", "forbidden"]);
  await team.client.sessions.stop(id);
});

test("an answer from GitLab works once, and only for the attempt that asked for it", async () => {
  const [{ url, ...own }, foreign] = [await begin(), await begin()];
  const query = await authorize(url, "dev");
  const finish = (changes: object) => post("/sign-in/finish", { ...own, query, ...changes });
  for (const changes of [
    { state: foreign.state },
    { verifier: foreign.verifier },
    { query: await authorize(url, "dev", "cancel") },
    { query: `state=${own.state}` },
  ]) {
    expect(await refusal(await finish(changes))).toEqual([400, "sign_in_failed"]);
  }
  const elsewhere = await post("/sign-in/finish", { ...own, query }, { origin: "https://other.example" });
  expect(await refusal(elsewhere)).toEqual([403, "origin_not_allowed"]);
  expect(await refusal(await finish({ query: "x".repeat(9000) }))).toEqual([413, "body_too_large"]);
  expect((await finish({})).status).toBe(200);
  expect(await refusal(await finish({}))).toEqual([400, "sign_in_failed"]);
});

test("two servers that need a new token at once renew it once", async () => {
  const { statuses } = await withGitLab();
  const pass = useClock();
  for (const round of [1, 2]) {
    pass(3 * HOUR_MS);
    expect((await Promise.all([statuses(), statuses(), statuses()])).flat()).toEqual(Array(6).fill(200));
    expect(renewals()).toHaveLength(round);
  }
});

test("an outage of GitLab signs nobody out, and does not keep them from signing out", async () => {
  const { call, statuses } = await withGitLab();
  const pass = useClock();
  team.gitlab.fail(/oauth/, 502, { times: 100 });
  pass(1.9 * HOUR_MS);
  expect(await statuses()).toEqual([200, 200]);
  pass(HOUR_MS);
  expect(await refusal(await call("user"))).toEqual([503, "directory_unavailable"]);
  team.gitlab.clearFaults();
  team.gitlab.fail(/oauth/, 401, { body: { error: "invalid_client" } });
  const misconfigured = await call("user");
  expect([misconfigured.status, await misconfigured.text()]).toEqual([
    503,
    expect.stringContaining("DUET_OAUTH_CLIENT_ID"),
  ]);
  expect(await statuses()).toEqual([200, 200]);

  pass(3 * HOUR_MS);
  team.gitlab.fail(/oauth/, 502, { times: 100 });
  expect((await call("sign-out", {})).status).toBe(204);
  expect(await statuses()).toEqual([401, 401]);
});

/** Plays the calls, and runs `between` before each reply. */
function playWith(calls: object[], between: () => unknown) {
  const script = scriptedModel({ agents: { a: steps(calls) } });
  team.play({
    ...script,
    async complete(request: ModelRequest) {
      await between();
      return script.complete(request);
    },
  });
}

const READ = { get_issue: { ...APP, issue_iid: 1 } };
const NOTE = { create_issue_note: { ...APP, issue_iid: 1, body: "Hours later" } };

test("a session acts as its user for hours, in the API and in git, also after they sign out", async () => {
  const { call, start } = await withGitLab();
  const pass = useClock();
  playWith([NOTE, git("push", "origin HEAD:refs/heads/late")], async () => {
    await call("sign-out", {});
    pass(3 * HOUR_MS);
  });
  const id = await start(WORKS);
  expect((await team.client.sessions.wait(id)).status).toBe("finished");
  expect(await team.results(id)).toEqual([expect.stringMatching(/^ok/), expect.stringMatching(/^ok/)]);
  expect(team.notes().at(-1)).toMatchObject({ author: "dev", body: expect.stringContaining("Hours later") });
  expect(team.gitlab.requests.findLast(({ path }) => path.endsWith("git-receive-pack"))).toMatchObject({ user: "dev" });
  expect(renewals().length).toBeGreaterThanOrEqual(2);
  await withToken();
  await expect.poll(() => liveTokens(team.gitlab)).toEqual([]);
});

test("a request whose token was ended on its way is sent once more, and no token is shown or stored as text", async () => {
  const { start } = await withGitLab();
  const calls = [NOTE, READ, git("push", "origin HEAD:refs/heads/again")];
  playWith(calls, async () => {
    const [current] = liveTokens(team.gitlab);
    await team.gitlab.act("dev", "PUT /projects/11/issues/1", { description: `It is ${current.access}` });
    current.expiresAt = 0;
  });
  const before = team.notes().length;
  const id = await start(WORKS);
  await team.client.sessions.wait(id);
  expect(await team.results(id)).toEqual(calls.map(() => expect.stringMatching(/^ok/)));
  expect(
    team
      .notes()
      .slice(before)
      .filter(({ body }) => body.includes("Hours later")),
  ).toHaveLength(1);

  const stored = await storedText();
  expect(stored).toContain("It is [REDACTED]");
  for (const { access, refresh } of team.gitlab.state.oauth.tokens) {
    expect(stored).not.toMatch(new RegExp(`${access}|${refresh}`));
  }
});

async function storedText() {
  const selects = ["sign_ins", "grants", "attachments", "journal", "sessions"].map((table) => `select * from ${table}`);
  const client = postgres && new pg.Client(postgres.url);
  await client?.connect();
  const rows = [];
  for (const select of selects) rows.push(...(client ? (await client.query(select)).rows : team.query(select)));
  await client?.end();
  return rows.flatMap(Object.values).join();
}

test("revoking Duet in GitLab ends the sign-in and fails its session, which a new sign-in can retry", async () => {
  const { start, statuses } = await withGitLab();
  playWith([READ, NOTE], () => {
    for (const token of liveTokens(team.gitlab)) token.revoked = true;
  });
  const id = await start(WORKS);
  expect((await team.client.sessions.wait(id)).error).toMatchObject({ code: "sign_in_ended" });
  expect(await statuses()).toEqual([401, 401]);

  playWith([READ, NOTE], () => {});
  await (await withGitLab()).call(`sessions/${id}/retry`, {});
  expect((await team.client.sessions.wait(id)).status).toBe("finished");
  expect(await team.results(id)).toEqual([expect.stringMatching(/^ok/), expect.stringMatching(/^ok/)]);
});

test("the doctor checks the application's id and secret, and names its redirect URI", async () => {
  const { config } = team.client;
  const under = (env: object, directory = config.directory) =>
    checkSignIn({ ...config, directory, env: { ...config.env, ...env } });
  expect(await under({})).toMatchObject({ status: "ok", detail: expect.stringContaining(`${team.url}/sign-in`) });
  expect(await under({ DUET_PUBLIC_URL: "" })).toMatchObject({ status: "warning", fix: "Set DUET_PUBLIC_URL." });
  expect(await under({}, "file")).toMatchObject({ status: "failed" });
  await expect(under({ DUET_OAUTH_CLIENT_SECRET: "wrong" })).rejects.toThrow("GitLab does not know Duet's application");
});
