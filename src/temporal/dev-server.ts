import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { promisify } from "node:util";
import { SEARCH_ATTRIBUTES } from "../core/protocol.js";
import { addressOf, LOOPBACK } from "./ports.js";
import type { KeeperOrder } from "./protocol.js";

export interface DevServer {
  /** Resolves once the server is up. If the server exits first, rejects with the last thing that it printed. */
  ready: Promise<void>;
  exited: Promise<unknown>;
  stop(): Promise<void>;
}

const DYNAMIC_CONFIG = {
  // Without these two, each activity waits for a poll of the history service's queue and then of the task queue.
  "history.transferProcessorMaxPollRPS": 10_000,
  "system.enableActivityEagerExecution": true,
  // By default a run that continues as new within its first second makes the next one wait out that second.
  "history.workflowIdReuseMinimalInterval": '"0s"',
  // Fairness keys order tasks within one partition only.
  "matching.enableFairness": true,
  "matching.numTaskqueueReadPartitions": 1,
  "matching.numTaskqueueWritePartitions": 1,
};

/**
 * How long a closed run is kept. The default of one day would drop the earlier runs of a session that waits for 30
 * days.
 */
const RETENTION = `${60 * 24}h`;

/**
 * A shell script that runs its arguments, and kills them when its standard input closes. That also happens if the
 * keeper is killed. The server gets SIGKILL, because an orderly shutdown takes seconds and all that it has acknowledged
 * is already committed.
 */
const TETHER = `exec 3<&0; (read _ <&3; kill -KILL 0) >&- 2>&- & exec "$@"`;

export function startDevServer(order: KeeperOrder): DevServer {
  // The server gets its own process group, and the script above kills the whole group, because the executable may be a
  // wrapper.
  const command = [order.executable, ...serverArguments(order)];
  const child = spawn("/bin/sh", ["-c", TETHER, "duet-temporal", ...command], { detached: true });
  const exited = once(child, "close");
  let lastWords = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    lastWords = (lastWords + text).slice(-4000);
  });
  const listening = new Promise<void>((resolve, reject) => {
    // The server prints its addresses once it is up.
    child.stdout.on("data", (text: Buffer) => text.includes(`:${order.ports.grpc}`) && resolve());
    exited.then(() => reject(new Error(lastWords.trim().split("\n").at(-1) || "it ended without a word")), reject);
  });
  return {
    ready: order.persistent ? listening.then(() => prepareNamespace(order)) : listening,
    exited,
    async stop() {
      child.stdin.destroy();
      await exited;
    },
  };
}

function serverArguments({ ports, persistent }: KeeperOrder): string[] {
  return [
    ...["server", "start-dev", "--ip", LOOPBACK, "--port", `${ports.grpc}`, "--log-level", "error"],
    ...(ports.ui ? ["--ui-port", `${ports.ui}`] : ["--headless"]),
    ...(persistent ? ["--db-filename", "temporal.db", "--sqlite-pragma", "journal_mode=WAL"] : []),
    ...SEARCH_ATTRIBUTES.flatMap((name) => ["--search-attribute", `${name}=Keyword`]),
    ...Object.entries(DYNAMIC_CONFIG).flatMap(([key, value]) => ["--dynamic-config-value", `${key}=${value}`]),
  ];
}

async function prepareNamespace({ executable, ports }: KeeperOrder): Promise<void> {
  const target = ["--address", addressOf(ports.grpc), "--namespace", "default"];
  const operate = (...command: string[]): Promise<unknown> =>
    promisify(execFile)(executable, ["operator", ...command, ...target]);
  await operate("namespace", "update", "--retention", RETENTION);
  // The server's own flag registers search attributes only in a new database, and an earlier release may have made this one.
  const attributes = SEARCH_ATTRIBUTES.flatMap((name) => ["--name", name, "--type", "Keyword"]);
  await operate("search-attribute", "create", ...attributes);
}
