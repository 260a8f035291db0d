import { once } from "node:events";
import type { Locator, Page } from "playwright-core";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import type { ModelRequest } from "../../src/core/model.js";
import { scriptedModel } from "../../src/testing/index.js";
import { defineTool } from "../../src/worker.js";
import { runCli } from "../support/cli.js";
import { tempDir } from "../support/files.js";
import { agent, definition, delegate, flowItem, human, startFlow, yaml } from "../support/flows.js";
import { tokenOf } from "../support/server.js";
import { DARK_PHONE, flawsOf, press, shows, useBrowser } from "./browser.js";
import { needsStack, stack, startSite } from "./stack.js";

const USERS = ["dev", "peer", "boss", "root"];
const CONFIG = {
  catalog: "catalog",
  users: Object.fromEntries(USERS.map((name) => [name, { token_env: name, admin: name === "root" }])),
  groups: {
    acme: {
      members: { dev: "developer", peer: "developer", boss: "maintainer" },
      ...{ session_readers: "developer", session_approvers: "maintainer" },
    },
  },
  projects: { "acme/app": {}, "acme/strict": { session_self_approval: false } },
  tool_rules: { ship: "ask", hang: "allow" },
};

const input = z.object({ what: z.string().optional() });
const TOOLS = [
  defineTool({ name: "ship", description: "Ships.", effect: "write", input, run: () => "Shipped." }),
  defineTool({
    ...{ name: "hang", description: "Never returns.", effect: "write", input },
    run: (_, { signal }) => once(signal, "abort").then(() => signal.throwIfAborted()),
  }),
];
const ship = (what: string) => ({ ship: { what } });

const toolset = ["ship", "hang", "start_flow"];
const routes = { approve: "end", default_route: "abort" };
const [WORKER, SIGN_OFF, TEAM] = [1, 2, 3];
const FLOWS = [
  definition([agent("worker", { toolset })]),
  definition([agent("drafter"), human("sign_off", "drafter", { message_template: "Ship **this**?" })], {
    routers: [
      { from: "drafter", to: "sign_off" },
      { from: "sign_off", condition: { input: "context:sign_off.approval", routes } },
    ],
  }),
  definition([
    agent("lead", { subagents: [{ name: "early" }, { name: "late" }], max_delegations: 5 }),
    ...["early", "late"].map((name) => agent(name, { toolset: ["ship"], description: "Ships." })),
  ]),
];

/** Puts the pointer on a button, once the button takes clicks, and gives that point. */
async function restOn(button: Locator) {
  await button.click({ trial: true });
  await button.hover();
  const { x, y, width, height } = await button.boundingBox();
  return [x + width / 2, y + height / 2];
}

async function clickInPlace({ mouse }: Page, clickCount = 1) {
  await mouse.down({ clickCount });
  await mouse.up({ clickCount });
}

/** The second half of a double click, however late. Firefox ignores `clickCount`, and counts clicks by its own clock. */
async function secondClick(page: Page, point: number[]) {
  if (stack().browser === "chromium") return clickInPlace(page, 2);
  const click = 'new MouseEvent("click", { detail: 2, bubbles: true })';
  await page.evaluate(`document.elementFromPoint(${point}).dispatchEvent(${click})`);
}

const button = (within: Page | Locator, name: string) => within.getByRole("button", { name, exact: true });
const buttonsOf = async (page: Page) =>
  (await page.locator("main .actions :is(button, a)").allInnerTexts()).map((text) => text.trim());

