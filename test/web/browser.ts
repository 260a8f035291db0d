import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { acceptanceCopy, type Setup } from "../support/duet.js";
import { type Files, tempDir } from "../support/files.js";
import { type Postgres, startPostgres } from "../support/postgres.js";
import { type TestServer, tokenOf } from "../support/server.js";
import { launch, stack, startSite } from "./stack.js";

const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");

export const PHONE = { viewport: { width: 360, height: 740 } };
export const DARK_PHONE = { ...PHONE, colorScheme: "dark" } as const;

/** The server of the acceptance organization with these files, or of a directory, and a real browser. */
export function useSite(given: Files | (() => string) = {}) {
  return useBrowser((setup) => {
    const dir = typeof given === "function" ? given() : acceptanceCopy(given);
    return startSite({ ...setup, dir });
  });
}

/** Any server and a real browser, for the tests of one `describe`. The server must be started with `setup`. */
export function useBrowser<Server extends TestServer>(start: (setup: Pick<Setup, "env">) => Promise<Server>) {
  const isFirefox = stack().browser === "firefox";
  const browsers = new Map<boolean, Promise<Browser>>();
  let postgres: Postgres | undefined;
  let downloadsPath: string;
  function browser(isDark: boolean) {
    if (!browsers.has(isDark)) browsers.set(isDark, launch(isDark, downloadsPath));
    return browsers.get(isDark);
  }
  const site = {
    server: undefined as never as Server,
    /** A new browser profile at `path`. The test fails if a page throws, breaks its policy or asks another host. */
    async open(path: string, { colorScheme, ...options }: BrowserContextOptions = {}) {
      const context = isFirefox
        ? await (await browser(colorScheme === "dark")).newContext(options)
        : await (await browser(false)).newContext({ ...options, colorScheme });
      const page = await context.newPage();
      const offences: string[] = [];
      page.on("pageerror", (error) => offences.push(error.message));
      page.on("console", (message) => /Security.Policy|Trusted/.test(message.text()) && offences.push(message.text()));
      await context.route(
        (url) => url.origin !== site.server.url,
        (route) => {
          offences.push(route.request().url());
          return route.abort();
        },
      );
      onTestFinished(async () => {
        await context.close();
        expect(offences).toEqual([]);
      });
      page.setDefaultTimeout(60_000);
      await page.goto(new URL(path, site.server.url).href);
      return page;
    },
    /** The text of each saved file. Poll this, because Playwright has no `download` event for a blob in Firefox. */
    downloads: () => readdirSync(downloadsPath).map((name) => readFileSync(join(downloadsPath, name), "utf8")),
    async signedIn(user: string, path: string, options?: BrowserContextOptions) {
      const page = await site.open(path, options);
      await page.getByLabel("Token").fill(tokenOf(user));
      await page.keyboard.press("Enter");
      await page.getByRole("button", { name: "Sign out" }).waitFor();
      return page;
    },
  };
  async function serve() {
    postgres = stack().store === "postgres" ? await startPostgres() : undefined;
    site.server = await start({ env: postgres && { DUET_DATABASE_URL: postgres.url } });
  }
  beforeAll(async () => {
    downloadsPath = tempDir();
    await Promise.all([browser(false), serve()]);
  });
  afterAll(async () => {
    await Promise.all([site.server?.stop(), ...[...browsers.values()].map(async (one) => (await one).close())]);
    await postgres?.stop();
  });
  return site;
}

export const press = (page: Page | Locator, name: string | RegExp) =>
  page.getByRole("button", { name, exact: true }).click();
export const shows = (page: Page, text: string | RegExp) =>
  page.getByText(text).filter({ visible: true }).first().waitFor();

/** Breaches of WCAG that axe can find, colour contrast among them, and a page wider than its window. */
export async function flawsOf(page: Page): Promise<string[]> {
  // The notice that something is loading fades in, and has too little contrast on the way.
  await page.locator(".loading").first().waitFor({ state: "detached" });
  await page.evaluate(AXE);
  return page.evaluate(`axe.run().then(({ violations }) => [
    ...violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => id + ": " + html)),
    ...(document.documentElement.scrollWidth > innerWidth ? ["the page scrolls sideways"] : []),
  ])`);
}
