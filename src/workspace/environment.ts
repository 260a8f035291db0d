import { chmod, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { SetupStep } from "../core/entries.js";
import { classify } from "../error-codes.js";
import { DuetError, messageOf } from "../errors.js";
import type { AgentConfig } from "../flow/agent-config.js";
import type { Cache, CacheEntry } from "./cache.js";
import { Container, removeContainer } from "./container.js";
import { BEST_SHELL } from "./job.js";
import { type Check, diskCheck } from "./limits.js";
import { withLock } from "./lock.js";
import type { Mirror } from "./mirror.js";
import { type NetworkAccess, networkAccess } from "./network/proxy.js";
import { permittedImage, podmanStatus } from "./podman.js";
import { runCommand, type Sandbox } from "./sandbox.js";
import { exportsFile } from "./session-directory.js";
import { END_OF_OUTPUT, exclude, findLeftovers, type Leftovers, runSetupScript } from "./setup.js";
import type { WorkingCopy } from "./working-copy.js";
import type { Command } from "./workspace.js";

/** Every session sees its checkout here, because cached files, such as a virtual environment's, hold their own path. */
const WORKDIR = "/checkout";
const MAX_PATHS_NAMED = 20;

/** What a project asks of the place where its commands run. */
export interface ProjectEnvironment {
  config: AgentConfig;
  /** The default branch's commit that `config` was read at. */
  commit?: string;
  /** GitLab's variables that describe the project. */
  variables?: Readonly<Record<string, string>>;
  /** Told when setup begins and when it ends. */
  onSetup?(step: SetupStep): Promise<void>;
}

export interface EnvironmentOptions extends ProjectEnvironment {
  /** The session's directory on the worker. */
  directory: string;
  /** The one that Duet's own git runs in. */
  sandbox: Sandbox;
  copy: WorkingCopy;
  mirror: Mirror;
  cache: Cache;
  ownServices?: readonly string[];
  /** In a dry run only setup has a network, and the cache, which other sessions use, is not saved. */
  isDry?: boolean;
  notify(message: string): void;
}

/** Where the commands of one checkout run: the project's image or the worker's tools, with what setup installed. */
export class Environment {
  /** The worker's tools, with a /tmp and a home directory that last for the session. */
  private readonly host: Sandbox;
  private readonly tmp: string;
  /** Written when setup has succeeded on this disk. It says whether that was in a container. */
  private readonly readyFile: string;
  private readonly network: NetworkAccess | undefined;
  private checkDisk: Check | undefined;

  constructor(private readonly options: EnvironmentOptions) {
    const { directory, sandbox, config, ownServices } = options;
    this.tmp = join(directory, "tmp");
    this.readyFile = join(directory, "ready");
    const { setting, root } = sandbox.options;
    const env = { ...options.variables, CI_PROJECT_DIR: setting.enabled ? WORKDIR : root };
    this.host = sandbox.with({ tmp: this.tmp, workdir: WORKDIR, env });
    this.network = networkAccess(setting, ownServices, config.networkPolicy);
  }

  /** Runs a model's command, after `prepare` unless it is git. An image need not have git, so that is the worker's. */
  async run(command: Command, seconds: number, variables: readonly string[]): Promise<string> {
    const { directory, config, isDry } = this.options;
    const isGit = command.kind === "git";
    const runner = (!isGit && (await this.container())) || this.host;
    await this.makeTmp();
    const argv = [
      ...(!isGit && config.setupScript.length > 0
        ? [...BEST_SHELL, "-c", '. "$0"; exec "$@"', exportsFile(directory)]
        : []),
      ...(variables.length > 0 ? ["/usr/bin/env", ...variables] : []),
    ];
    return runCommand(
      runner,
      { argv, seconds, network: isGit || isDry ? undefined : this.network, checkDisk: this.checkDisk },
      command,
    );
  }

  /** Starts the container and runs setup, unless that has been done on this disk and the container is still there. */
  async prepare(): Promise<void> {
    const { directory, config, sandbox } = this.options;
    const container = await this.container();
    if (!container && config.setupScript.length === 0) return;
    const kind = container ? "container" : "host";
    const isReady = async (): Promise<boolean> =>
      (await readFile(this.readyFile, "utf8").catch(() => "")) === kind && (!container || container.isRunning());
    if (await isReady()) return;
    await withLock(directory, sandbox.options.signal, async () => {
      if (await isReady()) return;
      await rm(this.readyFile, { force: true });
      await this.setUp(container);
      await writeFile(this.readyFile, kind);
    });
  }

  private async container(): Promise<Container | undefined> {
    const { directory, config, sandbox, notify } = this.options;
    const { setting } = sandbox.options;
    if (config.image === undefined) return undefined;
    const image = permittedImage(this.expand(config.image), setting.images);
    const podman = setting.enabled ? await podmanStatus() : { reason: "sandbox.enabled is false" };
    if (podman.reason === undefined) {
      return new Container({ ...this.host.options, directory, image, podman });
    }
    notify(`Commands use the worker's own tools, not the image ${config.image}, because ${podman.reason}.`);
    return undefined;
  }

  /**
   * Setup has a wider network than the agent, and fills a cache that other sessions trust. So it runs on the files that
   * the session started with, whatever the agent has done to them since.
   */
  private async setUp(container: Container | undefined): Promise<void> {
    const { directory, config, copy, sandbox, onSetup } = this.options;
    const began = performance.now();
    const image = container && config.image;
    const output: string[] = [];
    const report = async (step: Pick<SetupStep, "status" | "made" | "undone">): Promise<void> =>
      onSetup?.({
        kind: "setup",
        ...step,
        image,
        output: output.join("\n"),
        ms: Math.round(performance.now() - began),
      });
    await onSetup?.({ kind: "setup", status: "running", image });
    let left: Leftovers = { made: [], ignored: [], changed: [] };
    try {
      await copy.withOriginalFiles(async (commit) => {
        await this.makeTmp();
        await container?.start();
        if (config.setupScript.length === 0) return;
        await this.install(container, commit, (text) => output.push(text));
        left = await findLeftovers(sandbox);
        // Empty directories, too, have to be ignored until the session's own files are back, or git would remove them.
        await exclude(directory, left.made);
      });
      await exclude(directory, left.ignored);
    } catch (error) {
      await removeContainer(directory).catch(() => {});
      if (!(error instanceof DuetError) || sandbox.options.signal.aborted) throw error;
      if (error.code !== "setup_failed") output.push(error.message);
      await report({ status: "failed" });
      // The checkout is half built, so the session cannot go on, whatever the error.
      throw classify(error.code).inSession === "reported"
        ? new DuetError("setup_failed", `Setup could not be completed. ${error.message}`)
        : error;
    }
    const [made, undone] = [left.made, left.changed].map((paths) => paths.slice(0, MAX_PATHS_NAMED));
    if (undone?.length) output.push(`Duet undid setup's changes to committed files: ${undone.join(", ")}.`);
    await report({ status: "finished", made, undone });
  }

  /** Restores the cache, runs the script, and saves the cache if the files are the default branch's. */
  private async install(
    container: Container | undefined,
    commit: string | undefined,
    say: (text: string) => void,
  ): Promise<void> {
    const { directory, config, sandbox, cache, mirror } = this.options;
    const entry = await this.cacheEntry(commit, container && config.image);
    const orWhyNot = (error: unknown): string => `The cache could not be used: ${messageOf(error)}`;
    if (entry) say(await cache.restore(entry, sandbox).catch(orWhyNot));
    const network = this.network && { ...this.network, policy: { ...this.network.policy, anyPublicHost: true } };
    const { output, failure } = await runSetupScript({
      entries: config.setupScript,
      directory,
      runner: container ?? this.host,
      inContainer: container !== undefined,
      sandbox: this.host,
      job: { seconds: sandbox.options.setting.max_seconds, network, checkDisk: this.checkDisk },
    });
    say(output);
    if (failure) {
      throw new DuetError(
        "setup_failed",
        `Setup ${failure}. Its output ends:\n${output.slice(-END_OF_OUTPUT).toWellFormed()}`,
      );
    }
    if (!entry || !commit || this.options.isDry) return;
    const isDefault = commit === this.options.commit || commit === (await mirror.resolve("HEAD"));
    say(
      isDefault ? await cache.save(entry, commit, sandbox).catch(orWhyNot) : "Only the default branch saves the cache.",
    );
  }

  private async cacheEntry(commit: string | undefined, image: string | undefined): Promise<CacheEntry | undefined> {
    const { config, mirror } = this.options;
    if (!config.cache || !commit) return undefined;
    const { paths, key = "default" } = config.cache;
    const { prefix = "", files } = typeof key === "string" ? { prefix: key, files: [] } : key;
    const checksums = await Promise.all(files.map((file) => mirror.resolve(`${commit}:${join(this.expand(file))}`)));
    const identity = [mirror.path, image, this.expand(prefix), ...checksums];
    // A variable that is not set can leave a path empty or absolute, and git would then refuse all of them.
    const inside = paths.map((path) => this.expand(path)).filter((path) => /^[^/]/.test(path));
    return inside.length > 0 ? { identity, paths: inside } : undefined;
  }

  private async makeTmp(): Promise<void> {
    // Nothing is made inside an existing /tmp, where a command could have left a link.
    if (await mkdir(this.tmp, { recursive: true })) {
      await mkdir(join(this.tmp, "home"));
      // As everywhere, any user may write there. In a container, apt needs that after it has given up root.
      await chmod(this.tmp, 0o1777);
    }
    this.checkDisk ??= await diskCheck(this.options.sandbox.options.setting, this.options.directory);
  }

  /** As in GitLab's CI, a variable that is not set counts as empty. Paths come out relative to the checkout. */
  private expand(text: string): string {
    const variables = new Map(Object.entries({ ...this.options.variables, CI_PROJECT_DIR: "." }));
    return text.replace(/\$(?:\{(\w+)\}|(\w+))/g, (_, braced, bare) => variables.get(braced ?? bare) ?? "");
  }
}
