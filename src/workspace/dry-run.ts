import { constants, existsSync } from "node:fs";
import { cp, lstat, mkdir, readdir, rename, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import type { SandboxSetting } from "../config/sandbox.js";
import { counted } from "../core/text.js";
import { DuetError, messageOf } from "../errors.js";
import { type Outgoing, revisionsOf } from "./changes.js";
import { type Git, hostGit, linesOf, orNothing } from "./git.js";
import { MIB } from "./limits.js";
import { withLock } from "./lock.js";
import { type Push, recordPush } from "./push.js";
import type { Sandbox } from "./sandbox.js";

/** A push that a dry run did not make. `log` has its commits with their diffs. */
export interface WithheldPush {
  branch: string;
  commit: string;
  summary: string;
  log: string;
}

/** Given to a workspace, this makes it a dry run's: it pushes nothing, and its commands have no network. */
export interface DryRun {
  withhold(push: WithheldPush): void;
}

/** A dry run never shares the host's network. Its setup reaches public hosts through the proxy. */
export function withoutHostNetwork(setting: SandboxSetting): SandboxSetting {
  return setting.network ? { ...setting, network: undefined } : setting;
}

/** Only the sandbox keeps a command from changing things outside the checkout. */
export async function requireConfinement(sandbox: Sandbox): Promise<void> {
  const absence = await sandbox.absence();
  if (!absence) return;
  throw new DuetError(
    "sandbox_unavailable",
    `A dry run runs commands only in a sandbox, and has none because ${absence}.`,
  );
}

/** Records a push in place of making it, and resolves to what git would have printed. */
export async function withholdPush(plan: Push, { present }: Outgoing, git: Git, dryRun: DryRun): Promise<string> {
  const lines = [`To ${plan.remote}`];
  for (const { branch, commit, localBranch = commit, force } of plan.updates) {
    const tracking = `refs/remotes/${plan.remote}/${branch}`;
    const before = await git(["rev-parse", "--verify", "--quiet", tracking]).catch(orNothing);
    const revisions = revisionsOf({ wanted: [commit], present: before ? [...present, before] : present });
    const count = Number(await git(["rev-list", "--count", "--stdin"], revisions));
    const options = ["--patch", "--reverse", "--no-ext-diff", "--no-textconv", "--no-color", "--format=commit %h%n%B"];
    const summary = `${force ? "Force-push" : "Push"} ${counted(count, "commit")} to ${branch}`;
    if (!plan.dryRun)
      dryRun.withhold({ branch, commit, summary, log: await git(["log", ...options, "--stdin"], revisions) });
    const change = before ? `   ${before.slice(0, 7)}..${commit.slice(0, 7)}` : " * [new branch]";
    lines.push(`${change}  ${localBranch} -> ${branch}`);
  }
  await recordPush(plan, git);
  return `${lines.join("\n")}\n`;
}

export interface CopyOptions {
  /** Paths that are not copied. */
  hidden: readonly string[];
  maxMb: number;
  signal: AbortSignal;
}

/** Copies a person's directory to `copy`, unless that is there already. Resolves to whether it did. */
export async function copyDirectory(source: string, copy: string, options: CopyOptions): Promise<boolean> {
  if (existsSync(copy)) return false;
  return withLock(dirname(copy), options.signal, async () => {
    if (existsSync(copy)) return false;
    const partial = `${copy}.partial`;
    await rm(partial, { recursive: true, force: true });
    await mkdir(partial, { recursive: true, mode: 0o700 });
    try {
      const copyTree = copier(source, options);
      await copyTree(source, partial, join(source, ".git"));
      await copyRepository(source, partial, copyTree, options.signal);
    } catch (error) {
      await rm(partial, { recursive: true, force: true });
      if (error instanceof DuetError) throw error;
      throw new DuetError("no_checkout", `The dry run cannot copy ${source}: ${messageOf(error)}`);
    }
    await rename(partial, copy);
    return true;
  });
}

type CopyTree = (from: string, to: string, except: string) => Promise<void>;

function copier(source: string, { hidden, maxMb, signal }: CopyOptions): CopyTree {
  let bytes = 0;
  async function copyTree(from: string, to: string, except: string): Promise<void> {
    signal.throwIfAborted();
    if (from === except || hidden.includes(from)) return;
    const stats = await lstat(from);
    bytes += stats.size;
    if (bytes > maxMb * MIB) {
      throw new DuetError(
        "no_checkout",
        `A dry run copies ${source}, which is over ${maxMb} MB (sandbox.max_disk_mb).`,
      );
    }
    // `cp` is given no directories, because it refuses to copy one into itself, where the data directory often lies.
    if (stats.isDirectory()) {
      await mkdir(to, { recursive: true });
      for (const name of await readdir(from)) await copyTree(join(from, name), join(to, name), except);
    } else if (stats.isFile() || stats.isSymbolicLink()) {
      await cp(from, to, { mode: constants.COPYFILE_FICLONE, preserveTimestamps: true, verbatimSymlinks: true });
    }
  }
  return copyTree;
}

/**
 * Gives the copy a repository of its own. In a linked work tree or a submodule, `.git` only points to the real one,
 * and a commit in the copy would otherwise land there.
 */
async function copyRepository(source: string, copy: string, copyTree: CopyTree, signal: AbortSignal): Promise<void> {
  const asked = ["rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir"];
  const located = await hostGit({ cwd: source, signal })(asked).catch(orNothing);
  const [top, gitDir, common] = linesOf(located ?? "").map((path) => resolve(source, path));
  if (top !== source || !gitDir || !common) return;
  const own = join(copy, ".git");
  await copyTree(common, own, join(common, "worktrees"));
  if (gitDir !== common) await copyTree(gitDir, own, join(gitDir, "commondir"));
  const configure = (...args: string[]): Promise<unknown> =>
    hostGit({ cwd: copy, signal })(["config", "--file", join(own, "config"), ...args]).catch(orNothing);
  await configure("--unset", "core.worktree");
  await configure("core.bare", "false");
  await rm(join(own, "config.worktree"), { force: true });
}
