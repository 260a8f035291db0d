import type { Page } from "playwright-core";
import { describe, expect, test } from "vitest";
import { agent, agentItem, definition, flowItem, human } from "../support/flows.js";
import { DARK_PHONE, flawsOf, shows, useSite } from "./browser.js";
import { needsStack } from "./stack.js";

describe.runIf(needsStack())("the list of sessions", () => {
  const site = useSite({
    "catalog/asking.yml": flowItem(7, definition([agent("writer"), human("check", "writer")]), { name: "Sign-off" }),
    "catalog/plain.yml": flowItem(8, definition([agent("writer")]), { visibility: "public", enabled_in: ["acme"] }),
    "catalog/helper.yml": agentItem(9, "Helper", { enabled_in: ["acme/app"] }),
  });
  async function started(user: string, item: number, goal: string, project = "acme/app") {
    const { sessions } = await site.server.client.as(user);
    return sessions.wait((await sessions.start({ project, run: { item }, goal })).id);
  }
  const goals = (page: Page) => page.locator(".session-row .gist").allInnerTexts();

  test("an approval comes first, however many chats were started after it", async () => {
    site.server.play({ "*": ["Done."] });
    await started("developer", 7, "Approve me");
    // All 102 at once would wait too long for a database connection on a busy machine.
    for (const _ of Array(17)) await Promise.all(Array.from({ length: 6 }, () => started("developer", 9, "Hello")));
    const page = await site.signedIn("developer", "/");
    const expected = ["Approve me", ...Array(25).fill("Hello")];
    await expect.poll(() => goals(page)).toEqual(expected);
    expect(await page.getByRole("region", { name: "Waiting for you" }).getByRole("link").count()).toBe(1);
    await page.getByLabel("Status").selectOption("waiting");
    // Until its answer comes, the page keeps the rows that it had, which are the same.
    await page.reload();
    await shows(page, "Newest first");
    expect(await goals(page)).toEqual(expected);
  });

  test("filters match parts of names in any case, and goals are searched as text", async () => {
    site.server.play({ "*": ["Done."] });
    await started("maintainer", 8, "Raise the ÜBER limit to 100%", "acme/platform");
    await started("maintainer", 8, "Raise the limit to 1000");
    const page = await site.signedIn("maintainer", "/sessions", DARK_PHONE);
    const [platform, app] = ["Raise the ÜBER limit to 100%", "Raise the limit to 1000"];
    for (const [label, text, expected] of [
      ["Project", "PLAT", [platform]],
      ["Project", "Acme/", [app, platform]],
      ["User", "nobody", []],
      ["User", "Maint", [app, platform]],
      ["Search", "100% über", [platform]],
      ["Search", "l_mit", []],
      ["Search", "FLOW 8 /app", [app]],
    ] as const) {
      await page.getByLabel(label).fill(text);
      await page.keyboard.press("Enter");
      await expect.poll(() => goals(page), { message: text }).toEqual(expected);
    }
    expect(await flawsOf(page)).toEqual([]);
    await page.reload();
    await expect.poll(() => goals(page)).toEqual([app]);
  });
});
