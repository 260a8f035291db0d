import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, symlink } from "node:fs/promises";
import { connect, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { DuetError, messageOf } from "../errors.js";
import type { Ports } from "./ports.js";
import { type Greeting, type KeeperOrder, SOCKET_NAME, STARTER_FD } from "./protocol.js";

/**
 * This is always the compiled keeper, because Node.js cannot run the source, even when tests load this file from there.
 */
const KEEPER = fileURLToPath(new URL("../../dist/temporal/keeper.js", import.meta.url));
const START_TIMEOUT_MS = 120_000;
const MAX_RESTART_DELAY_MS = 10_000;
/** macOS allows a socket's path 104 bytes, Linux 108. */
const MAX_SOCKET_PATH_BYTES = 100;

export interface LeaseOptions {
  /** Absent for a server in memory, which is not shared. */
  dataDir: string | undefined;
  /** This and `ports` are called only if no server is running yet. */
  executable(): Promise<string>;
  ports(): Promise<Ports>;
  notify(message: string): void;
}

export interface Lease {
  ports: Ports;
  release(): Promise<void>;
}

interface Connection {
  ports: Ports;
  socket: Socket;
  closed: Promise<void>;
}

/** Keeps a dev server running, on the same ports, until the lease is released or this process ends. */
export async function holdDevServer(options: LeaseOptions): Promise<Lease> {
  let connection = await reachKeeper(options);
  const { ports } = connection;
  const released = new AbortController();
  let restarting: Promise<void> | undefined;

  function watch(): void {
    connection.socket.unref();
    void connection.closed.then(() => {
      if (!released.signal.aborted) restarting = restart();
    });
  }

  async function restart(): Promise<void> {
    options.notify("Temporal's dev server stopped. Starting it again.");
    let lastFailure = "";
    for (let delay = 100; ; delay = Math.min(delay * 2, MAX_RESTART_DELAY_MS)) {
      await setTimeout(delay, undefined, { signal: released.signal }).catch(() => {});
      if (released.signal.aborted) return;
      try {
        connection = await reachKeeper({ ...options, ports: async () => ports });
        return watch();
      } catch (error) {
        if (messageOf(error) !== lastFailure) options.notify(messageOf(error));
        lastFailure = messageOf(error);
      }
    }
  }

  watch();
  return {
    ports,
    async release() {
      released.abort();
      await restarting;
      await hangUp(connection);
    },
  };
}

export async function isDevServerRunning(dataDir: string): Promise<boolean> {
  return (await dial(dataDir))?.destroy() !== undefined;
}

/** Joins the data directory's keeper, or starts one. Tries again while another one is starting or ending. */
async function reachKeeper(options: LeaseOptions): Promise<Connection> {
  const { dataDir } = options;
  let deadline: number | undefined;
  while (Date.now() < (deadline ?? Number.POSITIVE_INFINITY)) {
    const socket = (dataDir && (await dial(dataDir))) || (await startKeeper(options));
    deadline ??= Date.now() + START_TIMEOUT_MS;
    const closed = new Promise<void>((done) => socket.on("error", () => {}).once("close", () => done()));
    const greeting = await readGreeting(socket, closed);
    if (greeting?.kind === "ready") return { ports: greeting.ports, socket, closed };
    await hangUp({ socket, closed });
    if (greeting) throw new DuetError("temporal_failed", `Temporal's dev server did not start: ${greeting.reason}`);
    await setTimeout(100);
  }
  throw new DuetError("temporal_failed", `Temporal's dev server did not start within ${START_TIMEOUT_MS / 1000} s.`);
}

/** Resolves to the keeper's greeting, or to undefined if the keeper exits or stays silent for too long. */
function readGreeting(socket: Socket, closed: Promise<void>): Promise<Greeting | undefined> {
  return new Promise((done) => {
    let text = "";
    socket.setTimeout(START_TIMEOUT_MS, () => socket.destroy());
    socket.setEncoding("utf8").on("data", (chunk: string) => {
      text += chunk;
      if (!text.endsWith("\n")) return;
      socket.setTimeout(0);
      done(JSON.parse(text));
    });
    void closed.then(() => done(undefined));
  });
}

async function hangUp({ socket, closed }: Omit<Connection, "ports">): Promise<void> {
  if (!socket.destroyed) socket.ref().end();
  await closed;
}

async function startKeeper({ dataDir, ...options }: LeaseOptions): Promise<Socket> {
  const executable = await options.executable();
  const order: KeeperOrder = { executable, ports: await options.ports(), persistent: dataDir !== undefined };
  const keeper = spawn(process.execPath, [KEEPER, JSON.stringify(order)], {
    cwd: dataDir ?? "/",
    // The keeper outlives this command, so it gets none of the command's secrets. It is detached, so that Ctrl-C does
    // not reach it.
    env: { PATH: process.env.PATH, HOME: process.env.HOME, TMPDIR: process.env.TMPDIR },
    detached: true,
    stdio: ["ignore", "ignore", "ignore", "pipe"],
  });
  keeper.unref();
  await once(keeper, "spawn");
  return keeper.stdio[STARTER_FD] as Socket;
}

/** Connects to the directory's keeper. Resolves to undefined if none is listening. */
async function dial(dataDir: string): Promise<Socket | undefined> {
  let path = resolve(dataDir, SOCKET_NAME);
  const shortcut = Buffer.byteLength(path) > MAX_SOCKET_PATH_BYTES && (await mkdtemp(join(tmpdir(), "duet-")));
  try {
    if (shortcut) {
      await symlink(path, join(shortcut, "s"));
      path = join(shortcut, "s");
    }
    const socket = connect(path).on("error", () => {});
    await once(socket, "connect");
    return socket;
  } catch {
    return undefined;
  } finally {
    if (shortcut) await rm(shortcut, { recursive: true });
  }
}
