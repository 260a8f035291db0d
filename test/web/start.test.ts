import type { Page } from "playwright-core";
import { describe, expect, test } from "vitest";
import { agent, agentItem, definition, flowItem, reference } from "../support/flows.js";
import { reading, STYLE, TICKET } from "../support/inputs.js";
import { DARK_PHONE, flawsOf, press, shows, useSite } from "./browser.js";
import { needsStack } from "./stack.js";

const plainFlow = (id: number, fields = {}) => flowItem(id, definition([agent("solo")]), fields);

const INNER = reference(7, "1.0.0", "flow");
const PASSED = Object.entries({ id: "7", notes: "From above", urgent: "false" }).map(([field, from]) => ({
  ...{ from, literal: true },
  as: `inputs.ticket.${field}`,
}));
const OUTER = definition([{ name: "inner", type: "SubFlowComponent", flow: INNER, inputs: PASSED }], {
  include: [INNER],
});

describe.runIf(needsStack())("the start form", () => {
  const site = useSite({
    "catalog/ticket.yml": flowItem(7, reading({ ticket: TICKET, style: STYLE }), { visibility: "restricted" }),
    "catalog/plain.yml": plainFlow(8),
    "catalog/helper.yml": agentItem(9, "Helper", { enabled_in: ["acme/app"] }),
    "catalog/wide.yml": plainFlow(10, { visibility: "public", enabled_in: ["acme"] }),
    "catalog/outer.yml": flowItem(11, OUTER),
  });
  const sessionCount = async () => (await site.server.client.sessions.list({ limit: 100 })).length;
  const marked = (page: Page) =>
    page.locator("[aria-invalid=true]").evaluateAll((fields) => fields.map((one) => one.getAttribute("name")));
  const given = (page: Page) => page.getByRole("region", { name: "Inputs" }).locator("dd").allTextContents();
  const focused = (page: Page) => page.locator(":focus").getAttribute("name");

  test("on a phone it names and shows what is missing, outlasts a reload, and sends values unchanged", async () => {
    site.server.play({ solo: ["Done."] });
    const before = await sessionCount();
    const page = await site.signedIn("maintainer", "/catalog/7", {
      ...DARK_PHONE,
      viewport: { width: 360, height: 420 },
    });
    await shows(page, "The ticket's number");
    await press(page, "Start flow");
    await shows(page, "Fill in notes.");
    expect(await marked(page)).toEqual(["ticket.id", "ticket.notes"]);

    await page.getByLabel("notes").fill("  first\n\nsecond\n");
    await page.getByLabel("id integer").fill("12,5");
    await page.getByLabel("labels").fill('{"a": 1}');
    await press(page, "Start flow");
    await shows(page, "labels must be a list in JSON");
    await expect.poll(() => focused(page)).toBe("ticket.id");
    for (const part of [page.getByLabel("id integer"), page.getByText("id must be a whole number")]) {
      const { y, height } = await part.boundingBox();
      expect(y > 0 && y + height < 420).toBe(true);
    }
    expect(await flawsOf(page)).toEqual([]);

    await page.getByLabel("id integer").fill("12345678901234567891");
    await page.getByLabel("labels").fill("[9007199254740993]");
    await page.getByRole("checkbox", { name: "urgent" }).check();
    await page.getByLabel("Goal").fill("Triage it");
    await page.getByLabel("Branch").fill("main");
    await page.getByLabel("Project").fill("acme/platform");
    const values = () =>
      page
        .locator(".start :is(input, textarea)")
        .evaluateAll((all: HTMLInputElement[]) =>
          all.map((one) => (one.type === "checkbox" ? one.checked : one.value)),
        );
    const filled = await values();
    await page.reload();
    await expect.poll(values).toEqual(filled);

    await press(page, "Start flow");
    await shows(page, "is not enabled in acme/platform");
    await expect.poll(() => focused(page)).toBe("place");
    expect(await sessionCount()).toBe(before);

    await page.getByLabel("Project").fill("acme/app");
    await press(page, "Start flow");
    await shows(page, "Finished after");
    expect(site.server.requests[0].messages.at(-1)).toMatchObject({
      text: String.raw`{'id': 12345678901234567891, 'notes': '  first\n\nsecond\n', 'urgent': True, 'labels': [9007199254740993]} {}`,
    });
    await expect
      .poll(() => given(page))
      .toEqual(["12345678901234567891", "  first\n\nsecond\n", "true", "[9007199254740993]"]);
    await page.goBack();
    await expect.poll(() => page.getByLabel("notes").inputValue()).toBe("");
  });

  test("start_flow and a sub-flow pass inputs, and the child's page shows what it was given", async () => {
    const inputs = { ticket: { id: 8, notes: "From a call", urgent: true } };
    const call = { start_flow: { flow: { name: "catalog_flow", item_id: 7, inputs }, wait: true } };
    site.server.play({ relay: [{ call }, "Done."], "*": ["Got {{ message }}"] });
    const page = await site.signedIn("developer", "/catalog/11");
    await press(page, "Start flow");
    await shows(page, "Got {'id': 7, 'notes': 'From above', 'urgent': False}");

    await page.goto(`${site.server.url}/catalog/101`);
    await press(page, "Start flow");
    await page.getByRole("link", { name: /Flow 7/ }).click();
    await expect.poll(() => given(page)).toEqual(["8", "From a call", "true"]);
    await page.goBack();
    await shows(page, "Finished after");
  });

  test("a blank message is refused, and a blank goal's default is stated before and after", async () => {
    site.server.play({ solo: ["Done."] });
    const page = await site.signedIn("developer", "/catalog/9");
    await page.getByLabel("Message").fill(" \n");
    await press(page, "Start chat");
    await shows(page, "Write a message.");
    expect(await marked(page)).toEqual(["goal"]);

    await page.goto(`${site.server.url}/catalog/8`);
    await shows(page, "If it is blank, the flow's description is the goal.");
    await press(page, "Start flow");
    await shows(page, "Finished after");
    expect(await page.locator(".said").innerText()).toMatch(/^No goal was given.*description.*\s+Does job 8\.$/);
    await page.getByRole("link", { name: "Sessions", exact: true }).click();
    expect(await page.locator(".session-row .gist").first().innerText()).toBe("Default goal: Does job 8.");
  });

  test("starting again after a lost response, a new version and a reload gives one session, of the version shown", async () => {
    site.server.play({ solo: ["Done."] });
    const before = await sessionCount();
    const page = await site.signedIn("developer", "/catalog/8");
    await page.getByLabel("Goal").fill("Once");
    await shows(page, "Runs version 1.0.0.");
    await site.server.client.catalog.publish({ file: "plain.yml", source: plainFlow(8, { version: "2.0.0" }) });
    // The server gets the next start, and the page never hears of its answer.
    await page.evaluate(`{
      const send = fetch;
      window.fetch = (url, init) =>
        send(url, init).then((response) => (init.method === "POST" ? Promise.reject(new Error("Lost")) : response));
    }`);
    await press(page, "Start flow");
    await shows(page, "Cannot reach");
    await page.reload();
    await press(page, "Start flow");
    await shows(page, "Finished after");
    await page.getByRole("link", { name: "Version 1.0.0" }).click();
    expect(await sessionCount()).toBe(before + 1);

    await page.getByLabel("Goal").fill("Once");
    await press(page, "Start flow");
    await shows(page, "Finished after");
    expect(await sessionCount()).toBe(before + 2);
  });

  test("the project field suggests the user's projects, never starts as a group, and follows a pin", async () => {
    site.server.play({ solo: ["Done."] });
    const { catalog } = site.server.client;
    const source = plainFlow(10, { visibility: "public", version: "1.1.0" });
    await catalog.publish({ file: "wide.yml", source });
    const maintainer = await site.server.client.as("maintainer");
    for (const _ of Array(20)) await maintainer.sessions.create({ namespace: "acme", run: { item: 10 }, goal: "Up" });

    const page = await site.signedIn("maintainer", "/catalog/10");
    const suggested = () => page.locator("datalist option").evaluateAll((all) => all.map(({ value }) => value).sort());
    await expect.poll(suggested).toEqual(["acme/app", "acme/platform"]);
    expect(await page.getByLabel("Project").inputValue()).toBe("");
    await press(page, "Start flow");
    await shows(page, "Choose a project.");
    await page.getByLabel("Project").fill("ME/Plat");
    await expect.poll(suggested).toEqual(["acme/platform"]);
    await page.getByLabel("Project").fill("acme/platform");
    await shows(page, "Runs version 1.0.0, which is pinned for acme/platform.");
  });
});