describe.runIf(needsStack())("the session page", () => {
  const site = useBrowser((setup) => {
    const placement = { visibility: "public", enabled_in: ["acme"] };
    const items = FLOWS.map((flow, index) => [`catalog/${index}.yml`, flowItem(index + 1, flow, placement)]);
    const tokens = Object.fromEntries(USERS.map((name) => [name, tokenOf(name)]));
    const env = { ...setup.env, ...tokens, DUET_TEMPORAL_UI_URL: "https://ui.example" };
    const dir = tempDir({ "duet.yml": yaml(CONFIG), ...Object.fromEntries(items) });
    return startSite({ dir, tools: TOOLS, env });
  });
  async function start(flow: number, options = {}) {
    const { sessions } = await site.server.client.as("dev");
    return (await sessions.start({ project: "acme/app", run: { flow }, goal: "The goal", ...options })).id;
  }
  const approvedIn = async (id: number) =>
    (await site.server.transcript(id)).requests.flatMap(({ tool, answer }) => (answer ? tool.args.what : []));
  const terminal = async (...args: string[]) => {
    const env = { DUET_TOKEN: tokenOf("dev") };
    const { stdout, stderr } = await runCli(["sessions", ...args, "--server", site.server.url], { env });
    return stdout + stderr;
  };
  /** Resolves once the server has dealt with whatever the page has sent so far. */
  function watchPosts(page: Page) {
    const posts: string[] = [];
    page.on("request", (request) => request.method() === "POST" && posts.push(request.url().replace(/.*\//, "")));
    return async () => {
      await page.evaluate("fetch('/-/readiness')");
      return posts;
    };
  }

  test("a double click approves one card, and calls that wait for other answers do not spin", async () => {
    site.server.play({ worker: [{ calls: [ship("a"), ship("b"), ship("c"), ship("d"), { hang: {} }] }] });
    const id = await start(WORKER);
    const page = await site.signedIn("dev", `/sessions/${id}`);
    const posts = watchPosts(page);
    const cards = page.locator(".request");
    await expect.poll(() => cards.count()).toBe(4);

    // The second click comes after the answered card has gone, which is when another could have taken its place.
    for (const [index, left] of [
      [3, 3],
      [1, 2],
    ]) {
      const point = await restOn(button(cards.nth(index), "Approve"));
      await clickInPlace(page);
      await expect.poll(() => cards.count()).toBe(left);
      await secondClick(page, point);
    }
    await secondClick(page, await restOn(button(cards.first(), "Approve")));
    expect(await posts()).toEqual(["approval", "approval"]);
    await expect.poll(() => approvedIn(id)).toEqual(["b", "d"]);
    expect(await page.locator(".call .state").evaluateAll((all) => all.map(({ className }) => className))).toEqual(
      Array(5).fill("state waiting"),
    );
  });

  test("a tap is not taken by a button that has only just come to its place", async () => {
    site.server.play({ worker: [{ call: ship("a") }, { call: ship("b") }] });
    const id = await start(WORKER);
    const page = await site.signedIn("dev", `/sessions/${id}`);
    const posts = watchPosts(page);
    await restOn(button(page, "Approve"));
    // The page itself taps the next card as it appears, since no test driver is sure to be that quick.
    const tapped = page.evaluate(`new Promise((resolve) => {
      const first = document.querySelector(".request");
      new MutationObserver((_, observer) => {
        const card = document.querySelector(".request");
        if (!card || card === first) return;
        observer.disconnect();
        resolve(card.querySelector(".primary").dispatchEvent(new MouseEvent("click", { detail: 1 })));
      }).observe(document.body, { childList: true, subtree: true });
    })`);
    await clickInPlace(page);
    await tapped;
    expect([await posts(), await approvedIn(id)]).toEqual([["approval"], ["a"]]);
  });

  test("the card under a resting pointer stays there when another request arrives", async () => {
    const lead = [{ calls: [delegate("early"), delegate("late")] }];
    const late = [{ say: "A line.\n\n".repeat(5), call: ship("unread") }];
    const script = scriptedModel({ agents: { lead, early: [{ call: ship("read") }, "Done."], late } });
    let release = () => {};
    const held = new Promise<void>((resolve) => {
      release = resolve;
    });
    site.server.play({
      ...script,
      async complete(request: ModelRequest) {
        if (request.caller.agent === "late") await held;
        return script.complete(request);
      },
    });
    const id = await start(TEAM);
    const page = await site.signedIn("dev", `/sessions/${id}`);
    const approve = button(page, "Approve");
    await restOn(approve);
    const { y } = await approve.boundingBox();
    release();
    await expect.poll(() => approve.count()).toBe(2);
    expect(Math.abs((await approve.first().boundingBox()).y - y)).toBeLessThan(3);
    await clickInPlace(page);
    await expect.poll(() => approvedIn(id)).toEqual(["read"]);
    await expect.poll(() => page.locator(".transcript .icon.spinner").count()).toBe(0);
  });

  test("a double click on Stop stops, and the transcript keeps the stop, the retry, a write in doubt and streamed text", async () => {
    const script = scriptedModel({ agents: { worker: [{ call: { hang: { what: "deploy" } } }] } });
    let replies = 0;
    site.server.play({
      ...script,
      async complete(request: ModelRequest) {
        if (replies++ === 0) return script.complete(request);
        if (replies > 2)
          return scriptedModel({ agents: { worker: [{ say: "All done.", repeat: 2 }] } }).complete(request);
        request.onText("Half a thou");
        await once(request.signal, "abort");
        throw request.signal.reason;
      },
    });
    const id = await start(WORKER);
    const page = await site.signedIn("root", `/sessions/${id}`);
    const posts = watchPosts(page);
    await expect.poll(async () => (await site.server.transcript(id)).writesUnderWay.length).toBe(1);
    await restOn(button(page, "Stop"));
    await clickInPlace(page);
    await secondClick(page, await restOn(button(page, "Retry")));
    expect(await posts()).toEqual(["stop"]);
    const doubt = "hang was under way when the session ended, so it may have taken effect.";
    await shows(page, doubt);
    expect(await terminal("follow", String(id))).toContain(doubt);

    await press(page, "Retry");
    await shows(page, "Half a thou");
    await press(page, "Stop");
    await press(page, "Retry");
    await shows(page, "Finished after");
    const stopped = "The session was stopped. Stopped by root.";
    const story = [
      stopped,
      doubt,
      "Retried by root.",
      "Half a thou",
      "cut off here",
      stopped,
      "Retried by",
      "All done.",
    ];
    const inOrder = new RegExp(story.join(".*"), "s");
    await page.reload();
    await shows(page, "It is unknown whether hang took effect.");
    expect(await page.locator(".transcript").innerText()).toMatch(inOrder);
    expect(await terminal("show", String(id))).toMatch(inOrder);
    expect(JSON.stringify(site.server.requests.at(-1).messages)).not.toContain("Half a thou");
  });

  test("typed text and code stay as written, what is to be approved has a raw view, and a rejection is calm", async () => {
    const typed = "Fix pkg/__init__.py so that 2*3*4 is **24**\n  # indented";
    const said = "I **fixed** pkg/__init__.py and 2*3*4. See [the docs](https://example.com/elsewhere).";
    site.server.play({ drafter: [said] });
    const id = await start(SIGN_OFF, { goal: typed });
    const page = await site.signedIn("dev", `/sessions/${id}`, DARK_PHONE);
    await shows(page, "Ship this?");
    expect(await page.locator(".said p").innerText()).toBe(typed);
    expect(await page.locator(".visit .markdown").innerText()).toBe("I fixed pkg/__init__.py and 2*3*4. See the docs.");
    await page.getByLabel("Raw").check();
    await expect.poll(() => page.locator("main pre").allInnerTexts()).toEqual([said, "Ship **this**?"]);
    expect(await flawsOf(page)).toEqual([]);

    await press(page, "Reject");
    await shows(page, "sign_off was rejected by dev, and the flow ends there.");
    expect((await page.locator(".badge").innerText()).trim()).toBe("Rejected");
    await expect
      .poll(() => page.locator(".node.stopped").allTextContents())
      .toContainEqual(expect.stringContaining("sign_off"));
    expect([await page.locator("main .failed, main pre").count(), await buttonsOf(page)]).toEqual([0, []]);
    expect(await site.server.client.sessions.get(id)).toMatchObject({ status: "failed", error: { code: "aborted" } });
  });

  test("a child's approval shows on its parent's page with what is to be approved", async () => {
    site.server.play({ worker: [{ call: startFlow(SIGN_OFF, "Plan it", true) }], drafter: ["Drop the orders table."] });
    const id = await start(WORKER);
    const page = await site.signedIn("dev", `/sessions/${id}`);
    const whole = /Plan it.*drafter.*Drop the orders table\..*Ship \**this/s;
    await expect.poll(() => page.locator(".request").innerText()).toMatch(whole);
    expect(await page.locator(".transcript .icon.spinner").count()).toBe(0);
    expect(await terminal("show", String(id))).toMatch(whole);
  });

  test("each viewer is offered only what they may do, and the transcript names who answered", async () => {
    site.server.play({ worker: [{ call: ship("a") }, "Done."] });
    const path = `/sessions/${await start(WORKER, { project: "acme/strict" })}`;
    const offered = {};
    const pages: Record<string, Page> = {};
    for (const user of USERS) {
      pages[user] = await site.signedIn(user, path);
      await shows(pages[user], "wants to run");
      offered[user] = (await buttonsOf(pages[user])).join(", ");
    }
    expect(offered).toEqual({
      dev: "Stop, Ask for a change, Reject",
      peer: "",
      boss: "Stop, Approve, Ask for a change, Reject",
      root: "Trace, Stop, Approve, Ask for a change, Reject",
    });
    await pages.boss.getByLabel("Raw").check();
    await shows(pages.boss, '"what": "a"');
    await press(pages.boss, "Approve");
    await shows(pages.dev, "Approved by boss");
    // The plugin's tool does not say what it has read, so its result closes the session to those who were watching.
    await shows(pages.peer, "There is no session");
    expect(await pages.peer.locator(".request").count()).toBe(0);
  });
});
