import { once } from "node:events";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type BetterSqlite from "better-sqlite3";
import { type BenchDuet, benchDuet, WINDOWS, type Work } from "./duet.js";
import { interleaved, ms, pooled, type Row, timed } from "./measure.js";
import { bareCommits } from "./peers/commits.js";
import { langGraph } from "./peers/langgraph.js";
import { SETTLE_MS, type TemporalPeers, temporalPeers } from "./peers/temporal.js";
import { MESSAGE_BYTES } from "./workload.js";

/** Duet's own build of SQLite serves LangGraph too. */
const Sqlite: typeof BetterSqlite = createRequire(new URL("..", import.meta.url))("better-sqlite3");

interface Field {
  duet: BenchDuet;
  graph: ReturnType<typeof langGraph>;
  peers: TemporalPeers;
  commits: ReturnType<typeof bareCommits>;
}

export const SESSION_BENCHES = { short, long, bytes, throughput, input, subagents, growth };

/** Every contender runs in this process, and both that use Temporal share Duet's embedded server. */
export async function sessionBench(dir: string, names: readonly (keyof typeof SESSION_BENCHES)[]): Promise<Row[]> {
  if (names.length === 0) return [];
  const duet = await benchDuet(dir);
  const peers = await temporalPeers(duet.worker.temporal.address);
  const [checkpoints, bare] = [new Sqlite(join(dir, "langgraph.db")), new Sqlite(join(dir, "bare.db"))];
  try {
    const field = { duet, peers, graph: langGraph(checkpoints), commits: bareCommits(bare) };
    const rows: Row[] = [];
    for (const name of names) rows.push(...(await SESSION_BENCHES[name](field)));
    return rows;
  } finally {
    checkpoints.close();
    bare.close();
    await peers.stop();
    await duet.worker.stop();
  }
}

async function short({ duet, graph, peers }: Field): Promise<Row[]> {
  const measures = {
    own: () => timed(() => duet.session({ steps: 10 })),
    graph: () => timed(() => graph(10)),
    floor: () => timed(peers.oneActivity),
  };
  const time = await interleaved(41, measures, 30);
  const detail = `${ms(time.own)} against ${ms(time.graph)}; an empty workflow with one activity takes ${ms(time.floor)}`;
  return [{ name: "10 steps: time against LangGraph's", ratio: time.own / time.graph, atMost: 1.5, detail }];
}

async function long({ duet, graph, peers, commits }: Field): Promise<Row[]> {
  const own = (): Promise<number> => timed(() => duet.session({ steps: 100 }));
  const floor = (): Promise<number> => timed(() => peers.oneActivity().then(() => commits(201)));
  const time = await interleaved(11, { own, graph: () => timed(() => graph(100)), floor }, 3);
  const slow = await interleaved(3, { perCall: () => timed(() => peers.activityPerCall(100)), own }, 0);
  return [
    {
      name: "100 steps: times faster than LangGraph",
      ratio: time.graph / time.own,
      atLeast: 3,
      detail: `${ms(time.own)} against ${ms(time.graph)}; an empty workflow and 201 bare commits take ${ms(time.floor)}`,
    },
    {
      name: "100 steps: times faster than activity-per-call",
      ratio: slow.perCall / slow.own,
      atLeast: 40,
      detail: `${ms(slow.own)} against ${ms(slow.perCall)}`,
    },
  ];
}

async function bytes(field: Field): Promise<Row[]> {
  const { stored } = await footprint(field, { steps: 100 }, 10);
  const messages = 201 * MESSAGE_BYTES;
  const detail = `${Math.round(stored)} bytes for ${messages}`;
  return [{ name: "100 steps: bytes stored against the messages", ratio: stored / messages, atMost: 1.2, detail }];
}

