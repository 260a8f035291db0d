import { setTimeout as sleep } from "node:timers/promises";
import * as badInput from "./bad-input.js";
import type { DuetProcess } from "./cluster.js";
import * as interruptions from "./interruptions.js";
import * as outages from "./outages.js";
import type { Random } from "./random.js";
import { Breach, type Scene } from "./scene.js";
import type { Kind } from "./workload.js";

/** How many faults may be under way at once, and how many of those may take a process or the database away. */
const AT_ONCE = 4;
const OUTAGES_AT_ONCE = 2;

export interface Fault {
  kind: keyof typeof KINDS;
  /** Chooses between two workers, or two ways to strike. */
  coin: boolean;
  /** The kind of session that it would like to hit. */
  victim: Kind;
  afterMs: number;
  forMs: number;
}

export interface Struck extends Fault {
  /** It came between a write, to GitLab or to the database, and that write's answer. */
  midWrite: boolean;
  /** What Duet did wrong under its eyes. */
  breach?: string;
}

interface FaultKind {
  /** Its share of a hundred faults. The kinds that restart a process cost the most, and are the rarest. */
  weight: number;
  /** The parts that it needs for itself. */
  takes?: readonly ("worker" | "server" | "Temporal" | "database")[];
  /** Resolves to true if it interrupted a write. */
  strike(scene: Scene, fault: Omit<Fault, "kind">, worker: DuetProcess): Promise<unknown>;
}

const KINDS = {
  "kill worker": { weight: 5, takes: ["worker"], strike: (_, __, worker) => outages.killWorker(worker) },
  "freeze worker": { weight: 4, takes: ["worker"], strike: (_, { forMs }, one) => outages.freezeWorker(one, forMs) },
  "kill server": { weight: 2, takes: ["server"], strike: outages.killServer },
  "kill Temporal": {
    weight: 1,
    takes: ["Temporal"],
    strike: (scene, { forMs }) => outages.killTemporal(scene, () => sleep(forMs)),
  },
  "lose database": { weight: 3, takes: ["database"], strike: (scene, { forMs }) => outages.loseDatabase(scene, forMs) },
  "exit worker": { weight: 1, takes: ["worker"], strike: (scene, _, worker) => outages.exitWorker(scene, worker) },
  // The stop goes to the server, which could not start again before Temporal does.
  "stop with Temporal away": { weight: 2, takes: ["Temporal", "server"], strike: outages.stopWithTemporalAway },
  stop: { weight: 16, strike: (scene, { victim }) => interruptions.stopAndRetry(scene, victim) },
  "answer and stop": { weight: 12, strike: interruptions.answerStopAndRetry },
  cancel: { weight: 12, strike: (scene, { victim }) => interruptions.endInTemporal(scene, "cancel", victim) },
  terminate: { weight: 12, strike: (scene, { victim }) => interruptions.endInTemporal(scene, "terminate", victim) },
  "retry a parent": { weight: 5, strike: interruptions.failAndRetryParent },
  "reuse an id": { weight: 6, strike: (scene, { coin }) => interruptions.reuseWorkflowId(scene, coin) },
  // These two write to the store from this process, which would wait for a lock that it holds itself.
  "wrong Temporal": {
    weight: 5,
    takes: ["database"],
    strike: (scene, { coin }) => badInput.readWithWrongTemporal(scene, coin),
  },
  "hostile pattern": { weight: 3, takes: ["database"], strike: badInput.callWithHostilePatterns },
  "hostile body": { weight: 3, strike: badInput.sendHostileBodies },
  "unknown encoding": {
    weight: 8,
    strike: (scene, { coin }) => badInput.signalInUnknownEncoding(scene, coin ? "input" : "childReport"),
  },
} satisfies Record<string, FaultKind>;

/** The first faults are one of each kind, so that a short run has as many kinds as it can. */
export function planFaults(random: Random, count: number): Fault[] {
  const kinds = Object.keys(KINDS) as Fault["kind"][];
  const weighted = kinds.flatMap((kind) => Array.from({ length: KINDS[kind].weight }, () => kind));
  return Array.from({ length: count }, (_, index) => ({
    kind: kinds[index] ?? random.pick(weighted),
    coin: random.pick([true, false]),
    victim: random.pick(["chain", "chain", "team", "talk", "spend"] as const),
    afterMs: random.between(0, 300),
    forMs: random.between(200, 2000),
  }));
}

/** Resolves when every fault has struck and all is running again. */
export async function inflict(scene: Scene, plan: readonly Fault[], onStruck: (fault: Struck) => void): Promise<void> {
  const underWay = new Map<Promise<void>, string[]>();
  for (const fault of plan) {
    const { takes = [] }: FaultKind = KINDS[fault.kind];
    const worker = scene.cluster.workers[Number(fault.coin)] as DuetProcess;
    const parts = takes.map((part) => (part === "worker" ? worker.name : part));
    const mustWait = (): boolean => {
      const outages = [...underWay.values()].filter((taken) => taken.length > 0);
      const isBlocked = (part: string): boolean => outages.flat().includes(part) || outages.length >= OUTAGES_AT_ONCE;
      return underWay.size >= AT_ONCE || parts.some(isBlocked);
    };
    while (mustWait()) await Promise.race(underWay.keys());
    const striking = strike(scene, fault, worker).then((struck) => {
      underWay.delete(striking);
      onStruck(struck);
    });
    striking.catch(() => {});
    underWay.set(striking, parts);
  }
  await Promise.all(underWay.keys());
}

async function strike(scene: Scene, fault: Fault, worker: DuetProcess): Promise<Struck> {
  const kind: FaultKind = KINDS[fault.kind];
  await sleep(fault.afterMs);
  try {
    return { ...fault, midWrite: (await kind.strike(scene, fault, worker)) === true };
  } catch (error) {
    if (!(error instanceof Breach)) throw error;
    return { ...fault, midWrite: false, breach: error.message };
  }
}
