import { existsSync } from "node:fs";
import { lstat, mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import type { CheckedOut } from "../core/session.js";
import { DuetError } from "../errors.js";
import { type Author, installTrailerHook } from "./commit-identity.js";
import { UPLOAD_PACK } from "./fetching.js";
import { confinedGit, GIT_LIMITS, hostGit, orNothing } from "./git.js";
import { hasLfs, type LargeFiles } from "./lfs.js";
import { LFS_FILTER } from "./lfs-pointers.js";
import { withLock } from "./lock.js";
import type { Mirror } from "./mirror.js";
import type { Sandbox } from "./sandbox.js";
import { clearDirectory, excludesFile, setupDirectory } from "./session-directory.js";
import * as snapshot from "./snapshot.js";
import type { Submodules } from "./submodules.js";

const EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

/** Where the session's own `.git` waits during setup, in the session's directory. */
const SET_ASIDE = "git-aside";

/** The state file lies beside the working tree, where commands cannot reach it. It is written last, so a half-built copy has none. */
const stateSchema = z.object({
  mirror: z.string(),
  /** The version of the snapshot that this copy has saved or restored, if any. */
  saved: z.string().optional(),
  manifest: snapshot.manifestSchema,
});

type State = Omit<z.infer<typeof stateSchema>, "mirror">;

export interface WorkingCopyOptions {
  sessionId: number;
  /** The session's directory, which holds `root` and the state file. */
  directory: string;
  root: string;
  mirror: Mirror;
  sandbox: Sandbox;
  snapshots: snapshot.Snapshots;
  largeFiles: LargeFiles;
  submodules: Submodules;
  author: Author;
  startAt?: CheckedOut;
  onStart?(checkedOut: CheckedOut): Promise<void>;
  commitOfGoneBranch?(branch: string): Promise<string | undefined>;
  signal: AbortSignal;
  notify(message: string): void;
}

/** One session's files on this disk, kept in step with its snapshot. */
export class WorkingCopy {
  private readonly stateFile: string;
  private readonly notices = new Set<string>();

  constructor(private readonly options: WorkingCopyOptions) {
    this.stateFile = join(options.directory, "state.json");
  }

  /** Makes the copy current. When it already is, this starts no process and takes no lock. */
  async prepare(branch: string | undefined): Promise<void> {
    const { sessionId, directory, snapshots, mirror, signal } = this.options;
    if (await this.isCurrent()) return;
    await withLock(directory, signal, async () => {
      if (await this.isCurrent()) return;
      await mirror.refresh();
      const saved = await snapshots.load(sessionId);
      const { manifest, objects } = saved ? snapshot.decode(saved.data) : { manifest: await this.startOf(branch) };
      if (saved) await mirror.obtain(manifest.bases);
      await this.build(manifest, objects);
      await this.record({ manifest, saved: saved?.version });
    });
  }

  /** Runs `make` under the copy's lock, then saves a snapshot if anything differs from the last one. */
  async change(make: () => Promise<void>, made: { path?: string; base?: string } = {}): Promise<void> {
    const { directory, root, signal } = this.options;
    await withLock(directory, signal, async () => {
      const before = await this.state();
      if (!before) throw new DuetError("checkout_gone", "This session's checkout has been removed from the worker.");
      await make();
      const { manifest } = before;
      const files: string[] = [];
      const directories: string[] = [];
      for (const path of new Set([...manifest.files, ...manifest.directories, ...(made.path ? [made.path] : [])])) {
        const stats = await lstat(join(root, path)).catch(() => undefined);
        if (stats?.isFile()) files.push(path);
        if (stats?.isDirectory()) directories.push(path);
      }
      const bases = [...new Set([...manifest.bases, ...(made.base ? [made.base] : [])])];
      await this.save(before, { bases, files, directories });
    });
  }

  /**
   * Runs `work` on a new copy of the commit that the session started at, and then puts the session's own changes back.
   * Of what `work` did, only the files that git ignores remain. If it fails, the copy counts as absent.
   * The caller holds the lock of the session's directory.
   */
  async withOriginalFiles(work: (commit: string | undefined) => Promise<void>): Promise<void> {
    const { sessionId, directory, root, snapshots, mirror, sandbox } = this.options;
    const before = await this.state();
    if (!before) throw new DuetError("checkout_gone", "This session's checkout has been removed from the worker.");
    const saved = await snapshots.load(sessionId);
    const { manifest, objects } = saved ? snapshot.decode(saved.data) : { manifest: before.manifest };
    const [commit] = manifest.bases;
    const tree = (commit && (await mirror.resolve(`${commit}^{tree}`))) ?? EMPTY_TREE;
    const original = { head: commit ?? manifest.head, stagedTree: tree, workingTree: tree };
    // A snapshot lacks some of what `.git` holds, such as an unfinished merge or rebase, so `.git` itself is kept.
    const [gitDir, aside] = [join(root, ".git"), join(directory, SET_ASIDE)];
    const keepsGit = before.saved === saved?.version && existsSync(gitDir);
    await rm(this.stateFile);
    await rm(aside, { recursive: true, force: true });
    if (keepsGit) await rename(gitDir, aside);
    await this.build({ ...original, refs: [], bases: [], files: [], directories: [] });
    await work(commit);
    await this.build(manifest, objects, true);
    if (keepsGit) {
      await sandbox.execute({ ...GIT_LIMITS, argv: ["rm", "-rf", ".git"] });
      await rename(aside, gitDir);
      // A checkout that release 0.1.0 made lacks this setting.
      await confinedGit(sandbox)(["config", "core.excludesFile", excludesFile(directory)]).catch(orNothing);
    }
    await this.record({ manifest, saved: saved?.version });
  }

  private async save(before: State, known: Parameters<typeof snapshot.inspect>[1]): Promise<void> {
    const { sessionId, sandbox, snapshots, largeFiles } = this.options;
    const tooLarge = `The changes in the checkout exceed ${snapshot.MAX_SNAPSHOT_MIB} MiB`;
    for (const scope of ["--all", "--update"] as const) {
      let manifest: snapshot.Manifest;
      let data: Uint8Array | undefined;
      try {
        manifest = await snapshot.inspect(sandbox, known, scope);
        if (snapshot.versionOf(manifest) === snapshot.versionOf(before.manifest))
          return await this.record({ ...before, manifest });
        data = await snapshot.encode(sandbox, largeFiles, manifest);
      } catch (error) {
        // A command may have broken the repository, and the next one may mend it.
        if (!(error instanceof DuetError)) throw error;
        return this.notifyOnce(
          `The latest changes exist only on this worker, as git cannot read them: ${error.message}`,
        );
      }
      if (data) {
        const version = snapshot.versionOf(manifest);
        await snapshots.save(sessionId, { version, data });
        if (scope === "--update") this.notifyOnce(`${tooLarge}. New files from commands exist only on this worker.`);
        return this.record({ manifest, saved: version });
      }
    }
    this.notifyOnce(`${tooLarge}. The latest of them exist only on this worker.`);
  }

  private notifyOnce(message: string): void {
    if (!this.notices.has(message)) this.options.notify(message);
    this.notices.add(message);
  }

  private async isCurrent(): Promise<boolean> {
    const { sessionId, snapshots, mirror, root } = this.options;
    const [state, saved] = await Promise.all([this.state(), snapshots.version(sessionId)]);
    return state !== undefined && state.saved === saved && existsSync(mirror.path) && existsSync(join(root, ".git"));
  }

  private async state(): Promise<State | undefined> {
    const state = await readFile(this.stateFile, "utf8")
      .then((text) => stateSchema.parse(JSON.parse(text)))
      .catch(() => undefined);
    return state?.mirror === this.options.mirror.path ? state : undefined;
  }

  private async record(state: State): Promise<void> {
    await writeFile(`${this.stateFile}.new`, JSON.stringify({ ...state, mirror: this.options.mirror.path }));
    await rename(`${this.stateFile}.new`, this.stateFile);
  }

  private async startOf(requested: string | undefined): Promise<snapshot.Manifest> {
    const { mirror, startAt, onStart } = this.options;
    const [refs, defaultBranch] = await Promise.all([mirror.refs(), mirror.defaultBranch()]);
    const branch = requested ?? defaultBranch;
    const head = `refs/heads/${branch}`;
    const tracking = `refs/remotes/origin/${branch}`;
    const untracked = startAt ? undefined : await this.commitBesideBranches(branch, refs.has(head));
    const id = startAt?.commit ?? untracked ?? refs.get(head);
    const defaultCommit = startAt?.defaultCommit ?? refs.get(`refs/heads/${defaultBranch}`);
    const bases = [...new Set([id, defaultCommit])].filter((base) => base !== undefined);
    if (startAt) await mirror.obtain(bases);
    else if (id) await onStart?.({ commit: id, defaultCommit });
    if (!id && refs.size > 0) throw new DuetError("branch_not_found", `The repository has no branch ${branch}.`);
    const tree = (id && (await mirror.resolve(`${id}^{tree}`))) ?? EMPTY_TREE;
    const branches = untracked
      ? [{ name: head, upstream: "" }]
      : [
          { name: head, upstream: tracking },
          { name: tracking, upstream: "" },
        ];
    // Against today's default branch, a branch that has been merged since would seem to change nothing.
    const pinned = branch !== defaultBranch && startAt?.defaultCommit;
    return {
      head,
      refs: [
        ...(id ? branches.map((ref) => ({ ...ref, id })) : []),
        ...(pinned ? [{ name: `refs/remotes/origin/${defaultBranch}`, upstream: "", id: pinned }] : []),
      ],
      stagedTree: tree,
      workingTree: tree,
      bases,
      files: [],
      directories: [],
    };
  }

  /** The commit to start at, if `name` stands for a merge request and not for a branch that the remote has. */
  private async commitBesideBranches(name: string, isBranch: boolean): Promise<string | undefined> {
    const { mirror, commitOfGoneBranch } = this.options;
    const isRequestRef = /^merge-requests\/\d+\/head$/.test(name);
    if (isBranch && !isRequestRef) return undefined;
    const commit =
      (isRequestRef ? await mirror.fetchRef(`refs/${name}`) : undefined) ?? (await commitOfGoneBranch?.(name));
    if (commit) await mirror.obtain([commit]);
    return commit;
  }

  /** Builds the copy with a new `.git`. With `keepsFiles`, ignored files such as installed dependencies stay. */
  private async build(manifest: snapshot.Manifest, objects?: Uint8Array, keepsFiles = Boolean(objects)): Promise<void> {
    const { directory, root, mirror, sandbox, largeFiles, submodules, author, signal } = this.options;
    // A process in the session's container may be changing the tree, so the new `.git` is put together beside it.
    const scratch = join(directory, "new");
    const gitDir = join(scratch, ".git");
    await rm(this.stateFile, { force: true });
    if (!keepsFiles && existsSync(root)) await clearDirectory(directory, SET_ASIDE);
    await rm(scratch, { recursive: true, force: true });
    for (const path of [root, scratch, setupDirectory(directory)]) await mkdir(path, { recursive: true });
    if (keepsFiles) await sandbox.execute({ ...GIT_LIMITS, argv: ["rm", "-rf", ".git"] });
    await hostGit({ cwd: scratch, signal })(["init", "--quiet", "--template="]);
    await writeFile(join(gitDir, "objects/info/alternates"), `${join(mirror.path, "objects")}\n`);
    await writeFile(join(gitDir, "config"), configuration(mirror.path, manifest, excludesFile(directory)), {
      flag: "a",
    });
    if (await hasLfs()) await writeFile(join(gitDir, "config"), `${LFS_FILTER.join("\n")}\n`, { flag: "a" });
    await installTrailerHook(gitDir, author);

    const [refs, defaultBranch] = await Promise.all([mirror.refs(), mirror.defaultBranch()]);
    const packed = [...refs].map(([name, id]) => `${id} ${name.replace(/^refs\/heads\//, "refs/remotes/origin/")}\n`);
    await writeFile(join(gitDir, "packed-refs"), packed.join(""));
    if (refs.has(`refs/heads/${defaultBranch}`)) {
      await mkdir(join(gitDir, "refs/remotes/origin"), { recursive: true });
      await writeFile(join(gitDir, "refs/remotes/origin/HEAD"), `ref: refs/remotes/origin/${defaultBranch}\n`);
    }
    await rename(gitDir, join(root, ".git"));
    await snapshot.apply(sandbox, largeFiles, manifest, objects);
    await submodules.update();
  }
}

/** `origin` is the mirror, so that fetching needs neither network nor token. Pushing to it only prints a hint. */
function configuration(mirrorPath: string, { refs }: snapshot.Manifest, excludes: string): string {
  const quoted = (value: string): string => `"${value.replace(/["\\]/g, "\\$&")}"`;
  const branches = refs
    .filter(({ upstream }) => upstream.startsWith("refs/remotes/origin/"))
    .flatMap(({ name, upstream }) => [
      `[branch ${quoted(name.replace("refs/heads/", ""))}]`,
      "remote = origin",
      `merge = ${quoted(upstream.replace("refs/remotes/origin/", "refs/heads/"))}`,
    ]);
  return [
    ...["[gc]", "auto = 0", "[maintenance]", "auto = false", "[pull]", "rebase = false"],
    ...["[submodule]", "active = .", "[fetch]", "recurseSubmodules = false"],
    ...["[core]", `excludesFile = ${quoted(excludes)}`],
    '[remote "origin"]',
    `url = ${quoted(mirrorPath)}`,
    "fetch = +refs/heads/*:refs/remotes/origin/*",
    `uploadpack = ${quoted(UPLOAD_PACK)}`,
    `receivepack = ${quoted("echo 'A command cannot push. Use the run_git_command tool.' >&2; false")}`,
    ...branches,
    "",
  ].join("\n");
}
