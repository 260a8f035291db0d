import { readdir, rm } from "node:fs/promises";
import { join, relative } from "node:path";
import type { SandboxSetting } from "../config/sandbox.js";
import type { Exclusions } from "../core/exclusions.js";
import type { CheckedOut } from "../core/session.js";
import { DuetError } from "../errors.js";
import { NO_AGENT_CONFIG } from "../flow/agent-config.js";
import { Cache } from "./cache.js";
import { CheckoutGit } from "./checkout-git.js";
import { type Author, identityVariables } from "./commit-identity.js";
import { mirrorsIn } from "./default-branch.js";
import { type DirectoryOptions, directoryWorkspace } from "./directory.js";
import { copyDirectory, type DryRun, requireConfinement, withoutHostNetwork } from "./dry-run.js";
import { Environment, type ProjectEnvironment } from "./environment.js";
import { MIRROR_IS_FRESH, refreshFor } from "./fetching.js";
import { type Change, localFiles } from "./files.js";
import { LargeFiles } from "./lfs.js";
import { withLock } from "./lock.js";
import { Mirror } from "./mirror.js";
import { isWithin } from "./paths.js";
import type { Repository } from "./remote.js";
import { Sandbox } from "./sandbox.js";
import { clearDirectory, setupDirectory } from "./session-directory.js";
import type { Snapshots } from "./snapshot.js";
import { Submodules } from "./submodules.js";
import { physicalPath, Tree } from "./tree.js";
import { WorkingCopy } from "./working-copy.js";
import type { Command, Workspace } from "./workspace.js";

export interface CheckoutRequest {
  sessionId: number;
  repository: Repository;
  /** Where a new checkout starts. The default branch otherwise. */
  branch?: string;
  /** Makes a new checkout start at these commits, wherever the branches are now. */
  startAt?: CheckedOut;
  /** Told where a new checkout has started. */
  onStart?(checkedOut: CheckedOut): Promise<void>;
  dryRun?: DryRun;
  /** The commit that `branch` last had, if it is a merge request's branch or ref that GitLab has deleted. */
  commitOfGoneBranch?(branch: string): Promise<string | undefined>;
  /** The repository that an address in `.gitmodules` names. Rejects if the session may not read it. */
  submodule(address: string, parentUrl: string): Promise<Repository>;
  exclusions?: Exclusions;
  author: Author;
  project?: ProjectEnvironment;
  /** The URLs that no command may reach. */
  ownServices?: readonly string[];
  /** Called for each branch before anything is pushed. Rejects to refuse. */
  authorizePush(update: { branch: string; force: boolean }): Promise<void>;
  signal: AbortSignal;
  notify(message: string): void;
}

export interface CheckoutsOptions {
  dataDir: string;
  sandbox: SandboxSetting;
  /** What commands must not see, besides the data directory. */
  hidden: readonly string[];
  snapshots: Snapshots;
}

/** The mirrors and the sessions' checkouts on one disk. Any number of processes may share them. */
export class Checkouts {
  private readonly mirrors: string;
  private readonly sessions: string;
  private readonly cache: Cache;

  constructor(private readonly options: CheckoutsOptions) {
    this.mirrors = mirrorsIn(options.dataDir);
    this.sessions = physicalPath(join(options.dataDir, "checkouts"));
    this.cache = new Cache(physicalPath(join(options.dataDir, "cache")), options.sandbox.max_cache_mb);
  }

