import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdtemp, readdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { usingToken } from "../core/token.js";
import { codeOf, DuetError, messageOf } from "../errors.js";
import { executeGit, type Git, hostGit, linesOf, orNothing, printed, succeeded } from "./git.js";
import { withLock } from "./lock.js";
import type { Exit } from "./process.js";
import { type Connection, connect, explainRefusal, isRefusal, type Repository } from "./remote.js";

/** What a push takes from a checkout. */
export interface Delivery {
  /** A git pack. */
  objects: Uint8Array;
  /** The LFS objects to upload, and a way to copy them into a git directory. */
  lfs: { oids: readonly string[]; copyTo(gitDir: string): Promise<void> };
  /** Options and refspecs for `git push`. */
  args: readonly string[];
}

type EnvKind = Exclude<keyof Connection, "url">;

/** The waits before a fetch is tried again. They are fixed, because git does not report a `Retry-After` header. */
const RETRY_MS = [1000, 4000];
const TEMPORARY_FAILURE =
  /returned error: (429|5\d\d)|RPC failed|early EOF|Empty reply|Recv failure|Failed to connect|resolve host/;

/** A project's branches and tags, kept once per disk. Checkouts borrow its objects and cannot write to it. */
export class Mirror {
  readonly path: string;
  readonly url: string;
  private readonly git: Git;

  constructor(
    directory: string,
    private readonly repository: Repository,
    private readonly signal: AbortSignal,
  ) {
    this.url = connect(repository.url).url;
    this.path = join(directory, `${createHash("sha256").update(this.url).digest("hex").slice(0, 24)}.git`);
    this.git = this.gitIn(this.path);
  }

  /** Catches up with the remote. */
  async refresh(): Promise<void> {
    await this.download(async () => {
      if (!existsSync(this.path)) return this.clone();
      await this.removeAbandonedLocks();
      await this.remoteGit([
        "fetch",
        "--quiet",
        "--prune",
        this.url,
        "+refs/heads/*:refs/heads/*",
        "+refs/tags/*:refs/tags/*",
      ]);
      const remoteHead = await this.remoteGit(["ls-remote", "--symref", this.url, "HEAD"]);
      const defaultBranch = /^ref: (refs\/heads\/[^\t\n]+)\tHEAD$/m.exec(remoteHead)?.[1];
      if (defaultBranch) await this.git(["symbolic-ref", "HEAD", defaultBranch]);
    });
  }

  /** Fetches by id each commit that the mirror lacks. GitLab still serves a merge request's commits after their branch is gone. */
  async obtain(commits: readonly string[]): Promise<void> {
    for (const commit of commits) {
      if (await this.resolve(`${commit}^{commit}`)) continue;
      await this.download(() => this.remoteGit(["fetch", "--quiet", this.url, `${commit}:refs/kept/${commit}`]));
    }
  }

  /** Fetches a ref that is neither a branch nor a tag. Resolves to its commit, or to nothing if the remote lacks it. */
  async fetchRef(ref: string): Promise<string | undefined> {
    // Git fails on a missing ref that is named exactly, and not on a pattern that matches nothing.
    await this.download(() => this.remoteGit(["fetch", "--quiet", "--prune", this.url, `+${ref}*:${ref}*`]));
    return this.resolve(ref);
  }

  /** Downloads the LFS objects that the commits' files point at. Git-lfs needs no lock of Duet's for that. */
  async fetchLargeFiles(commits: readonly string[]): Promise<void> {
    if (commits.length > 0) await this.remoteGit(["lfs", "fetch", "origin", ...commits], "lfsEnv");
  }

  /** One commit and its files, without its history, as a git pack. */
  async packOf(commit: string): Promise<Buffer> {
    return this.bytesOf(["pack-objects", "--quiet", "--revs", "--stdout"], `--shallow ${commit}\n${commit}\n`);
  }

  read(blob: string): Promise<Buffer> {
    return this.bytesOf(["cat-file", "-p", blob]);
  }

  /** Those of `commits` that the mirror has, less the ones that lie in another's history. */
  async newestAmong(commits: readonly string[]): Promise<string[]> {
    const known = await this.git(["rev-list", "--no-walk", "--ignore-missing", "--stdin"], `${commits.join("\n")}\n`);
    return known === "" ? [] : linesOf(await this.git(["merge-base", "--independent", ...linesOf(known)]));
  }

  async defaultBranch(): Promise<string> {
    return (await this.git(["symbolic-ref", "HEAD"])).replace("refs/heads/", "");
  }

  resolve(revision: string): Promise<string | undefined> {
    return this.git(["rev-parse", "--verify", "--quiet", "--end-of-options", revision]).catch(orNothing);
  }

  /** The object of each branch and tag, by its full name. */
  async refs(): Promise<Map<string, string>> {
    const listed = await this.git(["for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/tags"]);
    return new Map(linesOf(listed).map((line) => line.split(" ") as [string, string]));
  }

