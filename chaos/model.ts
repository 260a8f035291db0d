import { setTimeout as sleep } from "node:timers/promises";
import type { MockReply, MockRequest } from "../test/support/mock-model.js";
import type { Random } from "./random.js";
import { reply } from "./workload.js";

export const LONGEST_REPLY_MS = 400;

/** Plays the workload's model, and lets a fault hold or refuse its replies. */
export class FaultyModel {
  /** The goals whose sessions are refused every reply but their first. */
  readonly refused = new Set<string>();
  readonly #holds = new Map<string, Promise<unknown>>();

  constructor(private readonly latency: Random) {}

  async answer(request: MockRequest): Promise<MockReply> {
    const goal = request.messages[0]?.content ?? "";
    await sleep(this.latency.between(50, LONGEST_REPLY_MS));
    await this.#holds.get(issueOf(goal));
    return this.refused.has(goal) && request.results.length > 0 ? { status: 400 } : reply(request);
  }

  /** Gives the chain with this goal no reply during `work`, so that its sessions cannot end by themselves. */
  async holding(goal: string, work: () => Promise<void>): Promise<void> {
    const working = work();
    this.#holds.set(issueOf(goal), Promise.allSettled([working]));
    await working;
  }
}

/** All the sessions of one chain have their issue's number in their goals. */
export function issueOf(goal: string): string {
  return goal.split(" ")[1] ?? "";
}
