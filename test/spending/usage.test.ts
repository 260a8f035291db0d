import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client.js";
import { loadConfig } from "../../src/config/index.js";
import { periodAround } from "../../src/core/quotas.js";
import { DAY_MS, dayOf, usageCsv } from "../../src/core/spending.js";
import { listen } from "../../src/server/index.js";
import { runCli } from "../support/cli.js";
import { useClock } from "../support/clock.js";
import { tempDir, writeFiles } from "../support/files.js";
import { agent, definition, flowItem } from "../support/flows.js";
import { startServer, type TestServer, tokenOf } from "../support/server.js";
import { startTeam } from "../triggers/support.js";
import { FORMULA, FORMULA_NAME, metered, ONE_CALL, organization, runAs, THREE_CALLS } from "./support.js";

describe("usage", () => {
  let server: TestServer;
  const calls = async (account, query = {}) =>
    Object.fromEntries((await account.usage.report(query)).rows.map(({ name, modelCalls }) => [name, modelCalls]));

  beforeAll(async () => {
    server = await startServer({ dir: organization() });
    const { sessions } = server.client;
    server.play(metered(0.25, { a: ["A."], b: [{ fail: { message: "No." } }] }));
    const { id, status } = await runAs(server.client, "developer", THREE_CALLS);
    expect([status, await calls(server.client)]).toEqual(["failed", { developer: 1 }]);
    server.play(metered(0.25));
    await sessions.wait((await sessions.retry(id)).id);
    const last = (await sessions.entries(id)).findLast(({ kind }) => kind === "reply");
    const fork = await sessions.wait((await sessions.fork(id, { at: last.step })).id);
    expect(fork.status).toBe("finished");
    server.play(metered());
    await runAs(server.client, "maintainer", FORMULA);
    expect(await sessions.prune({ olderThanMs: -1000 })).toHaveLength(3);
  });
  afterAll(() => server.stop());

  test("counts each call once through a retry and a fork, and outlives pruning", async () => {
    const { total, rows, days } = await server.client.usage.report({ by: "flow" });
    expect(total).toMatchObject({ modelCalls: 5, pricedCalls: 4, inputTokens: 450, outputTokens: 50, cost: 1 });
    expect(rows.map(({ name, modelCalls, cost }) => [name, modelCalls, cost])).toEqual([
      ["Three", 4, 1],
      [FORMULA_NAME, 1, undefined],
    ]);
    expect(days.at(-1).day).toBe(dayOf(Date.now()));
    expect(await calls(server.client, { by: "project" })).toEqual({ "acme/app": 5 });
    expect(await calls(server.client, { by: "model" })).toEqual({ script: 5 });
    expect(await calls(server.client, { since: "2020-01-01", until: "2020-12-31" })).toEqual({});
  });

  test("shows people their own, and a Maintainer everyone's in the place that they name", async () => {
    const [developer, maintainer, outsider] = await Promise.all(
      ["developer", "maintainer", "outsider"].map(server.remote),
    );
    expect(await calls(developer)).toEqual({ developer: 4 });
    expect(await calls(developer, { container: "acme/app" })).toEqual({ developer: 4 });
    expect(await calls(maintainer)).toEqual({ maintainer: 1 });
    expect(await calls(maintainer, { container: "ACME/App" })).toEqual({ developer: 4, maintainer: 1 });
    expect(await calls(server.client, { container: "acme" })).toEqual({ developer: 4, maintainer: 1 });
    await expect(calls(server.client, { container: "acme/ap" })).rejects.toMatchObject({ code: "project_not_found" });
    expect(await calls(outsider)).toEqual({});
    await expect(calls(outsider, { container: "acme/app" })).rejects.toMatchObject({ code: "project_not_found" });
  });

  test.each([
    [{ since: "7" }, "a duration such as 7d"],
    [{ since: "2026-02-30" }, "a day such as"],
    [{ since: "2999-01-01" }, "after today"],
    [{ until: "yesterday" }, "a day such as"],
    [{ since: "2026-03-02", until: "2026-03-01" }, "is before"],
  ])("refuses %o", (query, message) => expect(server.client.usage.report(query)).rejects.toThrow(message));

  test("the command prints a table here, and from a server the CSV that the route gives", async () => {
    const [local, remote] = await Promise.all([
      runCli(["usage", "--by", "Flow"], { cwd: server.dir, env: server.env }),
      runCli(["usage", "--by", "flow", "--csv", "--server", server.url], {
        env: { DUET_TOKEN: tokenOf("maintainer") },
      }),
    ]);
    expect(local.stdout).toMatch(
      /Three +4 +360 +180 +40 +400 +\$1\.00\n=HYPER.* 100 +unpriced\nTotal .* 500 +\$1\.00\+/,
    );
    expect(remote.stdout.split("\n")[1].slice(10)).toBe(`,"'=HYPERLINK(""x"",""y""), <b>é</b>",1,90,45,0,10,0,,1`);
    expect(await (await server.fetchAs("maintainer")("/api/duet/v1/usage.csv?by=flow")).text()).toBe(remote.stdout);
  });
});

