import { condition, continueAsNew, defineSignal, setCurrentDetails, setHandler } from "@temporalio/workflow";
import * as z from "zod/mini";
import { RUN_SIGNALS, type RunMessage, type RunStage, type TriggerSettings } from "../core/trigger-protocol.js";
import { startSessionWorkflow } from "./chain.js";
import { checkInput } from "./failures.js";
import { runMessage, triggerSettings } from "./payloads.js";
import { historyIsLong, orAbandon, triggerStep } from "./trigger-activities.js";

/** An idle conversation stays open this long, so that one history shows a merge request from start to finish. */
const IDLE = "7 days";
/** A session that is terminated in Temporal sends no signal. Unless it is a child workflow, only a look finds that. */
const LOOK_AGAIN_MS = 3_600_000;
/** The delay after a report that GitLab did not take doubles up to this limit. All attempts take about a day. */
const REPOST = { firstDelayMs: 1000, longestDelayMs: 600_000, attempts: 150 };

/** What is kept of a run when the workflow continues as new. */
interface CarriedRun extends RunMessage {
  stage?: RunStage;
  /** How many reports in a row GitLab has not taken. */
  failures?: number;
}

interface Run extends CarriedRun {
  /** Something has happened that the run's comments may not show yet. */
  changed?: boolean;
  /** Its session is an open child of this workflow. */
  hasChild?: boolean;
  /** It waits for a signal or for its turn, with no activity under way. */
  idle?: boolean;
}

/**
 * The sessions of one issue or merge request. They run one at a time, in the order in which they were asked for, since
 * each may push to the same branch. `carried` comes only from this workflow's previous run.
 */
export async function gitlabConversation(settings: TriggerSettings, carried: CarriedRun[] = []): Promise<void> {
  checkInput(z.tuple([triggerSettings, z.array(runMessage)]), [settings, carried]);
  const queue = new RunQueue(settings, carried);
  for (const name of Object.values(RUN_SIGNALS)) {
    setHandler(defineSignal<[unknown]>(name), (payload) => {
      const message = runMessage.safeParse(payload).data;
      if (message) queue.receive(message);
    });
  }
  const { runs } = queue;
  const mustContinue = (): boolean => queue.hasNews && historyIsLong(settings) && runs.every(({ idle }) => idle);
  do {
    await condition(() => runs.length === 0 || mustContinue());
    if (mustContinue()) {
      return continueAsNew<typeof gitlabConversation>(settings, runs.map(toCarry));
    }
    await condition(() => runs.length > 0, IDLE, { summary: "Wait for a follow-up" });
  } while (runs.length > 0);
}

class RunQueue {
  /** Only the first that has not ended may start a session. An ended one stays until its ending is posted. */
  readonly runs: Run[];
  /** Reporting on the carried runs can fill a history by itself. Without news, continuing as new would never end. */
  hasNews = false;

  constructor(
    private readonly settings: TriggerSettings,
    carried: CarriedRun[],
  ) {
    this.runs = [...carried];
    for (const run of this.runs) void this.#serve(run);
  }

  receive(message: RunMessage): void {
    this.hasNews = true;
    const known = this.runs.find(({ key }) => key === message.key);
    if (known) {
      known.changed = true;
      // A repeated `start` must not undo a stop or a retry that is still to be done.
      if (!message.wants || (message.wants === "start" && known.wants)) return;
      const rejoins = known.stage !== "working" && !needsTurn(known) && needsTurn(message);
      if (rejoins) this.runs.push(...this.runs.splice(this.runs.indexOf(known), 1));
      Object.assign(known, message);
      return;
    }
    const run: Run = { ...message };
    // A session that was retried through another door is running already, so nothing may start before it has ended.
    if (needsTurn(run)) this.runs.push(run);
    else this.runs.unshift(run);
    void this.#serve(run);
  }

  async #serve(run: Run): Promise<void> {
    // Only a cancellation, or a store that stays away for a day, gets here. A server hands an open run over again.
    await orAbandon(this.#follow(run), () => this.#abandon(run)).catch(() => {});
    this.runs.splice(this.runs.indexOf(run), 1);
    this.#show();
  }

  async #follow(run: Run): Promise<void> {
    const mayStart = (): boolean => needsTurn(run) && this.runs.find(isInLine) === run;
    const hasWork = (): boolean => run.changed === true || mayStart();
    for (;;) {
      if (run.wants === "stop") await this.#stop(run);
      else if (mayStart()) await this.#start(run);
      run.changed = run.wants === "stop";
      const summary = `${needsTurn(run) ? "Acknowledge" : "Report on"} ${run.label}`;
      const { stage, isPosted } = await triggerStep(this.settings, summary).reportRun(run.key, run.wants);
      run.stage = stage;
      run.failures = isPosted ? undefined : (run.failures ?? 0) + 1;
      if (stage === "ended" && !run.changed && !mustRepost(run)) return isPosted ? undefined : this.#abandon(run);

      this.#show();
      run.idle = true;
      const timer = timerFor(run);
      if (!timer) await condition(hasWork);
      else if (!(await condition(hasWork, timer.ms, { summary: timer.summary }))) this.hasNews = true;
      run.idle = false;
    }
  }

  #abandon({ key, label }: Run): Promise<void> {
    return triggerStep(this.settings, `Give up ${label}`).abandonRun(key);
  }

  async #stop(run: Run): Promise<void> {
    run.wants = undefined;
    await triggerStep(this.settings, `${run.by} stops ${run.label}`).stopRun(run.key, run.by ?? "");
  }

  async #start(run: Run): Promise<void> {
    const isRetry = run.wants === "retry";
    Object.assign(run, { wants: undefined, stage: "working" });
    const summary = `${isRetry ? "Retry" : "Start"} ${run.label}`;
    const session = await triggerStep(this.settings, summary).startRun(run.key, isRetry, run.by);
    const child = session && (await startSessionWorkflow(session));
    if (!child) return;
    run.hasChild = true;
    const closed = (changed?: boolean): void => void Object.assign(run, { hasChild: false, changed });
    child.result().then(
      // A session that completes has signalled first, so a report that is under way covers its ending.
      () => closed(run.changed || run.idle),
      () => closed(true),
    );
  }

  #show(): void {
    // The Web UI renders this as Markdown. Indented, it is a code block, where no username is markup.
    setCurrentDetails(this.runs.map(({ label, stage = "queued" }) => `    ${label}: ${stage}`).join("\n"));
  }
}

function needsTurn({ wants }: RunMessage): boolean {
  return wants === "start" || wants === "retry";
}

function toCarry({ key, label, wants, by, stage, failures }: Run): CarriedRun {
  return { key, label, wants, by, stage, failures };
}

function isInLine(run: Run): boolean {
  return run.stage !== "ended" || needsTurn(run);
}

function mustRepost({ failures }: Run): boolean {
  return failures !== undefined && failures < REPOST.attempts;
}

/** When the run has to be reported on again although no signal has come, if ever. */
function timerFor(run: Run): { ms: number; summary: string } | undefined {
  if (mustRepost(run)) {
    const ms = Math.min(REPOST.firstDelayMs * 2 ** ((run.failures ?? 1) - 1), REPOST.longestDelayMs);
    return { ms, summary: "Wait for GitLab to take the comments" };
  }
  const isUnwatched = run.stage === "working" && !run.hasChild;
  return isUnwatched ? { ms: LOOK_AGAIN_MS, summary: "Look at the session again" } : undefined;
}
