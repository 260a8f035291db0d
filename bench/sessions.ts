import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Field } from "./field.js";
import { interleaved, ms, pooled, type Row, timed } from "./measure.js";
import { WINDOWS, type Work } from "./model.js";
import { SETTLE_MS } from "./peers/temporal.js";
import { MESSAGE_BYTES } from "./workload.js";

/** Activity-per-call keeps everything in Temporal and is slow, so it is measured once for all of Duet's stores. */
const perCall: { ms?: number; perSecond?: number } = {};

export async function short({ time, graph, peers }: Field): Promise<Row[]> {
  const measures = {
    own: () => time({ steps: 10 }),
    graph: () => timed(() => graph(10)),
    floor: () => timed(peers.oneActivity),
  };
  const { own, floor, ...other } = await interleaved(31, measures, 10);
  const against = (peer: number): Pick<Row, "ratio" | "detail"> => ({
    ratio: own / peer,
    detail: `${ms(own)} against ${ms(peer)}`,
  });
  return [
    { name: "10 steps, against an empty workflow with one activity", atMost: 1.5, ...against(floor) },
    { name: "10 steps: time against LangGraph's", ...against(other.graph) },
  ];
}

export async function long({ time, graph, peers }: Field): Promise<Row[]> {
  const measures = {
    reads: () => time({ steps: 100 }),
    writes: () => time({ steps: 100, writes: true }),
    graph: () => timed(() => graph(100)),
  };
  const { reads, writes, ...other } = await interleaved(7, measures);
  perCall.ms ??= await timed(() => peers.activityPerCall(100));
  const faster = (own: number, peer: number): Pick<Row, "ratio" | "detail"> => ({
    ratio: peer / own,
    detail: `${ms(own)} against ${ms(peer)}`,
  });
  return [
    { name: "100 steps: times faster than LangGraph", atLeast: 2.3, ...faster(reads, other.graph) },
    { name: "The same, if every tool call is a write", ...faster(writes, other.graph) },
    { name: "100 steps: times faster than activity-per-call", atLeast: 40, ...faster(reads, perCall.ms) },
  ];
}

export async function bytes(field: Field): Promise<Row[]> {
  const { stored } = await footprint(field, { steps: 100 }, 10);
  const messages = 201 * MESSAGE_BYTES;
  const detail = `${Math.round(stored)} bytes for ${messages}`;
  return [{ name: "100 steps: bytes stored against the messages", ratio: stored / messages, atMost: 1.2, detail }];
}

export async function throughput({ duet, graph, peers }: Field): Promise<Row[]> {
  const perSecond = (total: number, work: () => Promise<unknown>) => async (): Promise<number> =>
    (1000 * total) / (await timed(() => pooled(total, 50, work)));
  const own = perSecond(100, () => duet.session({ steps: 10 }));
  const rate = await interleaved(3, { own, graph: perSecond(100, () => graph(10)) });
  perCall.perSecond ??= await perSecond(50, () => peers.activityPerCall(10))();
  const against = (other: number): Pick<Row, "ratio" | "detail"> => ({
    ratio: rate.own / other,
    detail: `${rate.own.toFixed(1)} against ${other.toFixed(1)} a second`,
  });
  return [
    { name: "10-step sessions, 50 at once: rate against LangGraph's", atLeast: 0.6, ...against(rate.graph) },
    {
      name: "10-step sessions, 50 at once: rate against activity-per-call's",
      atLeast: 5,
      ...against(perCall.perSecond),
    },
  ];
}

export async function input({ duet, peers }: Field): Promise<Row[]> {
  const { sessions } = duet.worker.client;
  const { id } = await duet.chat();
  const own = async (): Promise<number> => {
    let sent: Promise<unknown> | undefined;
    const elapsed = await timed(() => {
      sent = sessions.input(id, { text: "Go on" });
      return once(duet.model, "call");
    });
    await sent;
    await sessions.wait(id);
    await sleep(SETTLE_MS);
    return elapsed;
  };
  const time = await interleaved(21, { own, bare: peers.signalToActivity }, 3);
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

export async function subagents(field: Field): Promise<Row[]> {
  const using = (count: number) => (): Promise<number> => field.time({ subagents: count });
  const time = await interleaved(5, { twenty: using(20), one: using(1) });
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

export async function growth(field: Field): Promise<Row[]> {
  const work = (steps: number): Work => ({ steps, contextWindow: WINDOWS.small });
  const of = (steps: number) => (): Promise<number> => field.time(work(steps));
  const time = await interleaved(3, { thousand: of(1000), hundred: of(100) }, 0);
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

/** Per session: how much the database grows, plus the size of Temporal's history. */
async function footprint(
  { duet, peers, storedBytes }: Field,
  work: Work,
  sessions: number,
): Promise<{ stored: number; compacted: boolean }> {
  let stored = -(await storedBytes());
  let compacted = false;
  for (let count = 0; count < sessions; count++) {
    const { id, workflowId } = await duet.session(work);
    const workflow = peers.client.workflow.getHandle(workflowId);
    await workflow.result();
    stored += (await workflow.describe()).historySize ?? Number.NaN;
    compacted = (await duet.worker.client.sessions.entries(id)).some(({ kind }) => kind === "compacted");
  }
  stored += await storedBytes();
  return { stored: stored / sessions, compacted };
}
