import { constants, existsSync } from "node:fs";
import { cp, lstat, mkdir, readdir, rename, rm, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import type { SandboxSetting } from "../config/sandbox.js";
import { counted } from "../core/text.js";
import { DuetError, messageOf } from "../errors.js";
import { type Outgoing, revisionsOf } from "./changes.js";
import { fieldsOf, type Git, hostGit, linesOf, orNothing } from "./git.js";
import { MIB } from "./limits.js";
import { withLock } from "./lock.js";
import { type Push, recordPush } from "./push.js";
import type { Sandbox } from "./sandbox.js";
import { physicalPath } from "./tree.js";

/** A push that a dry run did not make. `log` has its commits with their diffs. */
export interface WithheldPush {
  branch: string;
  commit: string;
  summary: string;
  log: string;
  /** What a merge request from the branch to `target` would show. It is `null` if that is unknown or too large. */
  pushed: { target: string; diffs: FileDiff[] } | null;
}

/** As GitLab's API has it. */
interface FileDiff {
  old_path: string;
  new_path: string;
  new_file: boolean;
  deleted_file: boolean;
  diff: string;
}

const PATCH = ["--patch", "--no-ext-diff", "--no-textconv", "--no-color"];
/** The diffs are kept in the journal. */
const MAX_DIFFS_LENGTH = 256 * 1024;

/** Given to a workspace, this makes it a dry run's: it pushes nothing, and its commands have no network. */
export interface DryRun {
  defaultBranch?: string;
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
    const summary = `${force ? "Force-push" : "Push"} ${counted(count, "commit")} to ${branch}`;
    if (!plan.dryRun) {
      const log = await git(["log", ...PATCH, "--reverse", "--format=commit %h%n%B", "--stdin"], revisions);
      const pushed = await changesAgainst(plan.remote, dryRun.defaultBranch, commit, git).catch(orNothing);
      dryRun.withhold({ branch, commit, summary, log, pushed: pushed ?? null });
    }
    const change = before ? `   ${before.slice(0, 7)}..${commit.slice(0, 7)}` : " * [new branch]";
    lines.push(`${change}  ${localBranch} -> ${branch}`);
  }
  await recordPush(plan, git);
  return `${lines.join("\n")}\n`;
}

async function changesAgainst(
  remote: string,
  defaultBranch: string | undefined,
  commit: string,
  git: Git,
): Promise<WithheldPush["pushed"]> {
  const refs = `refs/remotes/${remote}/`;
  const target = defaultBranch ?? (await git(["symbolic-ref", `${refs}HEAD`])).slice(refs.length);
  const diff = (...options: string[]): Promise<string> =>
    git(["diff", "--no-renames", "--submodule=short", ...options, `${refs}${target}...${commit}`]);
  const [whole, listed] = [await diff(...PATCH), fieldsOf(await diff("--name-status", "-z"))];
  const patches = `\n${whole}`.split("\ndiff --git ").slice(1);
  // A file that becomes a link has two patches.
  if (whole.length > MAX_DIFFS_LENGTH || patches.length !== listed.length / 2) return null;
  const diffs = patches.map((patch, index) => {
    const [status, path = ""] = listed.slice(2 * index);
    const hunks = /\n((?:@@|Binary files) .*)/s.exec(`${patch}\n`)?.[1] ?? "";
    return { old_path: path, new_path: path, new_file: status === "A", deleted_file: status === "D", diff: hunks };
  });
  return { target, diffs };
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
      await copyTree(source, partial, { except: join(source, ".git") });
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

type CopyTree = (from: string, to: string, how: { except: string; dereference?: boolean }) => Promise<void>;

function copier(source: string, { hidden, maxMb, signal }: CopyOptions): CopyTree {
  let bytes = 0;
  const copyTree: CopyTree = async (from, to, how) => {
    const { except, dereference = false } = how;
    signal.throwIfAborted();
    if (from === except || hidden.includes(from) || (dereference && !existsSync(from))) return;
    const stats = await (dereference ? stat : lstat)(from);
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
      for (const name of await readdir(from)) await copyTree(join(from, name), join(to, name), how);
    } else if (stats.isFile() || stats.isSymbolicLink()) {
      const links = { dereference, verbatimSymlinks: !dereference };
      await cp(from, to, { mode: constants.COPYFILE_FICLONE, preserveTimestamps: true, ...links });
    }
  };
  return copyTree;
}

/**
 * Gives the copy a repository of its own. In a linked work tree or a submodule, `.git` only points to the real one,
 * and a commit in the copy would otherwise land there. So it would through a symbolic link, and those are followed.
 */
async function copyRepository(source: string, copy: string, copyTree: CopyTree, signal: AbortSignal): Promise<void> {
  const asked = ["rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir"];
  const located = await hostGit({ cwd: source, signal })(asked).catch(orNothing);
  const [top, gitDir, common] = linesOf(located ?? "").map((path) => physicalPath(resolve(source, path)));
  if (top !== source || !gitDir || !common) return;
  const own = join(copy, ".git");
  await copyTree(common, own, { except: join(common, "worktrees"), dereference: true });
  if (gitDir !== common) await copyTree(gitDir, own, { except: join(gitDir, "commondir"), dereference: true });
  const configure = (...args: string[]): Promise<unknown> =>
    hostGit({ cwd: copy, signal })(["config", "--file", join(own, "config"), ...args]).catch(orNothing);
  await configure("--unset", "core.worktree");
  await configure("core.bare", "false");
  await rm(join(own, "config.worktree"), { force: true });
}
