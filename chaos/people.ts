import { setTimeout as sleep } from "node:timers/promises";
import type { OpenRequest, RemoteSessions } from "../src/client.js";
import { OPEN, type Session } from "../src/core/session.js";
import type { Store } from "../src/store/index.js";
import type { FakeGitLab } from "../src/testing/fake-gitlab/index.js";
import type { Random } from "./random.js";
import { FLOWS, type Kind, LIMITS, PROJECT } from "./workload.js";

/** How many chains work undisturbed by a fault of their own, so that there is always a write to interrupt. */
const ROOTS_AT_ONCE = 3;
const INPUTS_PER_TALK = 4;
const LOOK_MS = 400;
const KINDS: readonly Kind[] = ["talk", "team", "chain", "spend", "talk", "team"];

export interface Sent {
  requestId: string;
  /** Absent on an approval. No two texts are alike. */
  text?: string;
  /** The server said yes. One that it did not answer may have arrived all the same. */
  accepted: boolean;
}

/** Starts sessions and answers them through the server, and keeps a record of what it acknowledged. */
export class People {
  readonly started: number[] = [];
  readonly sent: Sent[] = [];
  /** The goals of the sessions that a fault is working on. Only that fault answers them. */
  readonly claimed = new Set<string>();
  readonly #answering = new Set<string>();
  #starts = 0;

  constructor(
    readonly sessions: RemoteSessions,
    readonly gitlab: FakeGitLab,
    private readonly store: Store,
    private readonly random: Random,
  ) {}

  /** Starts sessions until `calm` aborts. Then sees them out, until none is left or `deadline` aborts. */
  async work(calm: AbortSignal, deadline: AbortSignal): Promise<void> {
    for (; !deadline.aborted; await sleep(LOOK_MS)) {
      const live = await this.sessions.list({ statuses: OPEN, limit: 1000 }).catch(() => undefined);
      if (!live) continue;
      if (live.length === 0 && calm.aborted && this.#answering.size === 0) return;
      const roots = live.filter(({ parentId, status }) => parentId === undefined && status !== "created");
      const free = roots.filter(({ goal }) => !this.claimed.has(goal));
      for (const request of free.flatMap(({ requests }) => requests)) void this.answer(request);
      if (free.length < ROOTS_AT_ONCE && !calm.aborted) await this.#start();
    }
  }

  openRoots(): Promise<Session[]> {
    return this.store.sessions.list({ statuses: OPEN, rootsOnly: true, limit: 1000 });
  }

  /** Opens an issue for a session's notes. */
  async newGoal(kind: Kind): Promise<string> {
    const route = `POST /projects/${PROJECT.id}/issues`;
    return `${kind} ${(await this.gitlab.act<{ iid: number }>("dev", route, { title: kind })).iid}`;
  }

  /** An answer that fails is not sent again as it is: the request gets a new one for as long as it shows as open. */
  async answer({ requestId, sessionId, kind }: OpenRequest): Promise<void> {
    if (this.#answering.has(requestId)) return;
    this.#answering.add(requestId);
    const heard = this.sent.filter((one) => one.accepted && one.requestId.startsWith(`${sessionId}-`)).length;
    const text = kind !== "tool_approval" && heard < INPUTS_PER_TALK ? `input ${this.sent.length + 1}` : undefined;
    const sent: Sent = { requestId, text, accepted: false };
    this.sent.push(sent);
    const answer = text
      ? this.sessions.input(sessionId, { text, requestId })
      : this.sessions.approval(sessionId, { approved: true, requestId });
    sent.accepted = await answer.then(
      () => true,
      () => false,
    );
    this.#answering.delete(requestId);
  }

  async #start(): Promise<void> {
    const kind = KINDS[this.#starts++] ?? this.random.pick(KINDS);
    const budget = kind === "spend" ? { modelCalls: LIMITS.modelCalls } : undefined;
    await this.sessions
      .start({ project: PROJECT.path, run: { flow: FLOWS[kind] }, goal: await this.newGoal(kind), budget })
      .then(
        ({ id }) => this.started.push(id),
        () => {},
      );
  }
}
