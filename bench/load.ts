import { on, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "../dist/client.js";
import type { Field } from "./field.js";
import { interleaved, ms, pooled, type Row, timed } from "./measure.js";

/** The clock runs from the first start until the last chat waits for a person. */
export async function streaming({ duet }: Field): Promise<Row[]> {
  const chats = (count: number): Promise<number> =>
    timed(() => pooled(count, count, () => duet.chat({ streamMs: 10_000 })));
  const [one, many] = [await chats(1), await chats(300)];
  return [
    {
      name: "300 chats begun at once, each streaming for 10 s, against one",
      ratio: many / one,
      atMost: 2,
      detail: `${ms(many)} against ${ms(one)}`,
    },
  ];
}

/** The rounds beside the turns take seconds in all, so they meet the turns' heartbeats. */
export async function busy({ duet, time }: Field): Promise<Row[]> {
  const TURNS = 500;
  const newSession = async (): Promise<number> => (await interleaved(41, { own: () => time({ steps: 10 }) })).own;
  const before = await newSession();
  const ids: number[] = [];
  let beside: number;
  try {
    const calls = on(duet.model, "call", { signal: AbortSignal.timeout(120_000) });
    await pooled(TURNS, 50, async () => ids.push((await duet.start({ held: true })).id));
    for (let count = 0; count < TURNS; count++) await calls.next();
    await calls.return?.();
    beside = await newSession();
  } finally {
    duet.model.emit("release");
  }
  for (const id of ids) await duet.worker.client.sessions.wait(id);
  // The process is warmer by now than it was before, so the faster of the two idle times counts.
  const idle = Math.min(before, await newSession());
  return [
    {
      name: "A new session beside 500 turns in long model calls, against idle",
      ratio: beside / idle,
      atMost: 1.5,
      detail: `${ms(beside)} against ${ms(idle)}`,
    },
  ];
}

/** Counts the heartbeats that Temporal records. The stop comes from a client with its own connection to the store. */
export async function heartbeats({ duet, peers }: Field): Promise<Row[]> {
  const other = await connect(duet.options);
  try {
    const called = once(duet.model, "call");
    const { id, workflowId } = await duet.start({ held: true });
    await called;
    const recorded = new Set<string>();
    for (const end = performance.now() + 20_000; performance.now() < end; await sleep(100)) {
      const { raw } = await peers.client.workflow.getHandle(workflowId).describe();
      const at = raw.pendingActivities?.[0]?.lastHeartbeatTime;
      if (at) recorded.add(`${at.seconds}.${at.nanos}`);
    }
    const hungUp = once(duet.model, "hang-up", { signal: AbortSignal.timeout(30_000) });
    const stop = await timed(() => Promise.all([other.sessions.stop(id), hungUp]));
    return [
      { name: "Heartbeats in a 20 s model call", ratio: recorded.size, atMost: 6, detail: "A count" },
      { name: "A stop during that call: seconds until it hangs up", ratio: stop / 1000, atMost: 1, detail: ms(stop) },
    ];
  } finally {
    await other.close();
  }
}

/**
 * Compares the medians of turns 476 to 524 and of turns 26 to 74, in two chats that take turns. The history grows and is
 * compacted about every 20 turns, so single turns would differ by where they fall in that cycle.
 */
export async function chat({ duet }: Field): Promise<Row[]> {
  const { sessions } = duet.worker.client;
  const after = async (turns: number): Promise<() => Promise<number>> => {
    const { id } = await duet.chat({ resultBytes: 20_000 });
    const turn = async (): Promise<void> => {
      await sessions.input(id, { text: "Go on" });
      const { status } = await sessions.wait(id);
      if (status !== "input_required") throw new Error(`The chat's turn ended as ${status}.`);
    };
    await pooled(turns - 1, 1, turn);
    const results = (await sessions.entries(id)).filter((entry) => entry.kind === "result" && entry.ok);
    if (results.length !== turns) throw new Error(`${turns} turns of the chat have ${results.length} results.`);
    return () => timed(turn);
  };
  const time = await interleaved(49, { late: await after(475), early: await after(25) }, 0);
  return [
    {
      name: "A chat's 500th turn against its 50th, 20 KB results",
      ratio: time.late / time.early,
      atMost: 1.2,
      detail: `${ms(time.late)} against ${ms(time.early)}`,
    },
  ];
}