async function throughput({ duet, graph, peers }: Field): Promise<Row[]> {
  const perSecond = (total: number, work: () => Promise<unknown>) => async (): Promise<number> =>
    (1000 * total) / (await timed(() => pooled(total, 50, work)));
  const own = perSecond(150, () => duet.session({ steps: 10 }));
  const rate = await interleaved(
    3,
    { own, graph: perSecond(150, () => graph(10)), perCall: perSecond(50, () => peers.activityPerCall(10)) },
    0,
  );
  const against = (other: number): Pick<Row, "ratio" | "detail"> => ({
    ratio: rate.own / other,
    detail: `${rate.own.toFixed(1)} against ${other.toFixed(1)} a second`,
  });
  return [
    { name: "10-step sessions, 50 at once: rate against LangGraph's", atLeast: 0.6, ...against(rate.graph) },
    { name: "10-step sessions, 50 at once: rate against activity-per-call's", atLeast: 5, ...against(rate.perCall) },
  ];
}

async function input({ duet, peers }: Field): Promise<Row[]> {
  const { sessions } = duet.worker.client;
  const { id } = await duet.chat();
  const own = async (): Promise<number> => {
    let sent: Promise<unknown> | undefined;
    const elapsed = await timed(() => {
      sent = sessions.input(id, { text: "Go on" });
      return once(duet.calls, "call");
    });
    await sent;
    await sessions.wait(id);
    await sleep(SETTLE_MS);
    return elapsed;
  };
  const time = await interleaved(31, { own, bare: peers.signalToActivity }, 5);
  const detail = `${ms(time.own)} against ${ms(time.bare)}`;
  return [
    {
      name: "Input to the next model call, against a bare signal-to-activity",
      ratio: time.own / time.bare,
      atMost: 2,
      detail,
    },
  ];
}

async function subagents({ duet }: Field): Promise<Row[]> {
  const using = (count: number) => (): Promise<number> => timed(() => duet.session({ subagents: count }));
  const time = await interleaved(7, { twenty: using(20), one: using(1) });
  const detail = `${ms(time.twenty)} against ${ms(time.one)}`;
  return [
    {
      name: "20 subagents at once against one, model latency 200 ms",
      ratio: time.twenty / time.one,
      atMost: 1.25,
      detail,
    },
  ];
}

async function growth(field: Field): Promise<Row[]> {
  const work = (steps: number): Work => ({ steps, contextWindow: WINDOWS.small });
  const of = (steps: number) => (): Promise<number> => timed(() => field.duet.session(work(steps)));
  const time = await interleaved(5, { thousand: of(1000), hundred: of(100) });
  const [thousand, hundred] = [await footprint(field, work(1000), 1), await footprint(field, work(100), 10)];
  if (!hundred.compacted) throw new Error("The sessions were never compacted.");
  return [
    {
      name: "1,000 steps against 100, compaction on: time",
      ratio: time.thousand / time.hundred,
      atMost: 12,
      detail: `${ms(time.thousand)} against ${ms(time.hundred)}`,
    },
    {
      name: "1,000 steps against 100, compaction on: bytes",
      ratio: thousand.stored / hundred.stored,
      atMost: 12,
      detail: `${Math.round(thousand.stored)} against ${Math.round(hundred.stored)} bytes`,
    },
  ];
}

/** Per session: how much the SQLite file grows, with its indexes and slack, plus the size of Temporal's history. */
async function footprint(
  { duet, peers }: Field,
  work: Work,
  sessions: number,
): Promise<{ stored: number; compacted: boolean }> {
  const database = new Sqlite(join(duet.dataDir, "duet.db"), { readonly: true });
  const pragma = (name: string): number => database.pragma(name, { simple: true }) as number;
  const size = (): number => (pragma("page_count") - pragma("freelist_count")) * pragma("page_size");
  let stored = -size();
  let compacted = false;
  for (let count = 0; count < sessions; count++) {
    const { id, workflowId } = await duet.session(work);
    const workflow = peers.client.workflow.getHandle(workflowId);
    await workflow.result();
    stored += (await workflow.describe()).historySize ?? Number.NaN;
    compacted = (await duet.worker.client.sessions.entries(id)).some(({ kind }) => kind === "compacted");
  }
  stored += size();
  database.close();
  return { stored: stored / sessions, compacted };
}
