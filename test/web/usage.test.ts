import { describe, expect, test } from "vitest";
import { FORMULA, FORMULA_NAME, metered, organization, runAs, THREE_CALLS } from "../spending/support.js";
import { DARK_PHONE, flawsOf, press, shows, useSite } from "./browser.js";
import { needsStack } from "./stack.js";

describe.runIf(needsStack())("the Usage page", () => {
  const site = useSite(() => organization("quotas: [{ per: user, period: month, tokens: 500 }]\n"));

  test("a warning leads to it, and it charts and exports what the person may see", async () => {
    const { client, play } = site.server;
    play(metered(0.25));
    await Promise.all(["maintainer", "developer"].map((user) => runAs(client, user, THREE_CALLS)));
    play(metered());
    await runAs(client, "maintainer", FORMULA);

    const page = await site.signedIn("maintainer", "/sessions");
    await shows(page, "The user maintainer has used 80% or more of the quota of 500 tokens a month.");
    // The report arrives only after something has been typed, which must stay.
    await page.evaluate(`{
      const [send, typed] = [fetch, new Promise((resolve) => addEventListener("input", resolve))];
      window.fetch = (...args) => typed.then(() => send(...args));
    }`);
    await page.getByRole("link", { name: "See usage" }).click();
    await page.getByLabel("Project or group").fill("acme/");
    await shows(page, "400 of 500 tokens a month");
    expect(await page.getByLabel("Project or group").inputValue()).toBe("acme/");
    await page.getByLabel("Project or group").fill("");
    const rows = async () => (await page.locator("tbody tr, tfoot tr").allInnerTexts()).map((row) => row.split("\t"));
    expect((await rows()).map((cells) => [cells[0], ...cells.slice(-2)])).toEqual([
      ["Three", "300", "$0.75"],
      [FORMULA_NAME, "100", "unpriced"],
      ["Total", "400", "$0.75+"],
    ]);
    const heights = await page.locator(".bar > div").evaluateAll((bars) => bars.map(({ style }) => style.height));
    expect(heights).toEqual(["75%", "25%"]);
    await page.getByText("Each day").click();
    await expect.poll(() => page.locator("details tbody").innerText()).toMatch(/^\d{4}-\d\d-\d\d\t.*\$0\.75/m);
    expect(await flawsOf(page)).toEqual([]);

    await page.getByLabel("Project or group").fill("acme/app");
    await page.keyboard.press("Enter");
    await shows(page, "These are everyone's sessions.");
    await page.getByRole("combobox", { name: /^By/ }).selectOption("user");
    await page.getByRole("rowheader", { name: "developer" }).waitFor();
    await press(page, "Download CSV");
    const csv = /^\ufeffday,user,.*\n.*"developer",3,.*,0\.750000,0\n.*"maintainer",4,.*,0\.750000,1\n$/;
    await expect.poll(site.downloads).toEqual([expect.stringMatching(csv)]);
    const phone = await site.signedIn("maintainer", page.url(), DARK_PHONE);
    await phone.getByRole("rowheader", { name: "developer" }).waitFor();
    expect(await flawsOf(phone)).toEqual([]);
  });
});
