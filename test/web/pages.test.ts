import { describe, expect, test } from "vitest";
import type { ModelRequest } from "../../src/core/model.js";
import { scriptedModel } from "../../src/testing/index.js";
import { agent, agentItem, definition, delegate, flowItem, reference, startFlow } from "../support/flows.js";
import { DARK_PHONE, flawsOf, press, shows, useSite } from "./browser.js";
import { needsStack } from "./stack.js";

const REVIEWER = "ai-catalog/agents/Risk reviewer (41)";
const WRITER = "ai-catalog/agents/Note writer (42)";
const RELEASE = {
  lead: [{ calls: [delegate(REVIEWER, "Judge the risk."), delegate(WRITER, "Write the note.")] }, "Ready.", "Shorter."],
  "Risk reviewer": ["The risk is **low**."],
  "Note writer": ["The form is gone."],
};
const EDIT = { edit_file: { file_path: "sum.js", old_str: "a - b", new_str: "a + b" } };

describe.runIf(needsStack())("the pages", () => {
  const site = useSite({
    "catalog/editor.yml": flowItem(
      7,
      definition([agent("editor", { toolset: ["edit_file"], require_tool_approval: true })], {
        coding_environment: "full",
      }),
    ),
    "catalog/plain.yml": flowItem(8, definition([agent("solo")])),
    "catalog/own.yml": flowItem(10, definition([agent("solo")]), { visibility: "private", enabled_in: [] }),
    "catalog/helper.yml": agentItem(9, "Helper", { enabled_in: ["acme/app"] }),
  });
  async function started(item: number, goal = "The goal", user = "developer") {
    const { sessions } = await site.server.client.as(user);
    return sessions.wait((await sessions.start({ project: "acme/app", run: { item }, goal })).id);
  }

  test("a person signs in, starts flow 100, watches its subagents, reloads, approves and sees it finish", async () => {
    const script = scriptedModel({ agents: RELEASE });
    let release = () => {};
    const held = new Promise<void>((resolve) => {
      release = resolve;
    });
    site.server.play({
      ...script,
      async complete(request: ModelRequest) {
        if (request.caller.agent === "Note writer") await held;
        return script.complete(request);
      },
    });
    const page = await site.open("/");
    await page.getByLabel("Token").fill("wrong");
    await press(page, "Sign in");
    await page.getByRole("alert").waitFor();
    await page.getByLabel("Token").fill("token-of-developer");
    await press(page, "Sign in");
    await shows(page, "No sessions yet");
    await page.getByRole("link", { name: "Catalog", exact: true }).click();
    await page.getByRole("link", { name: /Release check/ }).click();
    await page.getByLabel("Goal").fill("Drop the legacy form");
    await press(page, "Start flow");

    const subagents = () => page.locator(".subagent").allInnerTexts();
    const halfway = [expect.stringContaining("The risk is low."), expect.stringContaining("Working…")];
    await expect.poll(subagents).toEqual(halfway);
    await page.reload();
    await expect.poll(subagents).toEqual(halfway);
    release();
    await shows(page, "Release this? Ready.");
    expect(await page.locator(".node.waiting").textContent()).toContain("sign_off");
    await press(page, "Approve");
    await shows(page, /^Finished after/);
    await shows(page, "Approved by developer");
    expect(await subagents()).toEqual([halfway[0], expect.stringContaining("The form is gone.")]);
    expect(await page.locator(".usage tfoot").innerText()).toMatch(/Total\s+4/);

    await press(page, "Sign out");
    await page.reload();
    await page.getByLabel("Token").waitFor();
  });

  test("the form of a private flow that is enabled nowhere offers the flow's own project", async () => {
    const page = await site.signedIn("maintainer", "/catalog/10");
    expect(await page.getByLabel("Project").inputValue()).toBe("acme/app");
  });

  test("what waits comes first, and is answered by keyboard alone; a half-written reply outlasts a reload", async () => {
    site.server.play({ ...RELEASE, solo: ["Done."] });
    const { id } = await started(100, "Waits");
    await started(8, "Newer");
    const page = await site.signedIn("developer", "/");
    await expect.poll(() => page.locator(".session-row .gist").first().innerText()).toBe("Waits");
    const tabTo = async (text: string) => {
      await shows(page, text);
      while (!(await page.locator("a:focus, button:focus").filter({ hasText: text }).count()))
        await page.keyboard.press("Tab");
      await page.keyboard.press("Enter");
    };
    await tabTo("Waits");
    await tabTo("Ask for a change");
    await page.getByLabel("What should change?").pressSequentially("Make it short");
    await page.reload();
    await page.getByLabel("What should change?").press("Control+Enter");
    await shows(page, "Release this? Shorter.");
    await tabTo("Reject");
    await shows(page, "sign_off was rejected by developer");
    expect((await site.server.transcript(id)).requests.flatMap(({ answer }) => answer ?? [])).toMatchObject([
      { text: "Make it short" },
      { event: "reject" },
    ]);

    await page.goto(`${site.server.url}/sessions`);
    await page.getByLabel("Status").selectOption("failed");
    await expect.poll(() => page.locator(".session-row .gist").allInnerTexts()).toEqual(["Waits"]);
  });

  test("a web_url opens its session for its owner alone, with a diff to approve, and stop and retry", async () => {
    site.server.play({ editor: [{ call: EDIT }] });
    const { id } = await started(7);
    const shown = await site.server.fetchAs("developer")(`/api/duet/v1/sessions/${id}`);
    const { webUrl } = (await shown.json()) as { webUrl: string };
    const page = await site.signedIn("developer", webUrl);
    await expect.poll(() => page.locator(".request .diff").innerText()).toMatch(/sum\.js.*- a - b\n+\+ a \+ b/s);
    await press(page, "Stop");
    await shows(page, "The session was stopped");
    await press(page, "Retry");
    await shows(page, "wants to run");

    const other = await site.signedIn("guest", webUrl);
    await shows(other, `There is no session ${id}`);
    expect(await other.content()).not.toContain("sum.js");
  });

  test("a public item's page names no hidden place to an outsider", async () => {
    const source = agentItem(12, "Open", { visibility: "public", enabled_in: ["acme/platform"] });
    await site.server.client.catalog.publish({ file: "open.yml", source });
    await site.server.client.catalog.enable({ itemId: 12, place: "acme/platform" });
    const seenBy = async (user: string) => {
      const page = await site.signedIn(user, "/catalog/12");
      await shows(page, "Runs version");
      return page.locator("main").innerText();
    };
    expect(await seenBy("maintainer")).toMatch(/enabled_in:\s+- acme\/platform.*Enabled in\s+acme\/platform/s);
    const hidden = await seenBy("outsider");
    expect(hidden).toContain("enabled_in: []");
    expect(hidden).not.toContain("acme");
  });

  test("an item shows the flows that use it now apart from their superseded versions", async () => {
    const { catalog } = site.server.client;
    const visibility = "restricted";
    for (const version of ["1.0.0", "1.1.0"]) {
      const include = [reference(13, version)];
      const flow = definition([agent("lead", { subagents: include })], { include });
      await catalog.publish({ file: "a.yml", source: agentItem(13, "Shared", { version, visibility }) });
      await catalog.publish({ file: "b.yml", source: flowItem(14, flow, { version, visibility }) });
    }
    await catalog.enable({ itemId: 14, place: "acme/platform", version: "1.0.0" });
    const page = await site.signedIn("maintainer", "/catalog/13", DARK_PHONE);
    const rows = (name: string) => page.getByRole("list", { name, exact: true }).getByRole("listitem").allInnerTexts();
    await expect.poll(() => rows("Used by")).toEqual(["Flow 14 1.1.0\npins 1.1.0"]);
    expect(await rows("Used by superseded versions")).toEqual([
      "Flow 14 1.0.0\npins 1.0.0, still runs in acme/platform",
    ]);
    expect(await flawsOf(page)).toEqual([]);
  });

  test("a chat goes on in the page", async () => {
    site.server.play({ Helper: ["Hello.", "You said: {{ message }}"] });
    const page = await site.signedIn("developer", "/catalog/9");
    await page.getByLabel("Message").fill("Hi");
    await press(page, "Start chat");
    await page.getByLabel("Your reply").fill("again");
    await press(page, "Send");
    await shows(page, "You said: again");
  });

  test("scripts and remote images in a goal or a reply stay inert", async () => {
    const hostile = [
      "<script>window.ran = true</script>",
      '<img src="http://tracker.invalid/a.png" onerror="window.ran = true">',
      "![logo](http://tracker.invalid/b.png)",
      "[click](javascript:window.ran=true)",
    ].join("\n\n");
    site.server.play({ solo: [hostile] });
    const page = await site.signedIn("developer", `/sessions/${(await started(8, hostile)).id}`);
    await shows(page, "Finished after");
    expect(await page.getByText("<script>window.ran = true</script>").count()).toBe(2);
    expect(await page.locator("main :is(script, img, [href^=javascript])").count()).toBe(0);
    expect(await page.evaluate("window.ran")).toBeUndefined();
    const { headers } = await fetch(page.url());
    expect(headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self';/);
  });

  test("an unknown address gets a page that says so, and one under /api gets JSON", async () => {
    const page = await site.signedIn("developer", "/no/such/place");
    await shows(page, "There is no page /no/such/place.");
    await page.getByRole("link", { name: "Go to your sessions" }).click();
    await page.getByRole("heading", { name: "Sessions", exact: true }).waitFor();
    const answers = await Promise.all(
      ["/sesions", "/sessions/", "/api/v5"].map((path) => site.server.fetchAs("developer")(path)),
    );
    expect(answers.map(({ status, headers }) => `${status} ${headers.get("content-type")}`)).toEqual([
      "404 text/html; charset=UTF-8",
      "200 text/html; charset=UTF-8",
      "404 application/json",
    ]);
  });

  test("a link in quoted JSON ends at its quotation mark", async () => {
    site.server.play({ solo: ['It said {"url":"https://example.com/sessions/3","name":"Tour"}'] });
    const page = await site.signedIn("developer", `/sessions/${(await started(8)).id}`);
    await shows(page, "Finished after");
    expect(await page.locator(".markdown a").first().getAttribute("href")).toBe("https://example.com/sessions/3");
  });

  test("a session of 2,000 entries draws its last steps, and the rest on request", async () => {
    const calls = (round: number) => Array.from({ length: 100 }, (_, at) => ({ [`tool_${round}_${at}`]: {} }));
    site.server.play({ solo: [...Array.from({ length: 20 }, (_, round) => ({ calls: calls(round) })), "Done."] });
    const { id } = await started(8);
    expect((await site.server.client.sessions.entries(id)).length).toBeGreaterThan(2000);
    const page = await site.signedIn("developer", `/sessions/${id}`);
    await shows(page, "Finished after");
    expect(await page.locator(".call").count()).toBe(99);
    await press(page, /^Show .* earlier steps$/);
    await expect.poll(() => page.locator(".call").count()).toBe(2000);
    await page.locator(".call summary").first().click();
    await shows(page, 'The tool "tool_0_0" was not found.');
  });

  test.each([
    ["light, on a desk", { colorScheme: "light" }],
    ["dark, on a phone", DARK_PHONE],
  ] as const)("every page is accessible in %s", async (_, options) => {
    site.server.play({ ...RELEASE, editor: [{ call: EDIT }], "relay@0": [{ call: startFlow(8, "A part", true) }] });
    const [waiting, editing, failed] = [await started(100), await started(7), await started(101)];
    expect(await flawsOf(await site.open("/", options))).toEqual([]);
    const page = await site.signedIn("developer", "/", options);
    for (const [path, sign] of [
      ["/sessions", "Waiting for you"],
      [`/sessions/${waiting.id}`, "Usage"],
      [`/sessions/${editing.id}`, "Usage"],
      [`/sessions/${failed.id}`, "Chained sessions"],
      ["/catalog", "Release check"],
      ["/catalog/100", "Runs version"],
    ]) {
      await page.goto(site.server.url + path);
      await page.getByRole("main").getByText(sign).first().waitFor();
      expect(await flawsOf(page), path).toEqual([]);
    }
  });
});
