import { setTimeout as sleep } from "node:timers/promises";
import { ENDED } from "../src/client.js";
import type { Session } from "../src/core/session.js";
import { messageOf } from "../src/errors.js";
import type { Cluster } from "./cluster.js";
import type { FaultyModel } from "./model.js";
import type { People } from "./people.js";
import type { Kind } from "./workload.js";

/** How long Duet has for something that it owes, while other faults keep striking. */
const PATIENCE_MS = 90_000;
const LOOK_MS = 50;
const AGAIN_MS = 300;
/** How long connections may take to recover after an outage. gRPC waits longer each time that it fails to connect. */
const RECOVERY_MS = 10_000;

export type Part = "server" | "Temporal" | "database";

/** A request that was not met, and the parts whose outage at that moment would explain it. */
export interface Failure {
  what: string;
  from: number;
  to: number;
  excuses: readonly Part[];
}

/** A promise that Duet broke while a fault was watching. It ends that fault. */
export class Breach extends Error {}

/** What the faults act on, and what they share: who has which session, and which part was away when. */
export class Scene {
  readonly #failures: Failure[] = [];
  readonly #outages: { part: Part; from: number; to: number }[] = [];

  constructor(
    readonly cluster: Cluster,
    readonly people: People,
    readonly model: FaultyModel,
  ) {}

  /** The failures that no outage explains. */
  get unexcused(): string[] {
    const isExcused = ({ from, to, excuses }: Failure): boolean =>
      this.#outages.some((one) => excuses.includes(one.part) && one.from <= to && from <= one.to + RECOVERY_MS);
    return this.#failures.filter((failure) => !isExcused(failure)).map(({ what }) => what);
  }

  async outage(part: Part, work: () => Promise<void>): Promise<void> {
    const outage = { part, from: Date.now(), to: Number.POSITIVE_INFINITY };
    this.#outages.push(outage);
    await work();
    outage.to = Date.now();
  }

  /** Asks until `request` succeeds. Each failure counts against Duet unless one of `excuses` was away. */
  async insist<Result>(what: string, excuses: readonly Part[], request: () => Promise<Result>): Promise<Result> {
    for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(AGAIN_MS)) {
      const from = Date.now();
      try {
        return await request();
      } catch (error) {
        const failure = `${what} failed: ${messageOf(error)}`;
        if (error instanceof Breach) throw error;
        if (Date.now() > deadline) throw new Breach(failure);
        this.#failures.push({ what: failure, from, to: Date.now(), excuses });
      }
    }
  }

  /** Waits until `look` finds something. `otherwise` says what is wrong if it never does. */
  async until<Found>(otherwise: string, look: () => Promise<Found | false | undefined>): Promise<Found> {
    for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(LOOK_MS)) {
      const found = await look();
      if (found) return found;
    }
    throw new Breach(otherwise);
  }

  /** A session and its descendants as they are saved, parents first. Unlike a read through Duet, this sets nothing off. */
  async family(id: number): Promise<[Session, ...Session[]]> {
    const { sessions } = this.cluster.store;
    const root = await sessions.get(id);
    return [root, ...(await sessions.descendants(root))];
  }

  async hasEnded(id: number): Promise<boolean> {
    return (await this.family(id)).every(({ status }) => ENDED.includes(status));
  }

  /** Runs `work` on a session that is under way, of the `preferred` kind if there is one, and that no other fault has. */
  async withVictim(preferred: Kind, work: (victim: Session) => Promise<void>): Promise<void> {
    const { claimed, started } = this.people;
    const victim = await this.until("No session is under way.", async () => {
      const open = await this.people.openRoots();
      const free = open.filter((one) => one.firstRunId && started.includes(one.id) && !claimed.has(one.goal));
      const chosen = free.find(({ goal }) => goal.startsWith(preferred)) ?? free[0];
      return chosen && claimed.add(chosen.goal) && chosen;
    });
    await work(victim).finally(() => claimed.delete(victim.goal));
  }

  /** Runs `work` with the goal of a new session, which the people leave alone meanwhile. */
  async withGoal(kind: Kind, work: (goal: string) => Promise<void>): Promise<void> {
    const goal = await this.people.newGoal(kind);
    this.people.claimed.add(goal);
    await work(goal).finally(() => this.people.claimed.delete(goal));
  }
}
