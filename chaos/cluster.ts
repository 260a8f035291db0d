import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { type DevServer, startDevServer } from "../src/temporal/dev-server.js";
import { temporalExecutable } from "../src/temporal/executable.js";
import { addressOf, choosePorts } from "../src/temporal/ports.js";
import { startPostgres } from "../test/support/postgres.js";
import { Wire } from "./wire.js";

const DUET = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
const START_ATTEMPTS = 30;

export type StoreKind = "postgres" | "sqlite";

/** A `duet serve` or a `duet worker`. What it prints goes to NAME.log. */
export class DuetProcess {
  /** A sentence for each time that it ended without being killed, once it was ready. */
  readonly crashes: string[] = [];
  #child: ChildProcess | undefined;
  #exited: Promise<unknown> = Promise.resolve();
  #closed = false;

  constructor(
    readonly name: string,
    private readonly args: string[],
    private readonly env: NodeJS.ProcessEnv,
    /** Its own way to GitLab, which tells when it is writing. */
    readonly gitlab: Wire,
  ) {}

  /** Tries again as a supervisor would, since it cannot start while Temporal or the database is away. */
  async start(): Promise<void> {
    for (let attempt = 0; attempt < START_ATTEMPTS; attempt++) {
      if (this.#closed || (await this.#spawn())) return;
      await sleep(1000);
    }
    throw new Error(`${this.name} does not start. See ${this.name}.log.`);
  }

  async kill(): Promise<void> {
    const child = this.#child;
    this.#child = undefined;
    child?.kill("SIGKILL");
    await this.#exited;
  }

  async freeze(ms: number): Promise<void> {
    this.#child?.kill("SIGSTOP");
    await sleep(ms);
    this.#child?.kill("SIGCONT");
  }

  close(): Promise<void> {
    this.#closed = true;
    this.gitlab.close();
    return this.kill();
  }

  #spawn(): Promise<boolean> {
    const child = spawn(process.execPath, [DUET, ...this.args], { env: { ...this.env, GITLAB_URL: this.gitlab.url } });
    this.#child = child;
    this.#exited = once(child, "exit");
    for (const stream of [child.stdout, child.stderr])
      stream.on("data", (text) => appendFileSync(`${this.name}.log`, text));
    return new Promise((resolve) => {
      let ready = false;
      child.stdout.on("data", (text: Buffer) => {
        ready ||= text.includes("is ready");
        if (ready) resolve(true);
      });
      child.on("exit", (status, signal) => {
        if (ready && this.#child === child)
          this.crashes.push(`${this.name} (pid ${child.pid}) ended with ${signal ?? `status ${status}`}.`);
        resolve(false);
      });
    });
  }
}

export interface Cluster {
  url: string;
  server: DuetProcess;
  workers: DuetProcess[];
  /** The way to PostgreSQL. With SQLite there is none. */
  database?: Wire;
  /** Kills Temporal, and starts it again on the same files. */
  restartTemporal(downMs: number): Promise<void>;
}

/** Starts Temporal, the database, a server and two workers in the current directory. `defer` takes each one's end. */
export async function startCluster(
  store: StoreKind,
  settings: { env: NodeJS.ProcessEnv; gitlabUrl: string },
  defer: (end: () => unknown) => void,
): Promise<Cluster> {
  const ports = await choosePorts(0, { ui: false });
  const executable = await temporalExecutable(process.env, console.warn);
  let temporal: DevServer;
  const startTemporal = (): Promise<void> => {
    temporal = startDevServer({ executable, ports, persistent: true });
    return temporal.ready;
  };
  defer(() => temporal.stop());
  await startTemporal();

  let database: Wire | undefined;
  if (store === "postgres") {
    const postgres = await startPostgres();
    defer(postgres.stop);
    database = await Wire.to(postgres.url);
    defer(() => database?.close());
  }

  const env = {
    ...settings.env,
    PATH: process.env.PATH,
    TEMPORAL_ADDRESS: addressOf(ports.grpc),
    DUET_DATABASE_URL: database?.url,
  };
  const start = async (name: string, ...args: string[]): Promise<DuetProcess> => {
    // With PostgreSQL the processes share nothing on disk, as if on three machines.
    const dataDir = database ? `.duet-${name}` : ".duet";
    const started = new DuetProcess(name, [...args, "--data-dir", dataDir], env, await Wire.to(settings.gitlabUrl));
    defer(() => started.close());
    await started.start();
    return started;
  };
  const { grpc: port } = await choosePorts(0, { ui: false });
  const [server, ...workers] = await Promise.all([
    start("server", "serve", "--port", `${port}`),
    ...["worker-1", "worker-2"].map((name) => start(name, "worker", "--runtime", "workhorse")),
  ]);
  return {
    url: `http://${addressOf(port)}`,
    server,
    workers,
    database,
    async restartTemporal(downMs) {
      await temporal.stop();
      await sleep(downMs);
      await startTemporal();
    },
  };
}