  async open(request: CheckoutRequest): Promise<Workspace> {
    const { sessionId, author, project = { config: NO_AGENT_CONFIG }, ownServices, signal, notify, dryRun } = request;
    const { dataDir, hidden, snapshots } = this.options;
    const setting = dryRun ? withoutHostNetwork(this.options.sandbox) : this.options.sandbox;
    const directory = join(this.sessions, String(sessionId));
    const tree = new Tree(
      join(directory, "work"),
      [dataDir, this.mirrors, this.sessions, ...hidden],
      request.exclusions,
    );
    const { root } = tree;
    const mirror = new Mirror(this.mirrors, request.repository, signal);
    const sandbox = new Sandbox({
      root,
      setting,
      hidden: tree.hidden,
      mounts: [mirror.path, setupDirectory(directory)].map((path) => ({ kind: "read", path })),
      env: { ...identityVariables(author), GIT_CEILING_DIRECTORIES: directory },
      signal,
    });
    const largeFiles = new LargeFiles(tree, sandbox, mirror, notify);
    const mirrorOf = async (address: string, parentUrl: string): Promise<Mirror> =>
      new Mirror(this.mirrors, await request.submodule(address, parentUrl), signal);
    const submodules = new Submodules({ root, url: mirror.url, sandbox, mirrorOf, notify });
    const parts = { ...request, directory, root, mirror, sandbox, largeFiles, submodules };
    const copy = new WorkingCopy({ ...parts, snapshots });
    await copy.prepare(request.branch);
    const environment = new Environment({
      ...project,
      directory,
      sandbox,
      copy,
      mirror,
      cache: this.cache,
      ownServices,
      notify,
      isDry: dryRun !== undefined,
    });
    const git = new CheckoutGit({ ...parts, tree, environment });

    async function requireSandbox(): Promise<void> {
      if (dryRun) return requireConfinement(sandbox);
      const absence = await sandbox.absence();
      if (absence && setting.enabled) {
        throw new DuetError(
          "sandbox_unavailable",
          `This worker runs no commands, because ${absence}. Its operator can install bubblewrap, or set ` +
            "sandbox.enabled to false in duet.yml to run commands unconfined.",
        );
      }
    }

    async function setUp(): Promise<void> {
      await requireSandbox();
      await environment.prepare();
    }

    async function run(command: Command, timeoutSeconds: number): Promise<string> {
      await (command.kind === "git" ? requireSandbox() : setUp());
      const seconds = Math.min(timeoutSeconds, setting.max_seconds);
      const isFresh = await refreshFor(command, mirror);
      const base = isFresh ? await mirror.resolve("HEAD") : undefined;
      try {
        const variables = isFresh ? [MIRROR_IS_FRESH] : [];
        if (command.kind === "git") return await git.run(command.args, seconds, variables);
        return await environment.run(command, seconds, variables);
      } finally {
        // A command that failed may have changed files too.
        await copy.change(() => git.follow(command), { base });
      }
    }

    const change: Change = async (target, make) => {
      await submodules.refuseWrite(tree.nameOf(target));
      await copy.change(make, { path: tree.nameOf(target) });
    };

    return {
      ...localFiles(tree, signal, change),
      run,
      setUp,
      catchUp: () => copy.prepare(request.branch),
    };
  }

  /** A throw-away copy of a person's directory, for a dry run. It is removed like the session's checkout. */
  async openCopy(sessionId: number, source: string, options: DirectoryOptions): Promise<Workspace> {
    const { sandbox, signal, notify } = options;
    const copy = join(this.sessions, String(sessionId), "copy");
    const [original, dataDir] = [physicalPath(source), physicalPath(this.options.dataDir)];
    const skipped = [dataDir, this.sessions];
    if (await copyDirectory(original, copy, { hidden: skipped, maxMb: sandbox.max_disk_mb, signal }))
      notify(`This dry run works in a copy of ${source}, which is thrown away when the session ends.`);
    const hidden = options.hidden.map(physicalPath);
    const inCopy = hidden
      .filter((path) => isWithin(original, path))
      .map((path) => join(copy, relative(original, path)));
    return directoryWorkspace(copy, {
      ...options,
      sandbox: withoutHostNetwork(sandbox),
      hidden: [...hidden, ...inCopy],
    });
  }

  /** Removes the checkouts and containers of sessions that have ended. Their snapshots, and the mirrors, stay. */
  async sweep(isLive: (sessionId: number) => Promise<boolean>): Promise<void> {
    const names = await readdir(this.sessions).catch(() => []);
    for (const name of names.filter((name) => /^\d+$/.test(name))) {
      if (await isLive(Number(name))) continue;
      const directory = join(this.sessions, name);
      await withLock(directory, undefined, async () => {
        await rm(join(directory, "state.json"), { force: true });
        await clearDirectory(directory);
        await rm(directory, { recursive: true, force: true });
        // One that cannot be removed must not hold up the others. The next sweep tries it again.
      }).catch(() => {});
    }
  }
}