  /** What the remote is known to have: its branches and tags, and the merge requests' commits that were fetched. */
  async tips(): Promise<string[]> {
    return linesOf(await this.git(["for-each-ref", "--format=%(objectname)"]));
  }

  /** Pushes from a new repository in `scratch`, so that no hook or setting that a command wrote applies. */
  async push({ objects, lfs, args }: Delivery, scratch: string, seconds: number): Promise<Exit> {
    const cwd = await mkdtemp(join(scratch, "push-"));
    const send = async (kind: EnvKind, words: string[]): Promise<Exit> => {
      const exit = await this.signedIn(kind, (env) =>
        executeGit({ cwd, env: { ...env, GIT_DIR: cwd }, signal: this.signal }, words, { seconds }),
      );
      return { ...exit, stderr: explainRefusal(exit.stderr, "write_repository") };
    };
    try {
      await hostGit({ cwd, signal: this.signal })(["init", "--quiet", "--bare", "--template="]);
      await writeFile(join(cwd, "objects/info/alternates"), `${join(this.path, "objects")}\n`);
      await this.gitIn(cwd)(["index-pack", "--stdin"], objects);
      // GitLab refuses commits whose LFS objects it does not have yet.
      if (lfs.oids.length > 0) {
        await lfs.copyTo(cwd);
        const upload = ["-c", `remote.origin.url=${this.url}`, "lfs", "push", "--object-id", "origin", ...lfs.oids];
        const exit = await send("lfsEnv", upload);
        if (exit.code !== 0) return exit;
      }
      return await send("env", ["push", this.url, ...args]);
    } finally {
      await rm(cwd, { recursive: true, force: true });
    }
  }

  private async clone(): Promise<void> {
    const partial = `${this.path}.partial`;
    await rm(partial, { recursive: true, force: true });
    // Checkouts may still borrow objects that no branch leads to, so none is ever pruned.
    const settings = ["--config=gc.pruneExpire=never", "--config=gc.autoDetach=false"];
    const args = ["clone", "--quiet", "--bare", "--no-local", "--template=", ...settings, "--", this.url, partial];
    const cwd = dirname(this.path);
    succeeded(await this.signedIn("env", (env) => executeGit({ cwd, env, signal: this.signal }, args)));
    await rename(partial, this.path);
  }

  /** A fetch that was killed leaves git's own lock files, which would block every later one. */
  private async removeAbandonedLocks(): Promise<void> {
    const refs = await readdir(join(this.path, "refs"), { recursive: true });
    const names = [...(await readdir(this.path)), ...refs.map((name) => join("refs", name))];
    for (const name of names) if (name.endsWith(".lock")) await rm(join(this.path, name), { force: true });
  }

  private async download(work: () => Promise<unknown>): Promise<void> {
    for (let failures = 0; ; failures++) {
      try {
        await withLock(this.path, this.signal, work);
        return;
      } catch (error) {
        this.signal.throwIfAborted();
        // The trouble is then with renewing the token, and not with the repository.
        if (["sign_in_ended", "directory_unavailable"].includes(codeOf(error))) throw error;
        const cause = explainRefusal(messageOf(error), "read_repository");
        const wait = TEMPORARY_FAILURE.test(cause) ? RETRY_MS[failures] : undefined;
        if (!wait) throw new DuetError("repository_unavailable", `Could not fetch ${this.url}: ${cause}`);
        await sleep(wait, undefined, { signal: this.signal });
      }
    }
  }

  private gitIn(directory: string): Git {
    return hostGit({ cwd: directory, env: { GIT_DIR: directory }, signal: this.signal });
  }

  /** Runs git in the mirror, for a command that reaches the remote. */
  private async remoteGit(args: readonly string[], kind: EnvKind = "env"): Promise<string> {
    const run = (env: NodeJS.ProcessEnv): Promise<Exit> =>
      executeGit({ cwd: this.path, env: { ...env, GIT_DIR: this.path }, signal: this.signal }, args);
    return printed(await this.signedIn(kind, run));
  }

  /** Gives `run` an environment with the token as it is now, since a session can outlast many. */
  private signedIn(kind: EnvKind, run: (env: NodeJS.ProcessEnv) => Promise<Exit>): Promise<Exit> {
    const { url, token } = this.repository;
    return usingToken(
      token,
      (text) => run(connect(url, text)[kind]),
      ({ result }) => result !== undefined && result.code !== 0 && isRefusal(result.stderr),
    );
  }

  private async bytesOf(args: readonly string[], input?: string): Promise<Buffer> {
    const host = { cwd: this.path, env: { GIT_DIR: this.path }, signal: this.signal };
    return succeeded(await executeGit(host, args, { input }));
  }
}
