import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { findOnPath } from "../../src/temporal/obtain.js";
import { imageArchive } from "./image.js";
import { postgresBinDir } from "./postgres.js";

/** Real flows and recordings that are not ours to ship, beside the repository when they are there at all. */
export const sharedDir = fileURLToPath(new URL("../../../shared", import.meta.url));

export function chromiumPath() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  return process.env.CHROMIUM_PATH ?? names.map((name) => findOnPath(name, process.env)).find(Boolean);
}

export function firefoxPath() {
  return process.env.FIREFOX_PATH ?? findOnPath("firefox-esr", process.env) ?? findOnPath("firefox", process.env);
}

const CHECKS: Record<string, () => unknown> = {
  shared: () => existsSync(sharedDir),
  chromium: chromiumPath,
  firefox: firefoxPath,
  postgres: postgresBinDir,
  image: () => existsSync(imageArchive),
  // Installed is not enough: some systems forbid the namespaces that it needs.
  bwrap: () => spawnSync("bwrap", ["--unshare-all", "--ro-bind", "/", "/", "true"]).status === 0,
};

/**
 * Whether this machine has all of `things`: `describe.runIf(needs("postgres"))(...)`. Any name but the ones above is
 * a program on the PATH. CI installs everything but `shared`, so there a missing one fails the file.
 */
export function needs(...things: string[]): boolean {
  const missing = things.filter((thing) => !(CHECKS[thing] ?? (() => findOnPath(thing, process.env)))());
  const required = missing.filter((thing) => thing !== "shared");
  if (process.env.CI === "true" && required.length > 0) throw new Error(`CI lacks ${required.join(" and ")}.`);
  for (const thing of missing) {
    process.stderr.write(
      `Skipping the tests that need ${thing === "shared" ? sharedDir : thing}: it is not available.\n`,
    );
  }
  return missing.length === 0;
}
