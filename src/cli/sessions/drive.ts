import { text as readAll } from "node:stream/consumers";
import { chainOf, isOver } from "../../api/reading.js";
import { ENDED, type ForkOptions, type SessionView } from "../../client.js";
import { DuetError } from "../../errors.js";
import { type AccountOptions, type CommandAccount, withAccount } from "../account.js";
import { EXIT, interruption } from "../exit.js";
import { readFlowFile, stageFile } from "../flow-file.js";
import { print, say } from "../output.js";
import { absoluteModel, checkModel, privateQueue } from "../settings.js";
import { canAsk, prompt } from "../terminal/prompt.js";
import { FallbackWorker } from "./fallback-worker.js";
import { findSession } from "./find.js";
import { printOutcome, reportingRefusal } from "./outcome.js";
import { SHUTDOWN_MS, type WatchOptions, watchSession } from "./watch.js";

interface DriveOptions extends AccountOptions {
  follow?: boolean;
  request?: string;
}

interface ForkFlags extends DriveOptions {
  at: number;
  flowVersion?: string;
  flow?: string;
  catalog?: string;
  dryRun?: boolean;
  yes?: boolean;
}

/** The session that a command works on, with the account that opened it. */
interface OpenSession extends CommandAccount {
  session: SessionView;
  fallback: FallbackWorker;
  attendance: WatchOptions;
}

export function follow(id: string, options: DriveOptions & { toEnd?: boolean }): Promise<number> {
  return withSession(id, options, ({ sessions, session, fallback, attendance }) => {
    const watch = (): Promise<number> =>
      watchSession(sessions, session, { ...attendance, atPause: options.toEnd ? "stay" : "ask" });
    const leavesAtOnce = session.requests.length > 0 && !options.toEnd && !canAsk();
    return isOver(session) || leavesAtOnce ? watch() : fallback.during(session, watch);
  });
}

export async function input(id: string, words: string[], options: DriveOptions): Promise<number> {
  const text = words.join(" ") === "-" ? (await readAll(process.stdin)).trimEnd() : words.join(" ");
  return answering(id, options, "Replied to", ({ sessions, session }) =>
    sessions.input(session.id, { text, requestId: options.request }),
  );
}

export function approve(id: string, options: DriveOptions & { remember?: boolean }): Promise<number> {
  return answering(id, options, "Approved", ({ sessions, session }) =>
    sessions.approval(session.id, { approved: true, remember: options.remember, requestId: options.request }),
  );
}

export function reject(id: string, options: DriveOptions & { message?: string }): Promise<number> {
  return answering(id, options, "Rejected", ({ sessions, session }) =>
    sessions.approval(session.id, { approved: false, message: options.message, requestId: options.request }),
  );
}

export function stop(id: string, options: DriveOptions & { reason?: string }): Promise<number> {
  return withSession(id, { ...options, temporalOptional: true }, async ({ sessions, session, fallback }) => {
    const live = chainOf(await sessions.show(session.id)).filter(({ status }) => !ENDED.includes(status));
    // The session is stopped before a worker is started for it. Otherwise a paused session could do more work first.
    const now = await sessions.stop(session.id, options.reason);
    if (live.length > 0)
      await fallback.closeWorkflows(
        session,
        live.map(({ workflowId }) => workflowId),
      );
    if (options.json) printOutcome(now);
    else if (live.length === 0) print(`Session ${now.id} had already ${now.status}.`);
    else print(`Stopped session${live.length > 1 ? "s" : ""} ${live.map((one) => one.id).join(", ")}.`);
    return EXIT.ok;
  });
}

export function retry(id: string, options: DriveOptions): Promise<number> {
  return withSession(id, options, (opened) => {
    const { sessions, session } = opened;
    if (options.model && session.model && absoluteModel(options.model) !== session.model) {
      throw new DuetError(
        "usage",
        `Session ${session.id} keeps its model, ${session.model}. For another, fork it with --model.`,
      );
    }
    return opened.fallback.during(session, async () => {
      const quietUntil = await lastSeq(opened);
      return reportAndWatch(opened, await sessions.retry(session.id), `Retrying session ${session.id}.`, {
        ...options,
        quietUntil,
      });
    });
  });
}

