import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { Checkouts, sandboxSetting, type Workspace } from "../src/workspace/index.js";
import { median, type Row, timed } from "./measure.js";

const FILES = 20_000;
const COMMITS = 2_000;
const FILES_PER_COMMIT = 10;
const LINES = 60;
const ROUNDS = 3;

/**
 * How much sooner a session has read its first file than `git clone` finishes. The clone goes through git's transport
 * but over no network, which is its best case. Snapshots are kept in memory, which spares a turn one indexed read of
 * the store. Rounds are interleaved, and medians compared.
 */
export async function checkoutBench(base: string): Promise<Row[]> {
  const url = generateRepository(join(base, "remote.git"));
  const saved = new Map<number, { version: string; data: Uint8Array }>();
  const checkouts = new Checkouts({
    dataDir: join(base, "data"),
    sandbox: sandboxSetting.parse({}),
    hidden: [],
    snapshots: {
      version: async (id) => saved.get(id)?.version,
      load: async (id) => saved.get(id),
      save: async (id, snapshot) => void saved.set(id, snapshot),
    },
  });
  const startTurn = async (sessionId: number): Promise<Workspace> => {
    const workspace = await checkouts.open({
      sessionId,
      repository: { url },
      author: { name: "Bench", email: "bench@example.com" },
      authorizePush: async () => {},
      signal: new AbortController().signal,
      notify: console.warn,
    });
    await workspace.readFile(pathOf(0));
    return workspace;
  };
  await (await startTurn(1)).writeFile("notes.txt", "An uncommitted edit.\n");

  const [clones, sessions, turns]: [number[], number[], number[]] = [[], [], []];
  for (let round = 0; round < ROUNDS; round++) {
    clones.push(await timed(() => execFileSync("git", ["clone", "--quiet", url, join(base, `clone-${round}`)])));
    sessions.push(await timed(() => startTurn(round + 2)));
    turns.push(await timed(() => startTurn(1)));
  }
  const row = (name: string, times: number[], atLeast: number): Row => ({
    name: `${name}, against a fresh clone`,
    ratio: median(clones) / median(times),
    atLeast,
    detail: `${median(times).toFixed(1)} ms against ${median(clones).toFixed(0)} ms`,
  });
  return [row("A resumed turn", turns, 50), row("A second session", sessions, 2)];
}

/** Files of about 2 KB. Each commit after the first changes one line in each of a few of them. */
function generateRepository(path: string): string {
  const stream: string[] = [];
  for (let commit = 0; commit < COMMITS; commit++) {
    stream.push(
      `commit refs/heads/main\ncommitter Bench <bench@example.com> ${1_700_000_000 + commit} +0000\ndata 7\nChange\n`,
    );
    const changed =
      commit === 0
        ? Array(FILES).keys()
        : Array.from({ length: FILES_PER_COMMIT }, (_, n) => parseInt(digest(`${commit}/${n}`, 4), 16) % FILES);
    for (const file of changed) {
      const lines = digest(String(file), LINES * 5).replace(
        /.{10}/g,
        (value, at) => `export const v${at} = "${value}";\n`,
      );
      const text = `// Revision ${commit}\n${lines}`;
      stream.push(`M 100644 inline ${pathOf(file)}\ndata ${text.length}\n${text}\n`);
    }
  }
  execFileSync("git", ["init", "--quiet", "--bare", "--initial-branch=main", path]);
  execFileSync("git", ["fast-import", "--quiet"], { cwd: path, input: stream.join("") });
  // As a server keeps it: one pack with deltas and a bitmap.
  execFileSync("git", ["repack", "-adfq", "--write-bitmap-index"], { cwd: path });
  return `file://${path}`;
}

function pathOf(file: number): string {
  return `package-${Math.floor(file / 500)}/module-${Math.floor(file / 20)}/file-${file}.ts`;
}

function digest(text: string, bytes: number): string {
  return createHash("shake128", { outputLength: bytes }).update(text).digest("hex");
}
