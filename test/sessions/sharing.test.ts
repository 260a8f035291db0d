import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { z } from "zod";
import { checkNames } from "../../src/api/diagnose-names.js";
import { defineTool } from "../../src/worker.js";
import { wire } from "../server/wire.js";
import { runCli } from "../support/cli.js";
import { agent, definition, flowItem, human, startFlow } from "../support/flows.js";
import { tokenOf } from "../support/server.js";
import { APP, startTeam, steps, type Team } from "../triggers/support.js";

const TOOLS = [
  ...["get_issue", "list_issue_notes", "update_issue", "gitlab_api_get", "gitlab_graphql", "gitlab_issue_search"],
  ...["get_session_context", "start_flow", "silent", "candid", "harmless"],
];
const PEOPLE = ["guest", "peer", "insider", "boss"];
const users = Object.fromEntries(["dev", ...PEOPLE].map((name) => [name, { token: tokenOf(name) }]));
const issues = (title: string) => [{ title }, { title: "Embargoed", confidential: true }];

/** Of the others, only `insider` can read acme/vault, and only `boss` approves. */
const SEED = {
  users: { ...users, bot: { bot: true }, narrow: { bot: true } },
  groups: { acme: { members: { bot: "owner", dev: "developer" } } },
  projects: {
    "acme/app": {
      id: 11,
      members: { guest: "guest", peer: "developer", insider: "developer", boss: "maintainer", narrow: "developer" },
      issues: [...issues("The sum is wrong"), { title: "Discussed", notes: [{ body: "Between us", internal: true }] }],
    },
    "acme/vault": { id: 13, members: { insider: "reporter" }, issues: issues("Payroll") },
    "acme/open": { id: 14, visibility: "public", issues: issues("Docs") },
    "acme/closed": { id: 15, members: { boss: "maintainer" } },
  },
};

const issue = (project_id: string | number, issue_iid = 1) => ({ get_issue: { project_id, issue_iid } });
const retitle = (title: string) => ({ update_issue: { ...APP, issue_iid: 1, title } });
const recall = (session_id: number) => ({ get_session_context: { session_id } });
const plugin = (name: string, details?: object) =>
  defineTool({ name, description: "Looks.", effect: "read", input: z.object({}), run: () => ({ text: "x", details }) });
const everywhere = { visibility: "public", enabled_in: ["acme"] };

let team: Team;

beforeAll(async () => {
  const helper = definition([agent("helper", { toolset: TOOLS })]);
  const routers = [
    { from: "helper", to: "ask" },
    { from: "ask", condition: { input: "context:ask.approval", routes: { approve: "end", reject: "abort" } } },
  ];
  team = await startTeam(
    {
      groups: { acme: { session_readers: "guest", session_approvers: "Maintainer" } },
      projects: {
        "acme/app": { session_self_approval: false },
        "acme/closed": { session_readers: "nobody" },
      },
      triggers: [
        { flow: 1, events: ["mention"], groups: ["acme"] },
        { flow: 5, events: ["mention"], groups: ["acme"], handle: "narrow" },
      ],
      service_accounts: { 2: "narrow" },
      tool_rules: { update_issue: "ask" },
    },
    {
      "catalog/1.yml": flowItem(1, helper, everywhere),
      "catalog/2.yml": flowItem(2, helper, everywhere),
      "catalog/3.yml": flowItem(3, definition([agent("child", { toolset: TOOLS })]), everywhere),
      "catalog/5.yml": flowItem(5, definition([agent("helper"), human("ask", "helper")], { routers }), everywhere),
      "catalog/4.yml": flowItem(4, definition([agent("helper"), human("ask", "helper")]), everywhere),
    },
    {
      seed: SEED,
      tools: [
        plugin("silent"),
        plugin("harmless", { read: [] }),
        plugin("candid", { read: [{ path: "acme/vault", confidential: false }] }),
      ],
    },
  );
});
afterAll(() => team.stop());

const as = async (user: string) => (await team.client.as(user)).sessions;

/** Runs a session of dev's until it ends or asks. */
async function run(calls: object[], { ownToken = false, child = [], ...options }: Record<string, unknown> = {}) {
  team.play({ child: steps(child, "Heard: {{ result }}"), "*": steps(calls) });
  const { sessions } = await (ownToken ? team.client.signIn(tokenOf("dev"), "rest") : team.client.as("dev"));
  const { id } = await sessions.start({ project: "acme/app", run: { flow: 1 }, goal: "Work", ...options });
  return sessions.wait(id);
}