export function fork(id: string, options: ForkFlags): Promise<number> {
  return withSession(id, options, async (opened) => {
    const { sessions, session, local } = opened;
    const { at, flowVersion: version, dryRun } = options;
    const model = local ? absoluteModel(options.model) : options.model;
    if (local && model) await checkModel(local.config, model);
    const flow = await otherFlow(opened, options);
    if (!dryRun && !session.dryRun) await confirmLiveFork(opened, options);
    const taskQueue = local && session.taskQueue && privateQueue();
    const work = async (): Promise<number> => {
      const copy = await sessions.fork(session.id, { at, version, model, taskQueue, dryRun, ...flow });
      const message = `Session ${copy.id} is a ${copy.dryRun ? "dry " : ""}fork of session ${session.id} at step ${at}.`;
      const copied = (await sessions.entries(copy.id)).findLast(
        (entry) => entry.kind === "notice" && entry.code === "forked",
      );
      return reportAndWatch(opened, copy, message, { ...options, quietUntil: (copied?.seq ?? 1) - 1 });
    };
    return opened.fallback.during({ ...session, model: model ?? session.model, taskQueue }, work);
  });
}

async function confirmLiveFork({ session, attendance }: OpenSession, { yes }: ForkFlags): Promise<void> {
  const where = [session.container.path, session.directory].filter(Boolean).join(" and ");
  say(`warning: This fork is live: it can write to ${where}, as the original did. With --dry-run it changes nothing.`);
  if (yes || !canAsk()) return;
  say("Fork it live? [y/N]");
  if (!/^y(es)?$/i.test((await prompt(attendance.signal))?.trim() ?? ""))
    throw new DuetError("usage", `Session ${session.id} was not forked.`);
}

async function otherFlow(
  { local, session }: OpenSession,
  options: ForkFlags,
): Promise<Pick<ForkOptions, "run" | "catalog">> {
  if (!options.flow) {
    if (options.catalog) throw new DuetError("usage", "--catalog goes with --flow FILE.");
    return {};
  }
  if (options.flowVersion) throw new DuetError("usage", "Give either --flow or --flow-version.");
  if (!local) throw new DuetError("usage", "A server runs no files. Publish the flow, then use --flow-version.");
  const file = await readFlowFile(local.config, options.flow, options.catalog);
  const where = session.user === local.user.username ? "fallbackProject" : "project";
  const { catalog, item } = await stageFile(local, { ...file, [where]: session.container.path });
  return { catalog, run: { item } };
}

function answering(
  id: string,
  options: DriveOptions,
  did: string,
  send: (opened: OpenSession) => Promise<string[]>,
): Promise<number> {
  return withSession(id, options, (opened) => {
    const { sessions, session } = opened;
    const work = async (): Promise<number> => {
      const quietUntil = await lastSeq(opened);
      const settled = await send(opened);
      const message = `${did} request${settled.length > 1 ? "s" : ""} ${settled.join(", ")}.`;
      return reportAndWatch(opened, await sessions.get(session.id), message, {
        ...options,
        quietUntil,
        answered: settled,
      });
    };
    // If nothing is asked, the answer will be refused. No worker is started then, since that would resume a paused
    // session.
    return session.requests.length > 0 ? opened.fallback.during(session, work) : work();
  });
}

/**
 * Prints what the command has done. It then follows the session if the user asked for that, or if this process is the
 * session's worker.
 */
async function reportAndWatch(
  { sessions, attendance }: OpenSession,
  session: SessionView,
  message: string,
  { follow, json, quietUntil, answered }: DriveOptions & Pick<WatchOptions, "quietUntil" | "answered">,
): Promise<number> {
  if (follow || attendance.worker()) {
    say(message);
    return watchSession(sessions, session, { ...attendance, quietUntil, answered, atPause: follow ? "ask" : "leave" });
  }
  if (json) printOutcome(session);
  else print(message);
  return EXIT.ok;
}

function withSession(
  id: string,
  options: DriveOptions,
  work: (opened: OpenSession) => Promise<number>,
): Promise<number> {
  return reportingRefusal(options, () =>
    withAccount(options, async (account) => {
      const session = await findSession(account.sessions, id);
      const fallback = new FallbackWorker(account.local, options);
      const signal = interruption(SHUTDOWN_MS);
      try {
        const attendance = { ...options, signal, worker: () => fallback.worker };
        return await work({ ...account, session, fallback, attendance });
      } finally {
        await fallback.close(signal.aborted);
      }
    }),
  );
}

async function lastSeq({ sessions, session }: OpenSession): Promise<number> {
  return (await sessions.entries(session.id)).at(-1)?.seq ?? 0;
}
