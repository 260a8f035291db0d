import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Client, Connection } from "@temporalio/client";
import { connect, type Duet } from "../src/client.js";
import { openStore, type Store } from "../src/store/index.js";
import { type DevServer, startDevServer } from "../src/temporal/dev-server.js";
import { temporalExecutable } from "../src/temporal/executable.js";
import { addressOf, choosePorts } from "../src/temporal/ports.js";
import { startPostgres } from "../test/support/postgres.js";
import { Wire } from "./wire.js";

const DUET = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
const START_ATTEMPTS = 30;

/** A namespace on the same server, which has none of the workflows. */
export const OTHER_NAMESPACE = "other";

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

  async kill(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    const child = this.#child;
    this.#child = undefined;
    child?.kill(signal);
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
  /** What a program needs to open the installation. Its way to the database is never cut. */
  settings: { env: NodeJS.ProcessEnv; dataDir: string };
  /** The installation, its store and its Temporal, each opened in this process. */
  operator: Duet;
  store: Store;
  temporal: Client;
  /** Kills Temporal, and starts it again on the same files. */
  restartTemporal(whileDown: () => Promise<void>): Promise<void>;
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
  const connection = await Connection.connect({ address: addressOf(ports.grpc) });
  defer(() => connection.close());
  const workflowExecutionRetentionPeriod = { seconds: 86_400 as never };
  await connection.workflowService.registerNamespace({ namespace: OTHER_NAMESPACE, workflowExecutionRetentionPeriod });

  let database: Wire | undefined;
  let databaseUrl: string | undefined;
  if (store === "postgres") {
    const postgres = await startPostgres();
    defer(postgres.stop);
    databaseUrl = postgres.url;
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
  const own = { env: { ...env, DUET_DATABASE_URL: databaseUrl }, dataDir: ".duet" };
  const operator = await connect(own);
  const ownStore = await openStore({ url: databaseUrl, dataDir: own.dataDir });
  defer(() => Promise.all([operator.close(), ownStore.close()]));
  return {
    settings: own,
    operator,
    store: ownStore,
    temporal: new Client({ connection }),
    url: `http://${addressOf(port)}`,
    server,
    workers,
    database,
    async restartTemporal(whileDown) {
      await temporal.stop();
      await whileDown().finally(startTemporal);
    },
  };
}
