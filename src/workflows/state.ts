import type { Accepted, Admitted, ChildReport, Ending, Position, Status } from "../core/protocol.js";
import { statusWhileAsking } from "../core/protocol.js";
import type { Pending } from "./requests.js";

/** Everything that a run hands to the next when it continues as new. */
export interface Carried {
  session: Admitted;
  position: Position;
  /** This session's own open requests, each with the time at which its wait ends. */
  open: (Pending & { expiresAt: number })[];
  /** Answers that the workflow accepted under release 0.2 or earlier, and that no turn has journaled yet. */
  answers: (Accepted & { thread: string })[];
  children: number[];
  /** The latest report from each child and, on a root, from each descendant. */
  reports: ChildReport[];
  /** For each ignored signal, the reason, until it has been written to the session's journal. */
  ignored: string[];
}

/** What message handlers and the walk through the flow share. */
export class SessionState {
  session: Admitted | undefined;
  position: Position | undefined;
  open: Carried["open"];
  answers: Carried["answers"];
  children: number[];
  reports: ChildReport[];
  ignored: string[];
  /** Set once, by whatever ends the session first. */
  ending: Ending | undefined;
  /** How many activities, child starts and signals are in flight. */
  busy = 0;
  /** How many turns are running, and how many batches of requests are being shown. */
  turns = 0;
  showing = 0;
  /** How many reports this run has sent to its ancestors. */
  reportsSent = 0;
  /** The ids of the requests whose answers are being stored. */
  readonly taken = new Set<string>();
  /** The ids of the requests that people could see before this workflow knew of them. */
  readonly shownTwice = new Set<string>();
  /** Whether this run has made progress. Without any, continuing as new could repeat for ever, so it is not allowed. */
  progressed = false;

  constructor(carried?: Carried) {
    this.session = carried?.session;
    this.position = carried?.position;
    this.open = carried?.open ?? [];
    this.answers = carried?.answers ?? [];
    this.children = carried?.children ?? [];
    this.reports = carried?.reports ?? [];
    this.ignored = carried?.ignored ?? [];
  }

  get status(): Status {
    if (this.ending) return this.ending.status;
    return this.session ? statusWhileAsking(this.open.map((request) => request.kind)) : "created";
  }

  /** What a person can answer here: this session's requests, then its descendants'. */
  get requests(): Pending[] {
    if (this.ending) return [];
    const below = this.reports.flatMap(({ workflowId, requests }) => requests.map((one) => ({ ...one, workflowId })));
    return [...this.open, ...below].filter(({ requestId }) => !this.taken.has(requestId));
  }

  end(ending: Ending): void {
    this.ending ??= ending;
  }

  async whileBusy<T>(work: () => Promise<T>): Promise<T> {
    this.busy++;
    try {
      return await work();
    } finally {
      this.busy--;
    }
  }

  carry(session: Admitted, position: Position): Carried {
    const { open, answers, children, reports, ignored } = this;
    return { session, position, open, answers, children, reports, ignored };
  }
}
