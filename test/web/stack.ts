/** Which browser a file's tests drive, and which store and directory are behind the pages. */
import { readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { type Browser, chromium, firefox } from "playwright-core";
import { expect } from "vitest";
import { parse, stringify } from "yaml";
import { z } from "zod";
import { type GitLabSeed, startFakeGitLab } from "../../src/testing/index.js";
import type { Setup } from "../support/duet.js";
import { chromiumPath, firefoxPath, needs } from "../support/needs.js";
import { startServer, type TestServer, tokenOf } from "../support/server.js";

/** With `sqlite`, users and projects come from duet.yml. With `postgres`, they come from the fake GitLab. */
const STACKS = ["chromium,sqlite", "chromium,postgres", "firefox,sqlite", "firefox,postgres"] as const;

/** Each file runs once, on the first stack unless it is named here. DUET_TEST_STACK puts every file on one. */
const SPREAD: Record<string, (typeof STACKS)[number]> = {
  "approvals.test.ts": "firefox,postgres",
  "lists.test.ts": "chromium,postgres",
  "session.test.ts": "chromium,postgres",
  "start.test.ts": "firefox,sqlite",
};

export function stack() {
  const name = process.env.DUET_TEST_STACK || (SPREAD[basename(expect.getState().testPath ?? "")] ?? STACKS[0]);
  const [browser, store] = z
    .enum(STACKS, `DUET_TEST_STACK must be one of: ${STACKS.join("  ")}`)
    .parse(name)
    .split(",");
  return { browser, store };
}

/** Whether this machine has the file's stack: `describe.runIf(needsStack())(...)`. */
export function needsStack(): boolean {
  const { browser, store } = stack();
  return needs(browser, ...(store === "postgres" ? [store] : []));
}

/** Firefox is the system's own, driven through WebDriver BiDi. Its colour scheme is fixed when it starts. */
export function launch(isDark: boolean, downloadsPath: string): Promise<Browser> {
  if (stack().browser === "chromium") return chromium.launch({ executablePath: chromiumPath(), downloadsPath });
  return firefox.launch({
    channel: "moz-firefox",
    executablePath: firefoxPath(),
    downloadsPath,
    firefoxUserPrefs: { "layout.css.prefers-color-scheme.content-override": isDark ? 0 : 1 },
  });
}

/** Serves a directory. On PostgreSQL, the users, groups and projects of its duet.yml move to a fake GitLab first. */
export function startSite(setup: Setup & { dir: string }): Promise<TestServer> {
  return stack().store === "postgres" ? startOnGitLab(setup) : startServer(setup);
}

async function startOnGitLab(setup: Setup & { dir: string }): Promise<TestServer> {
  const file = join(setup.dir, "duet.yml");
  const { users, ...config } = parse(readFileSync(file, "utf8"));
  const people = mapValues(users, ({ id, admin, bot }, name) => ({ id, admin, bot, token: tokenOf(name) }));
  const gitlab = await startFakeGitLab({
    users: { ...people, "duet-bot": { id: 9000, bot: true } },
    groups: mapValues(config.groups, ({ id, members }) => ({ id, members: { ...members, "duet-bot": "maintainer" } })),
    projects: mapValues(config.projects, ({ id, members, public: isPublic }) => ({
      ...{ id, members, visibility: isPublic ? "public" : "private" },
      files: { "README.md": "A project.\n" },
    })),
  } as GitLabSeed);
  writeFileSync(file, stringify({ ...config, directory: "gitlab" }));
  const env = { GITLAB_URL: gitlab.url, GITLAB_TOKEN: gitlab.token("duet-bot"), ...setup.env };
  const server = await startServer({ ...setup, env });
  return { ...server, stop: () => server.stop().finally(() => gitlab.close()) };
}

function mapValues(table: object, map: (value, key: string) => object) {
  return Object.fromEntries(Object.entries(table).map(([key, value]) => [key, map(value ?? {}, key)]));
}
