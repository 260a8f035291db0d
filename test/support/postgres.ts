import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";
import { findOnPath } from "../../src/temporal/obtain.js";
import { choosePorts } from "../../src/temporal/ports.js";

/** Debian and Ubuntu keep the server's programs off the PATH. */
const DEBIAN_ROOT = "/usr/lib/postgresql";

export interface Postgres {
  /** Of the database `postgres`. */
  url: string;
  /** Creates an empty database and returns its URL. */
  createDatabase(): Promise<string>;
  stop(): Promise<void>;
}

export function postgresBinDir(): string | undefined {
  const versions = existsSync(DEBIAN_ROOT) ? readdirSync(DEBIAN_ROOT) : [];
  const PATH = [process.env.PATH, ...versions.map((version) => join(DEBIAN_ROOT, version, "bin"))].join(":");
  const initdb = findOnPath("initdb", { PATH });
  return initdb && dirname(initdb);
}

/**
 * A real, empty PostgreSQL server on loopback. Start one in `beforeAll`, behind `needs("postgres")`. Its commits wait for
 * the disk only with `fsync`.
 */
export async function startPostgres({ fsync = false } = {}): Promise<Postgres> {
  const bin = postgresBinDir();
  if (!bin) throw new Error("PostgreSQL is not installed.");
  const dir = mkdtempSync(join(tmpdir(), "duet-postgres-"));
  // PostgreSQL refuses to run as root.
  const owner = process.getuid?.() === 0 ? { uid: idOfNobody("-u"), gid: idOfNobody("-g") } : undefined;
  if (owner) chownSync(dir, owner.uid, owner.gid);
  const options = { ...owner, cwd: dir, env: { LC_ALL: "C" } };

  const setup = ["--pgdata=.", "--username=duet", "--auth=trust", "--encoding=UTF8", "--no-sync"];
  await promisify(execFile)(join(bin, "initdb"), setup, options);
  const { grpc: port } = await choosePorts(0, { ui: false });
  const settings = ["-D", dir, "-h", "127.0.0.1", "-p", `${port}`, "-k", "", "-c", `fsync=${fsync}`];
  const server = spawn(join(bin, "postgres"), settings, { ...options, stdio: "ignore" });
  const exited = once(server, "exit");
  const kill = () => server.kill("SIGQUIT");
  process.once("exit", kill);

  const urlOf = (database: string) => `postgres://duet@127.0.0.1:${port}/${database}`;
  async function query(sql: string) {
    const client = new pg.Client(urlOf("postgres"));
    await client.connect();
    await client.query(sql).finally(() => client.end());
  }
  // Without vitest's helpers, since the chaos runs use this file too.
  const answers = () =>
    query("select 1").then(
      () => true,
      () => false,
    );
  while (!(await answers())) {
    if (server.exitCode !== null) throw new Error("PostgreSQL did not start.");
    await sleep(50);
  }

  let databases = 0;
  return {
    url: urlOf("postgres"),
    async createDatabase() {
      const name = `test_${++databases}`;
      await query(`create database ${name}`);
      return urlOf(name);
    },
    async stop() {
      process.off("exit", kill);
      kill();
      await exited;
      rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}

function idOfNobody(flag: "-u" | "-g"): number {
  return Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }));
}