test.each(["=1+1", "+1", "-1", "@local", "\t=1", " =1", "007", "1/2", "TRUE", "mar/1"])(
  "%j stays text in CSV",
  (name) => {
    const days = [name, "marketing/1"].map((one) => ({ day: "2026-03-01", name: one }));
    expect(usageCsv({ by: "flow", days } as never)).toContain(`,"'${name}",`);
    expect(usageCsv({ by: "flow", days } as never)).toContain(',"marketing/1",');
  },
);

test("a name stays text where a spreadsheet splits lines at semicolons", () => {
  const days = [{ day: "2026-03-01", name: 'a;=1+1;"@b; c' }];
  expect(usageCsv({ by: "flow", days } as never)).toContain(`,"a;'=1+1;'""@b; c",`);
});

test.each([
  ["day", "2028-02-29T23:59:59Z", "2028-02-29", "2028-03-01"],
  ["week", "2027-01-03T23:00:00Z", "2026-12-28", "2027-01-04"],
  ["week", "2027-01-04T00:00:00Z", "2027-01-04", "2027-01-11"],
  ["month", "2026-12-31T12:00:00Z", "2026-12-01", "2027-01-01"],
] as const)("the %s around %s", (period, at, since, until) => {
  expect(periodAround(period, Date.parse(at))).toEqual({ since: Date.parse(since), until: Date.parse(until) });
});

