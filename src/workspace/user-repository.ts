import { existsSync } from "node:fs";
import { mkdir, readFile, rm, rmdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import { type Git, linesOf, orNothing } from "./git.js";
import { anchors, type Mount } from "./mounts.js";
import { isWithin } from "./paths.js";

/** What lets a command use the user's repository, but not leave anything in it that git would later execute. */
export interface Guard {
  mounts: Mount[];
  /** Call when the command has ended. */
  release(): Promise<void>;
}

export async function guardRepository(root: string, git: Git): Promise<Guard> {
  const dotGit = join(root, ".git");
  const located = await git(["rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir"]).catch(
    orNothing,
  );
  const [top, gitDir, common] = linesOf(located ?? "").map((path) => resolve(root, path));
  if (top !== root || !gitDir || !common) {
    // A repository that a command created would pass for the user's own on the next turn.
    return { mounts: [{ kind: "empty", path: dotGit }], release: () => rmdir(dotGit).catch(() => {}) };
  }

  await mkdir(join(common, "hooks"), { recursive: true });
  const redirections = ["commondir", "config.worktree"].flatMap((name) => [join(gitDir, name), join(common, name)]);
  const absent = redirections.filter((path) => !existsSync(path));
  const fixed = [
    ...["hooks", "modules", "worktrees"].map((name) => join(common, name)),
    ...redirections,
    ...(await configuredPaths(root, git)),
  ].filter((path) => existsSync(path));
  const config = join(common, "config");
  return {
    mounts: [
      { kind: "read", path: dotGit },
      ...fixed.flatMap((path) => anchors(root, path)),
      { kind: "write", path: common },
      { kind: "write", path: gitDir },
      ...fixed.map((path): Mount => ({ kind: "read", path })),
      { kind: "text", path: config, text: withoutCredentials(await readFile(config, "utf8")) },
    ],
    // A file that does not exist cannot be made read-only.
    async release() {
      for (const path of absent) await rm(path, { recursive: true, force: true });
    },
  };
}

/** The files in the working tree that git's configuration includes. */
export async function configuredPaths(root: string, git: Git): Promise<string[]> {
  const listed = (await git(["config", "--list", "--show-origin", "--name-only", "-z"]).catch(orNothing)) ?? "";
  const origins = listed
    .split("\0")
    .flatMap((field) => (field.startsWith("file:") ? resolve(root, field.slice(5)) : []));
  return [...new Set(origins)].filter((path) => isWithin(root, path));
}

function withoutCredentials(config: string): string {
  return config
    .replace(/(https?:\/\/)[^/\s]*@/gi, "$1")
    .replace(/^[ \t]*(extraheader|password|helper)[ \t]*=.*$/gim, "");
}
