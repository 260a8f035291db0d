import type { Page } from "playwright-core";
import { describe, expect, test } from "vitest";
import { ASKS, HOUR_MS, liveTokens, startWithApplication } from "../sign-in/support.js";
import { useClock } from "../support/clock.js";
import { flawsOf, press, shows, useBrowser } from "./browser.js";
import { needsStack } from "./stack.js";

describe.runIf(needsStack())("signing in and out", () => {
  const site = useBrowser(startWithApplication);

  /** A page that may leave for the fake GitLab. */
  async function open(path: string) {
    const page = await site.open(path);
    await page.route(`${site.server.gitlab.url}/**`, (route) => route.continue());
    return page;
  }

  /** A session of `dev` that waits for a reply. */
  async function waiting() {
    site.server.play({ a: ["Ready."] });
    const { sessions } = await site.server.client.as("dev");
    const { id } = await sessions.start({ project: "acme/app", run: { item: ASKS }, goal: "Go" });
    await sessions.wait(id);
    return `/sessions/${id}`;
  }

  async function signInWithToken(page: Page) {
    await page.getByLabel("Token").fill(site.server.gitlab.token("dev"));
    await page.keyboard.press("Enter");
    await shows(page, "Go on?");
  }

  test("a link leads through GitLab and back, and the sign-in outlasts its token until it is ended", async () => {
    const { gitlab, url } = site.server;
    const link = await waiting();
    const page = await open(link);
    await press(page, "Sign in with GitLab");
    await page.getByLabel("Username").fill("dev");
    await press(page, "Sign in");
    await press(page, "Cancel");
    await shows(page, "Duet was not authorized in GitLab.");
    expect([page.url(), await flawsOf(page)]).toEqual([url + link, []]);

    await press(page, "Sign in with GitLab");
    await press(page, "Authorize");
    await shows(page, "Go on?");
    expect([page.url(), await page.locator(".who").innerText()]).toEqual([url + link, "dev"]);
    const [{ access, refresh }] = liveTokens(gitlab);
    const kept: string = await page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])");
    const cookies = await page.context().cookies();
    expect(kept + JSON.stringify(cookies)).not.toMatch(new RegExp(`${access}|${refresh}`));

    useClock()(3 * HOUR_MS);
    await page.reload();
    await shows(page, "Go on?");
    expect(liveTokens(gitlab)).toMatchObject([{ access: expect.not.stringContaining(access) }]);

    const headers = {
      authorization: `Bearer ${/duet-browser-key[^"]+/.exec(kept)}`,
      cookie: cookies.map(({ name, value }) => `${name}=${value}`).join("; "),
    };
    const statusOfCopy = async () => (await site.server.fetchAs()("/api/duet/v1/user", { headers })).status;
    expect(await statusOfCopy()).toBe(200);
    await press(page, "Sign out");
    await page.getByLabel("Token").waitFor();
    expect(await statusOfCopy()).toBe(401);

    await page.goto(`${url}/sign-in?code=planted&state=planted`);
    await shows(page, "That sign-in was not begun in this tab.");
  });

  test("signing out removes the drafts of other tabs, also of one that is showing another site", async () => {
    const link = await waiting();
    const page = await open(link);
    await signInWithToken(page);
    const tabs = [page, await page.context().newPage(), await page.context().newPage()];
    const [, beside, away] = tabs;
    for (const tab of tabs) {
      await tab.goto(site.server.url + link);
      await tab.getByRole("textbox").fill("A private draft");
    }
    await away.reload();
    await expect.poll(() => away.getByRole("textbox").inputValue()).toBe("A private draft");
    await away.goto("about:blank");

    await press(page, "Sign out");
    await away.goto(site.server.url + link);
    for (const tab of tabs) {
      await tab.getByLabel("Token").waitFor();
      expect(await tab.evaluate("JSON.stringify([localStorage, sessionStorage])")).not.toContain("private draft");
    }
    await signInWithToken(beside);
    for (const tab of tabs) {
      await shows(tab, "Go on?");
      expect(await tab.getByRole("textbox").inputValue()).toBe("");
    }

    await page.route("**/sign-out", (route) => route.abort());
    await press(page, "Sign out");
    await shows(page, "This browser is signed out, but the server did not answer.");
  });
});
