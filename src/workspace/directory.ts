import { dirname, join } from "node:path";
import type { SandboxSetting } from "../config/sandbox.js";
import type { Exclusions } from "../core/exclusions.js";
import { changesIn } from "./changes.js";
import { identityVariables } from "./commit-identity.js";
import { type DryRun, requireConfinement, withholdPush } from "./dry-run.js";
import { localFiles } from "./files.js";
import { executeGit, hostGit, linesOf, orNothing } from "./git.js";
import { hasLfs } from "./lfs.js";
import { LFS_FILTER, newObjects, requirePointers } from "./lfs-pointers.js";
import { inTurn } from "./lock.js";
import { type Mount, SANDBOX_HOME } from "./mounts.js";
import { networkAccess } from "./network/proxy.js";
import { denied, isWithin } from "./paths.js";
import { chooseRemote, planPush, recordPush } from "./push.js";
import { outcomeOf, runCommand, Sandbox } from "./sandbox.js";
import { physicalPath, Tree } from "./tree.js";
import { configuredPaths, guardRepository } from "./user-repository.js";
import type { Command, Workspace } from "./workspace.js";

export interface DirectoryOptions {
  sandbox: SandboxSetting;
  /** Kept from file tools and commands: the data directory and the configuration file. */
  hidden: readonly string[];
  /** The URLs that no command may reach. */
  ownServices?: readonly string[];
  exclusions?: Exclusions;
  dryRun?: DryRun;
  /** Refuses commands if there is no sandbox, as a dry run does. */
  confined?: boolean;
  signal: AbortSignal;
  notify(message: string): void;
}

