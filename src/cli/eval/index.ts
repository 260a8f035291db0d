import { setTimeout as sleep } from "node:timers/promises";
import type { Duet, EvaluationOptions, EvaluationSummary, RemoteEvaluations } from "../../client.js";
import { changeText } from "../../core/evaluation-text.js";
import { TURN_QUEUES } from "../../core/protocol.js";
import { DuetError } from "../../errors.js";
import { saveJunit } from "../../testing/flow-tests/junit.js";
import type { DuetWorker } from "../../worker.js";
import { type CommandAccount, withAccount } from "../account.js";
import { EXIT, interruption } from "../exit.js";
import { counted, printJson, say } from "../output.js";
import { reportingRefusal } from "../sessions/outcome.js";
import { SHUTDOWN_MS } from "../sessions/watch.js";
import { checkModel, connectOptions, privateQueue } from "../settings.js";
import { Screen } from "../terminal/screen.js";
import { type EvalFlags, readOptions } from "./options.js";
import { junitOf, printReport, warnIfNotAsked } from "./report.js";

const POLL_MS = 250;
const BAR_WIDTH = 24;

export function evaluate(paths: string[], flags: EvalFlags): Promise<number> {
  return reportingRefusal(flags, () =>
    withAccount(flags, async (account) => {
      const { evaluations } = account;
      const existing = flags.resume ?? flags.stop;
      if (existing && (paths.length > 0 || flags.model))
        throw new DuetError("usage", "An evaluation keeps the cases and the model that it began with.");
      if (flags.stop) await evaluations.stop(flags.stop);
      const evaluation = existing ? await evaluations.progress(existing) : await start(account, paths, flags);
      const interrupted = evaluation.status === "running" && (await attend(account, evaluation, flags));
      if (interrupted) return interrupted;

      const report = await evaluations.report(evaluation.id);
      warnIfNotAsked(report);
      if (flags.json) printJson(report);
      else printReport(report);
      if (flags.junit) await saveJunit(flags.junit, junitOf(report));
      return report.passed || flags.stop ? EXIT.ok : EXIT.failed;
    }),
  );
}

async function start(
  { evaluations, local }: CommandAccount,
  paths: string[],
  flags: EvalFlags,
): Promise<EvaluationSummary> {
  const options = await readOptions(paths, flags, local?.config);
  const taskQueue = local && (await placeFor(local, options, flags));
  const started = await evaluations.start({ ...options, taskQueue });
  const change = changeText(started);
  say(`Evaluation ${started.id}: ${counted(started.progress.total, "run")}${change && `, with ${change}`}.`);
  return started;
}

/**
 * Chooses a task queue of the command's own, unless the installation's workers can run every case. A worker on their
 * queue would also take other people's sessions.
 */
async function placeFor(local: Duet, options: EvaluationOptions, { user }: EvalFlags): Promise<string | undefined> {
  const { evaluations } = user ? await local.as(user) : local;
  const { model, judge, tests } = options;
  const needsThisMachine = tests !== undefined || (await evaluations.needsDirectory(options));
  if (!needsThisMachine && (await local.hasWorker()) && (await local.hasWorker(TURN_QUEUES.ci))) return undefined;
  if (model || tests) await checkModel(local.config, model);
  if (judge) await checkModel(local.config, judge.model);
  return privateQueue();
}

/** Follows the evaluation to its end, as its worker if it needs one. If interrupted, resolves to the exit status. */
async function attend(
  account: CommandAccount,
  evaluation: EvaluationSummary,
  flags: EvalFlags,
): Promise<number | undefined> {
  const { id, taskQueue } = evaluation;
  const signal = interruption(SHUTDOWN_MS);
  let worker: DuetWorker | undefined;
  if (taskQueue && account.local) {
    const { startEvaluationWorker } = await import("../../testing/flow-tests/evaluation.js");
    worker = await startEvaluationWorker({ ...connectOptions(flags), taskQueue });
  } else if (taskQueue) {
    say(`Evaluation ${id} goes on only while \`duet eval\` runs on the machine where it began.`);
  }
  try {
    const following = follow(account.evaluations, id, signal);
    await Promise.race([following, worker?.done.then(() => following) ?? following]);
    if (!signal.aborted) return void (await worker?.idle());
    say(
      `Evaluation ${id} ${worker ? "is paused" : "goes on"}. Follow it with --resume ${id}, or end it with --stop ${id}.`,
    );
    return signal.reason;
  } finally {
    await worker?.stop({ now: signal.aborted });
  }
}

/** Draws a bar on a terminal. A log gets a line at every tenth of the runs. */
async function follow(evaluations: RemoteEvaluations, id: number, signal: AbortSignal): Promise<void> {
  const screen = new Screen();
  let tenths = 0;
  try {
    while (!signal.aborted) {
      const { status, progress } = await evaluations.progress(id);
      if (status !== "running") return;
      const share = progress.done / progress.total;
      const bar = "█".repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, "░");
      const text = `${bar} ${progress.done} of ${counted(progress.total, "run")}`;
      const isLogged = !process.stderr.isTTY && Math.floor(share * 10) > tenths;
      tenths = Math.floor(share * 10);
      screen.show(isLogged ? [{ text }] : [], [{ heading: { text } }]);
      await sleep(POLL_MS, undefined, { signal }).catch(() => {});
    }
  } finally {
    screen.show([]);
  }
}
