import { changesIn, type Outgoing } from "./changes.js";
import { restoreTrailerHook } from "./commit-identity.js";
import { type DryRun, withholdPush } from "./dry-run.js";
import type { Environment } from "./environment.js";
import { DOWNLOADS, mentionsGit } from "./fetching.js";
import { confinedGit, GIT_LIMITS, orNothing } from "./git.js";
import { type LargeFiles, SKIP_DOWNLOADS } from "./lfs.js";
import { requirePointers } from "./lfs-pointers.js";
import type { Mirror } from "./mirror.js";
import { planPush, pushRefused, recordPush } from "./push.js";
import { outcomeOf, type Sandbox } from "./sandbox.js";
import { pack } from "./snapshot.js";
import type { Submodules } from "./submodules.js";
import type { Tree } from "./tree.js";
import type { Command } from "./workspace.js";

export interface CheckoutGitOptions {
  /** The session's directory, which holds `tree`. */
  directory: string;
  tree: Tree;
  mirror: Mirror;
  sandbox: Sandbox;
  environment: Environment;
  largeFiles: LargeFiles;
  submodules: Submodules;
  dryRun?: DryRun;
  /** Called for each branch before anything is pushed. Rejects to refuse. */
  authorizePush(update: { branch: string; force: boolean }): Promise<void>;
}

/** Runs a model's git commands in a checkout, and does for them whatever needs the network or the token. */
export class CheckoutGit {
  constructor(private readonly options: CheckoutGitOptions) {}

  /** Each of `variables` is `NAME=value`. */
  async run(given: readonly string[], seconds: number, variables: readonly string[]): Promise<string> {
    const { mirror, environment, submodules } = this.options;
    const args = withOrigin(given, mirror.url);
    if (args[0] === "push") return this.push(args.slice(1), seconds);
    // Git cannot fetch a submodule itself, so Duet does that first, which leaves `submodule update` nothing to do.
    if (args[0] === "submodule") await submodules.retry();
    return environment.run({ kind: "git", args }, seconds, [...variables, SKIP_DOWNLOADS]);
  }

  /** After a command, brings the hook, LFS files and submodules in step with whatever it did to the repository. */
  async follow(command: Command): Promise<void> {
    const { tree, sandbox, largeFiles, submodules } = this.options;
    await restoreTrailerHook(tree, confinedGit(sandbox));
    if (!mentionsGit(command)) return;
    // A command may have broken the repository, which the snapshot after it reports.
    if (largeFiles.inUse) await largeFiles.fill().catch(orNothing);
    await submodules.update().catch(orNothing);
  }

  private async push(words: readonly string[], seconds: number): Promise<string> {
    const { directory, mirror, sandbox, largeFiles, submodules, authorizePush, dryRun } = this.options;
    const git = confinedGit(sandbox);
    const plan = await planPush(words, ["origin"], git);
    for (const { branch, force } of plan.updates) await authorizePush({ branch, force });
    const outgoing: Outgoing = { wanted: plan.updates.map(({ commit }) => commit), present: await mirror.tips() };
    const changes = await changesIn(outgoing, git);
    await requirePointers(changes, git);
    await submodules.requirePushable(changes);
    if (dryRun) return withholdPush(plan, outgoing, git, dryRun);
    const objects = await pack(sandbox, outgoing, GIT_LIMITS.maxBytes);
    if (!objects) throw pushRefused("it is larger than 256 MiB.");
    const oids = plan.dryRun ? [] : await largeFiles.own(outgoing);
    const lfs = { oids, copyTo: (gitDir: string) => largeFiles.copy(oids, gitDir) };
    const output = outcomeOf(await mirror.push({ objects, lfs, args: plan.args }, directory, seconds), seconds);
    // The push has happened, whatever becomes of the bookkeeping. The next fetch repeats both steps.
    await recordPush(plan, git).catch(orNothing);
    await mirror.refresh().catch(() => {});
    return output;
  }
}

/** Flows are told the project's URL, and often give it where git takes a remote. */
function withOrigin(args: readonly string[], url: string): readonly string[] {
  if (!["push", ...DOWNLOADS].includes(args[0] ?? "")) return args;
  const bare = (text: string): string => text.replace(/\.git$/, "");
  return args.map((word) => (bare(word) === bare(url) ? "origin" : word));
}
