import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { onTestFinished, TestRunner } from "vitest";
import { tempDir } from "./files.js";

export interface RunOptions {
  /** A new empty directory by default. */
  cwd?: string;
  /** Added to a clean environment, which has none of the developer's models, tokens or Temporal settings. */
  env?: Record<string, string | undefined>;
  /** Written to standard input, which is then closed. */
  input?: string;
}

export interface Outcome {
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

export interface Running {
  child: ChildProcess;
  pid: number;
  /** What it has printed so far. */
  readonly stdout: string;
  readonly stderr: string;
  exited: Promise<Outcome>;
  /** Waits until either stream matches. Fails, with all that was printed, if the process ends first. */
  waitFor(pattern: RegExp): Promise<RegExpMatchArray>;
  /** Signals the process (SIGKILL by default) and waits for its end. */
  kill(signal?: NodeJS.Signals): Promise<Outcome>;
}

const startedByHooks: Running[] = [];

export const killStartedByHooks = () => Promise.all(startedByHooks.splice(0).map((running) => running.kill()));

export function cleanEnv(extra: RunOptions["env"] = {}): NodeJS.ProcessEnv {
  const { PATH, HOME, TMPDIR, XDG_CACHE_HOME } = process.env;
  return { PATH, HOME, TMPDIR, XDG_CACHE_HOME, ...extra };
}

/** Starts a program as the leader of its own process group. It is killed when the test (or, from a hook, the file) ends. */
export function start(command: string, args: string[], options: RunOptions = {}): Running {
  const child = spawn(command, args, { cwd: options.cwd ?? tempDir(), env: cleanEnv(options.env), detached: true });
  const printed = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      printed[stream] += text;
      child.emit("printed");
    });
  }
  // A program may end without reading its input.
  child.stdin.on("error", () => {});
  if (options.input !== undefined) child.stdin.end(options.input);
  const exited = once(child, "close").then(([code, signal]) => ({
    code,
    signal,
    stdout: printed.stdout,
    stderr: printed.stderr,
  }));

  const running: Running = Object.assign(printed, {
    child,
    pid: child.pid as number,
    exited,
    waitFor: (pattern: RegExp) =>
      new Promise<RegExpMatchArray>((resolve, reject) => {
        const look = () => {
          const match = printed.stdout.match(pattern) ?? printed.stderr.match(pattern);
          if (match) resolve(match);
          else child.once("printed", look);
        };
        look();
        exited.then(
          () => reject(new Error(`Ended before printing ${pattern}:\n${printed.stdout}${printed.stderr}`)),
          reject,
        );
      }),
    kill(signal: NodeJS.Signals = "SIGKILL") {
      child.kill(signal);
      return exited;
    },
  });
  if (TestRunner.getCurrentTest()) onTestFinished(async () => void (await running.kill()));
  else startedByHooks.push(running);
  return running;
}

export function run(command: string, args: string[], options: RunOptions = {}): Promise<Outcome> {
  return start(command, args, { input: "", ...options }).exited;
}

/** Every living process below `pid`. Take the list while `pid` runs, then check later with `isAlive`. */
export function descendants(pid: number): { pid: number; command: string }[] {
  const all = processTable();
  const below = (parent: number): typeof all =>
    all.filter((entry) => entry.parent === parent).flatMap((entry) => [entry, ...below(entry.pid)]);
  return below(pid).filter((entry) => !entry.command.startsWith("ps "));
}

export function isAlive(pid: number): boolean {
  return processTable().some((entry) => entry.pid === pid);
}

function processTable() {
  const table = execFileSync("ps", ["-A", "-ww", "-o", "pid=,ppid=,stat=,args="], { encoding: "utf8" });
  return [...table.matchAll(/^\s*(\d+)\s+(\d+)\s+([^Z\s]\S*)\s+(.*)$/gm)].map(([, pid, parent, , command]) => ({
    pid: Number(pid),
    parent: Number(parent),
    command: command as string,
  }));
}

/** Listens on a loopback port, a free one by default, until `close`. */
export async function occupyPort(port = 0) {
  const server = createServer((socket) => socket.destroy()).listen(port, "127.0.0.1");
  await once(server, "listening");
  return { port: (server.address() as AddressInfo).port, close: () => void server.close() };
}

export async function freePort(): Promise<number> {
  const { port, close } = await occupyPort();
  close();
  return port;
}