test.each([
  ["per: user, only: [acme/app]", /duet\.yml:1:\d+.*must be a username/],
  ["per: project, only: [acme]", /must be a project's full path/],
  ["per: group, except: [acme/sandbox]", /must be a top-level group/],
])("a quota with %s, which could never match, is refused", async (names, message) => {
  const dir = tempDir({ "duet.yml": `quotas: [{ period: day, tokens: 1, ${names} }]` });
  await expect(loadConfig({ config: `${dir}/duet.yml`, env: {} })).rejects.toThrow(message);
});

test("a quota counts what was spent before it was set, warns, refuses, and lets a retry through once raised", async () => {
  const dir = organization();
  const base = readFileSync(`${dir}/duet.yml`, "utf8");
  let server = await startServer({ dir });
  onTestFinished(() => server.stop());
  async function restartWith(quotas: string) {
    await server.stop();
    writeFiles(dir, { "duet.yml": `${base}quotas: ${quotas}\n` });
    server = await startServer({ dir, env: server.env });
    server.play(metered(0.1));
  }
  server.play(metered(0.1));
  await runAs(server.client, "developer", THREE_CALLS);

  await restartWith(
    "[{ per: user, period: month, tokens: 500, except: [Maintainer] }, { per: group, period: month, cost: 0.8 }]",
  );
  const { id, error } = await runAs(server.client, "developer", THREE_CALLS);
  expect(error).toMatchObject({ code: "quota_exceeded", message: expect.stringContaining("all of the quota of 500") });
  expect(server.requests).toHaveLength(2);
  expect((await server.transcript(id)).notices).toMatchObject([
    { code: "quota_warning", message: expect.stringContaining("The user developer has used 80% or more") },
  ]);
  const start = { json: { project: "acme/app", run: { item: ONE_CALL }, goal: "Go" } };
  const refused = await server.fetchAs("developer")("/api/duet/v1/sessions", start);
  expect([refused.status, await refused.json()]).toMatchObject([429, { code: "quota_exceeded" }]);
  await expect(server.client.sessions.retry(id)).rejects.toMatchObject({ code: "quota_exceeded" });
  expect(await (await server.remote("developer")).usage.quotas()).toMatchObject([
    { name: "developer", used: 500, state: "exceeded" },
    { name: "acme", used: 0.5, state: "ok" },
  ]);
  expect(await (await server.remote("outsider")).usage.quotas({ container: "acme", everyone: true })).toMatchObject([
    { name: "outsider", used: 0 },
  ]);

  expect((await runAs(server.client, "maintainer", THREE_CALLS)).status).toBe("finished");
  await expect(runAs(server.client, "maintainer", ONE_CALL)).rejects.toThrow(
    "The group acme has used all of the quota of $0.80",
  );

  await restartWith("[{ per: Project, period: week, cost: 5, only: [acme/app] }]");
  await server.client.sessions.retry(id);
  expect([(await server.client.sessions.wait(id)).status, server.requests.length]).toEqual(["finished", 1]);
  server.play(metered());
  const unpriced = await runAs(server.client, "developer", THREE_CALLS);
  expect((await server.transcript(unpriced.id)).notices).toMatchObject([{ code: "quota_unpriced" }]);
  expect(await server.client.usage.quotas({ everyone: true })).toMatchObject([{ used: 0.9, uncountedCalls: 3 }]);
});

test("a group's quota warns and refuses in a thread, holds in another process, and resets with its period", async () => {
  const team = await startTeam(
    {
      quotas: [{ per: "group", period: "day", tokens: 300, warn_at: 50 }],
      triggers: [{ flow: THREE_CALLS, events: ["mention"], projects: ["acme/app"] }],
    },
    { "catalog/three.yml": flowItem(THREE_CALLS, definition([agent("a"), agent("b"), agent("c")])) },
  );
  const other = await connect({ config: `${team.dir}/duet.yml`, dataDir: `${team.dir}/.duet`, env: team.env });
  onTestFinished(() => other.close().then(team.stop));
  // The clock moves to the start of a day, so that the period cannot end by itself during the test.
  const pass = useClock();
  pass(periodAround("day", Date.now()).until - Date.now());
  const peer = await other.as("peer");
  expect(await peer.usage.quotas({ container: "acme/app" })).toMatchObject([{ name: "acme", used: 0 }]);

  team.play(metered());
  await (await team.comment("dev", "@bot go")).shows("has finished.\n\nA quota on model use is nearly used up.");
  await (await team.comment("peer", "@bot go")).shows("A quota on model use is used up.");
  const start = () => peer.sessions.start({ project: "acme/app", run: { item: THREE_CALLS }, goal: "Go" });
  await expect(start()).rejects.toMatchObject({ code: "quota_exceeded" });
  pass(DAY_MS);
  expect((await peer.sessions.wait((await start()).id)).status).toBe("finished");
});

test("two servers share one start rate", async () => {
  const server = await startServer({ dir: organization("limits: { starts_per_minute: 3 }\n") });
  const duet = await connect({ config: `${server.dir}/duet.yml`, dataDir: `${server.dir}/.duet`, env: server.env });
  const other = await listen({ host: "127.0.0.1", port: 0 });
  onTestFinished(() => other.close().then(duet.close).then(server.stop));
  other.attach(duet);
  const start = (url: string, user = "developer") =>
    fetch(`${url}/api/duet/v1/sessions?project=acme/app`, {
      method: "POST",
      headers: { authorization: `Bearer ${tokenOf(user)}` },
      body: JSON.stringify({ run: { item: ONE_CALL }, goal: "Go" }),
    });
  const answers = await Promise.all([server.url, other.url, server.url, other.url].map((url) => start(url)));
  expect(answers.map(({ status }) => status).sort()).toEqual([201, 201, 201, 429]);
  expect(Number(answers.find(({ ok }) => !ok).headers.get("retry-after"))).toBeGreaterThan(0);
  expect((await start(other.url, "maintainer")).status).toBe(201);
});