/** Who can get the session. Their lists must agree. */
async function readersOf(id: number) {
  const readers = [];
  for (const user of PEOPLE) {
    const sessions = await as(user);
    const refusal = await sessions.entries(id).then(
      () => undefined,
      ({ code }) => code,
    );
    const listed = await sessions.list({ before: id + 1, limit: 1 });
    expect([user, refusal]).toEqual([user, listed[0]?.id === id ? undefined : "session_not_found"]);
    if (!refusal) readers.push(user);
  }
  return readers.join(" ");
}

describe("who may read a session", () => {
  const own = { ownToken: true };
  test.each([
    ["nothing", [], {}, "guest peer insider boss"],
    ["its own project", [issue(11)], {}, "peer insider boss"],
    ["a confidential issue", [issue(11, 2)], own, "peer insider boss"],
    ["an internal note", [{ list_issue_notes: { ...APP, issue_iid: 3 } }], {}, "peer insider boss"],
    ["another project", [issue("acme/vault")], {}, "insider"],
    ["another project by id, with the user's token", [issue(13)], own, "insider"],
    ["a public project", [issue("acme/open")], {}, "guest peer insider boss"],
    ["a public project's confidential issue", [issue("acme/open", 2)], {}, ""],
    ["the whole group", [{ gitlab_issue_search: { id: "acme", search_type: "groups", search: "Pay" } }], own, ""],
    [
      "what a Reporter may through the API",
      [{ gitlab_api_get: { endpoint: "/api/v4/projects/11/issues" } }],
      own,
      "peer insider boss",
    ],
    ["anything else through the API", [{ gitlab_api_get: { endpoint: "/api/v4/user" } }], own, ""],
    ["a query", [{ gitlab_graphql: { query: '{ project(fullPath: "acme/app") { name } }' } }], own, ""],
    ["a plugin that does not say what", [{ silent: {} }], {}, ""],
    ["a plugin that says what", [{ candid: {} }], {}, "insider"],
    ["a plugin that says it read nothing", [{ harmless: {} }], {}, "guest peer insider boss"],
    ["another session", [recall(1)], {}, ""],
    ["a child that read another project", [startFlow(3, "Go", true)], { child: [issue(13)] }, "insider"],
    ["nothing, in a chat", [], { run: { agent: "chat" } }, ""],
    ["nothing, where the project turns sharing off", [], { project: "acme/closed" }, ""],
  ])("that has read %s", async (_, calls, options, expected) => {
    const { id } = await run(calls, options);
    expect(await team.results(id)).toEqual(calls.map(() => expect.stringMatching(/^ok: /)));
    expect(await readersOf(id)).toBe(expected);
  });

  test("a GitLab tool's error counts as a read of the session's project, which it may quote", async () => {
    const { id } = await run([issue(11, 99)]);
    expect([await team.results(id), await readersOf(id)]).toEqual([
      [expect.stringContaining("404")],
      "peer insider boss",
    ]);
  });

  test("a child, a fork and a restart are as private as what they come from", async () => {
    const parent = await run([issue(13), startFlow(3, "About the payroll")], { child: [retitle("x")] });
    const dev = await as("dev");
    const child = await dev.stop((await dev.wait(parent.id + 1)).id);
    const copies = [await dev.fork(child.id, { at: 1 }), await dev.restart(child.id)];
    for (const { id } of [child, ...copies]) expect(await readersOf(id)).toBe("insider");
    for (const { id } of copies) await dev.stop(id);
  });

  test("a session from before reads were recorded stays private", async () => {
    const { id } = await run([]);
    const database = new Sqlite(join(team.dir, ".duet/duet.db"));
    database.prepare("update sessions set spec = json_remove(spec, '$.recordsReads') where id = ?").run(id);
    database.close();
    expect(await readersOf(id)).toBe("");
  });

  test("a watcher is cut off before the entry that closes the session", async () => {
    const { id } = await run([retitle("Watched"), issue(13)]);
    const seen = [];
    const watching = async () => {
      for await (const update of (await team.remote("peer")).sessions.follow(id)) {
        if (seen.push(update) === 1) await (await as("boss")).approval(id, { approved: true });
      }
    };
    await expect(watching()).rejects.toMatchObject({ code: "session_not_found" });
    await team.client.sessions.wait(id, { until: "end" });
    expect((await team.results(id)).at(-1)).toContain("Payroll");
    expect(JSON.stringify(seen)).not.toContain("Payroll");
  });

  test("a list is paged past what the user may not read", async () => {
    const peer = await as("peer");
    const all = (await peer.list({ limit: 1000 })).map(({ id }) => id);
    const paged = [];
    for (let page = await peer.list({ limit: 2 }); page.length > 0; ) {
      paged.push(...page.map(({ id }) => id));
      page = await peer.list({ limit: 2, before: paged.at(-1) });
    }
    expect([paged, all.length > 4]).toEqual([all, true]);
    expect(await (await as("dev")).list({ shared: true })).toEqual([]);
  });
});