/** A user's own directory, which need not be a git repository. */
export function directoryWorkspace(directory: string, options: DirectoryOptions): Workspace {
  const { sandbox: setting, signal, notify, dryRun } = options;
  const tree = new Tree(directory, options.hidden, options.exclusions);
  const { root } = tree;
  // A dry run's copy often lies inside the person's repository, which git must not find from there.
  const ceiling = dryRun && { GIT_CEILING_DIRECTORIES: dirname(root) };
  const host = { cwd: root, env: ceiling, signal };
  const git = hostGit(host);
  let warned = false;

  async function runLocally(command: Command, seconds: number): Promise<string> {
    const bare = new Sandbox({ root, setting, hidden: [], mounts: [], signal });
    if (dryRun || options.confined) await requireConfinement(bare);
    const absence = await bare.absence();
    if (absence) {
      if (!warned) notify(`Commands run without a sandbox, with all your rights, because ${absence}.`);
      warned = true;
      return runCommand(bare, { argv: [], seconds }, command);
    }
    const [hidden, env] = await Promise.all([untrackedHidden(), identity()]);
    const excluded = hidden.filter((path) => isWithin(root, path)).map((path) => `/${tree.nameOf(path)}\n`);
    const excludes: Mount = { kind: "text", path: join(SANDBOX_HOME, ".config/git/ignore"), text: excluded.join("") };
    const filter = (await hasLfs()) ? `${LFS_FILTER.join("\n")}\n` : "";
    const settings: Mount = { kind: "text", path: join(SANDBOX_HOME, ".config/git/config"), text: filter };
    const guard = await guardRepository(root, git);
    try {
      const mounts = [...guard.mounts, excludes, settings];
      const sandbox = new Sandbox({ root, setting, hidden, mounts, env: { ...env, ...ceiling }, signal });
      const network = command.kind === "git" || dryRun ? undefined : networkAccess(setting, options.ownServices);
      return await runCommand(sandbox, { argv: [], seconds, network }, command);
    } finally {
      await guard.release();
    }
  }

  /** Masking a committed file hides nothing, since git has it, and `git commit -a` would commit the mask. */
  async function untrackedHidden(): Promise<string[]> {
    const names = tree.hidden.filter((path) => isWithin(root, path)).map((path) => tree.nameOf(path));
    const listed = names.length > 0 ? await git(["ls-files", "-z", "--", ...names]).catch(orNothing) : "";
    const tracked = listed?.split("\0") ?? [];
    return tree.hidden.filter((path) => !tracked.includes(tree.nameOf(path)));
  }

  /** The sandbox has no home directory for git to find the user's name in. */
  async function identity(): Promise<NodeJS.ProcessEnv> {
    const ident = await git(["var", "GIT_AUTHOR_IDENT"]).catch(orNothing);
    const [, name, email] = /^([^<]*) <([^>]*)>/.exec(ident ?? "") ?? [];
    return name === undefined || email === undefined ? {} : identityVariables({ name, email });
  }

  async function remotes(): Promise<string[]> {
    const names = linesOf(await git(["remote"]));
    return names.includes("origin") ? [...new Set(["origin", ...names])] : names;
  }

  async function push(words: readonly string[], seconds: number): Promise<string> {
    const plan = await planPush(words, await remotes(), git);
    const present = linesOf(await git(["for-each-ref", "--format=%(objectname)", `refs/remotes/${plan.remote}`]));
    const outgoing = { wanted: plan.updates.map(({ commit }) => commit), present };
    await requirePointers(await changesIn(outgoing, git), git);
    if (dryRun) return withholdPush(plan, outgoing, git, dryRun);
    // Duet pushes without hooks, and it is a hook that uploads LFS objects otherwise.
    if (!plan.dryRun && (await newObjects(outgoing, git)).length > 0 && (await hasLfs())) {
      outcomeOf(await executeGit(host, ["lfs", "push", plan.remote, ...outgoing.wanted], { seconds }), seconds);
    }
    const args = ["push", "--recurse-submodules=check", "--no-follow-tags", plan.remote, ...plan.args];
    const output = outcomeOf(await executeGit(host, args, { seconds }), seconds);
    await recordPush(plan, git).catch(orNothing);
    return output;
  }

  /** Duet downloads the remote's branches. The rest is a fetch or pull from the repository itself, in the sandbox. */
  async function download(subcommand: string, words: readonly string[], seconds: number): Promise<string> {
    const flags = words.filter((word) => word.startsWith("-"));
    const [named, ...branches] = words.filter((word) => !word.startsWith("-"));
    const remote = chooseRemote(named, await remotes());
    const prune = flags.includes("--prune") || flags.includes("-p") ? ["--prune"] : [];
    // Branches are fetched by name. Otherwise one that is gone from the remote, or that a single-branch clone does not
    // follow, would be read from an old copy.
    const wanted = branches.map((given) => {
      const [, force = "", branch = "", destination = ""] = /^(\+?)(?:refs\/heads\/)?([^:]*)(.*)/s.exec(given) ?? [];
      const copy = `refs/remotes/${remote}/${branch}`;
      return { download: `+refs/heads/${branch}:${copy}`, local: force + copy + destination };
    });
    const refspecs = wanted.map(({ download }) => download);
    const args = ["fetch", "--no-recurse-submodules", "--no-auto-gc", ...prune, remote, ...refspecs];
    const fetched = outcomeOf(await executeGit(host, args, { seconds }), seconds);
    const refs = wanted.map(({ local }) => local);
    if (subcommand === "fetch") {
      return refs.length > 0
        ? fetched + (await runLocally({ kind: "git", args: ["fetch", ".", ...refs] }, seconds))
        : fetched;
    }
    if (refs.length === 0) refs.push(await git(["rev-parse", "--symbolic-full-name", "@{upstream}"]));
    return fetched + (await runLocally({ kind: "git", args: ["pull", ...flags, ".", ...refs] }, seconds));
  }

  function run(command: Command, timeoutSeconds: number): Promise<string> {
    const seconds = Math.min(timeoutSeconds, setting.max_seconds);
    const [subcommand, ...words] = command.kind === "git" ? command.args : [];
    if (subcommand === "push") return push(words, seconds);
    if (subcommand === "fetch" || subcommand === "pull") return download(subcommand, words, seconds);
    return runLocally(command, seconds);
  }

  // One thing at a time: git must not run outside the sandbox until the last command's guard has been released.
  return {
    ...localFiles(tree, signal, (target, make) =>
      inTurn(root, async () => {
        if ((await configuredPaths(root, git)).map(physicalPath).includes(target)) throw denied(tree.nameOf(target));
        await make();
      }),
    ),
    run: (command, timeoutSeconds) => inTurn(root, () => run(command, timeoutSeconds)),
  };
}