test("the doctor names the places and users whose settings have no effect", async () => {
  const { config } = team.client;
  expect(await checkNames(config)).toMatchObject({ status: "ok" });
  const projects = new Map([...config.projects, ["acme/closd", config.projects.get("acme/closed")]]);
  const quotas = [{ per: "user", only: ["peer", "pear"], except: [] }];
  expect(await checkNames({ ...config, projects, quotas } as never)).toMatchObject({
    status: "warning",
    detail: "projects: there is no project acme/closd; quotas: there is no user pear",
  });
});

describe("what one session hears of another", () => {
  const refused = expect.stringMatching(/^session_not_found: There is no session \d+ that this one may read/);
  const told = expect.stringMatching(/^ok: .*"goal":"Work"/);
  const chat = { run: { agent: "chat" } };

  test("get_session_context stays in its project, and gives a flow only what is open there", async () => {
    const others = [
      await run([], { ...chat, project: "acme/vault" }),
      await run([], { project: "acme/vault" }),
      await run([], chat),
      await run([issue(13)]),
      await run([issue(11, 2)]),
      await run([issue(11)]),
      await (await as("peer")).start({ project: "acme/app", run: { flow: 1 }, goal: "Work" }),
    ];
    await team.client.sessions.wait(others.at(-1).id);
    const calls = others.map(({ id }) => recall(id));
    const [inFlow, inChat] = [await run(calls), await run(calls, chat)];
    expect(await team.results(inFlow.id)).toEqual([refused, refused, refused, refused, refused, told, refused]);
    expect(await team.results(inChat.id)).toEqual([refused, refused, told, told, told, told, refused]);
  });

  test("a parent hears its child only if it could have read the same", async () => {
    const heard = async (flow: number, child: object[]) =>
      (await team.results((await run([startFlow(3, "Go", true)], { run: { flow }, child })).id))[0];
    expect(await heard(1, [issue(13)])).toContain("Payroll");
    expect(await heard(2, [issue(13)])).toMatch(/"answer":"\[Withheld/);
    expect(await heard(2, [{ silent: {} }, issue(11, 2)])).toContain("Embargoed");
  });

  test("a parent that a comment started hears of no other private project", async () => {
    team.play({ helper: steps([startFlow(3, "Go", true)]), child: steps([issue(13)], "{{ result }}") });
    const { id } = await team.triggered(() => team.comment("dev", "@bot ask a child"));
    expect(await team.results(id)).toEqual([expect.stringMatching(/"answer":"\[Withheld/)]);
  });
});

describe("where the starter may not approve", () => {
  const second = { code: "forbidden", message: expect.stringContaining("Somebody else must") };

  test("no door takes their approval, an approver's counts, and the session acts as before", async () => {
    const { id, may } = await run([retitle("Signed off"), retitle("Signed off")], { ownToken: true });
    expect(may).toMatchObject({ answer: true, approve: false, remember: false });
    const [dev, boss] = [await as("dev"), await as("boss")];
    await expect(dev.approval(id, { approved: true })).rejects.toMatchObject(second);
    const api = wire(team, "dev");
    expect((await api.post(`/workflows/${id}/resume`, { human_approval: true })).body).toMatchObject(second);
    expect((await api.post(`/workflows/${id}/execute`, { approval: { approval: {} } })).body).toMatchObject(second);
    expect((await api.turn(id, { approval: { approval: {} } })).reason).toEqual(second.message);
    expect((await boss.list({ waiting: true, may: "answer" })).map((one) => one.id)).toEqual([id]);
    expect(await (await as("peer")).list({ waiting: true, may: "answer" })).toEqual([]);

    await boss.approval(id, { approved: true, remember: true });
    expect((await boss.wait(id)).requests).toHaveLength(1);
    const token = team.gitlab.requests.findLast(({ method }) => method === "PUT");
    expect(token).toMatchObject({ user: "dev" });
    await dev.approval(id, { approved: false });
    await dev.wait(id);
    const { requests } = await boss.transcript(id);
    expect(requests.map(({ answer }) => `${answer.event} ${answer.by}`)).toEqual(["approve boss", "reject dev"]);
    expect((await team.client.catalog.audit({ sessionId: id })).map(({ user }) => user)).toEqual(["dev", "boss"]);

    await expect(dev.fork(id, { at: requests[1].step })).rejects.toMatchObject({ code: "forbidden" });
  });

  test("what they approve beforehand does not count", async () => {
    const create = { create_issue: { ...APP, title: "Unasked" } };
    const inline = JSON.stringify(definition([agent("helper", { toolset: ["create_issue"] })]));
    const waived = [
      await run([retitle("Unasked")], { approveAll: true }),
      await run([create], { run: { inline }, directory: team.dir, preApproved: ["read_write_gitlab"] }),
    ];
    for (const { id, status } of waived) {
      expect(status).toBe("tool_call_approval_required");
      await team.client.sessions.stop(id);
    }
  });

  test("they still approve in their own chat, and in another project", async () => {
    for (const options of [{ run: { agent: "chat" } }, { project: "acme/open", run: { flow: 4 } }]) {
      const { id } = await run(options.project ? [] : [retitle("From a chat")], options);
      expect(await (await as("dev")).approval(id, { approved: true })).toHaveLength(1);
      await team.client.sessions.wait(id);
    }
  });

  test("by command, a reader is offered no answer and an approver gives one", async () => {
    const id = String((await run([], { run: { flow: 4 }, goal: "Sign this" })).id);
    const command = (user: string, ...args: string[]) =>
      runCli(["sessions", ...args, "--server", team.url], { env: { DUET_TOKEN: tokenOf(user) } });
    const shown = await command("peer", "show", id);
    expect(shown.stdout).toMatch(/Go on\?\n\nIt waits for somebody else\.\n$/);
    await command("boss", "approve", id);
    expect(await team.client.sessions.wait(Number(id), { until: "end" })).toMatchObject({ status: "finished" });
    expect(await team.client.catalog.audit({ sessionId: Number(id) })).toMatchObject([{ user: "boss" }]);
  });

  test("in a thread, a rejection that ends the flow is not told as a failure", async () => {
    team.play({ helper: ["A draft."] });
    const thread = await team.comment("dev", "@narrow draft it");
    await thread.hears(2);
    await thread.reply("boss", "reject");
    expect(await thread.hears(3)).toMatch(/was rejected, and its flow ends there\.$/);
    await thread.shows("was rejected.");
  });

  test("in a thread, a Maintainer can stop a session that they may not read, and nothing more", async () => {
    team.play({ helper: steps([issue(13), retitle("Payroll")]) });
    const thread = await team.comment("dev", "@bot look in the vault");
    await thread.hears(2);
    await thread.reply("boss", "approve");
    expect(await thread.hears(3)).toMatch(/^Only the person .* answer/);
    await thread.reply("boss", "stop");
    await thread.shows("was stopped");
    await thread.reply("boss", "retry");
    expect(await thread.hears(4)).toMatch(/^Only the person .* retry/);
  });

  test("in a thread, an approver stops, retries and approves, and their remarks answer nothing", async () => {
    team.play({ helper: steps([retitle("From the thread")]) });
    const thread = await team.comment("dev", "@bot retitle it");
    expect(await thread.hears(2)).toContain("needs approval from someone with the Maintainer role");
    await thread.reply("dev", "approve");
    expect(await thread.hears(3)).toEqual(second.message);
    await thread.reply("peer", "approve");
    expect(await thread.hears(4)).toMatch(/^Only the person .*, or someone with the Maintainer role/);
    await thread.reply("boss", "stop");
    await thread.shows("was stopped");
    await thread.reply("boss", "retry");
    expect(await thread.hears(5)).toContain("needs approval");
    const [{ id, user }] = await team.client.sessions.list({ limit: 1 });
    await thread.reply("boss", "Is that the right title?");
    expect(await thread.hears(6)).toContain("Queued for `boss`");
    await thread.reply("boss", "approve");
    expect(await thread.hears(7)).toContain("has finished");
    const { requests, retries } = await team.transcript(id);
    expect(retries).toMatchObject([{ by: "boss", error: { message: "`boss` replied `stop`." } }]);
    expect([user, requests.at(-1).answer]).toMatchObject(["dev", { event: "approve", by: "boss" }]);
  });
});
