import { createHash } from "node:crypto";
import { type Client, ScheduleAlreadyRunning, ScheduleNotFoundError, type ScheduleOptions } from "@temporalio/client";
import pLimit from "p-limit";
import type { Config } from "../config/index.js";
import type { Trigger } from "../config/schema.js";
import { LOCAL_OWNER } from "../core/directory.js";
import { TASK_QUEUE, WORKFLOW_TYPE } from "../core/protocol.js";
import { DuetError, messageOf } from "../errors.js";
import type { Admission } from "../sessions/admit.js";
import type { Services } from "../sessions/services.js";
import { log } from "../telemetry/log.js";

const REQUESTS_AT_ONCE = 8;
/** A run that Temporal could not start within this time, because it was down, is not made up for. */
const CATCH_UP_WINDOW = "10 minutes";
/** Temporal holds this before the key of a dry schedule, so that a worker whose file lacks `dry_run` cannot run it live. */
const DRY = "dry:";

/** One trigger's schedule in one of its projects. */
interface Schedule {
  /** The project and the flow, with a number after them from the second schedule of that pair on. */
  key: string;
  trigger: Trigger;
  project: string;
}

/**
 * What a schedule starts when it fires. Temporal holds only the schedule's key, so a schedule that is no longer in the
 * file starts nothing, and the user's rights are checked at every run.
 */
export function scheduledAdmission(config: Config, key: string): Admission {
  const schedule = schedulesOf(config).find((one) => [one.key, DRY + one.key].includes(key));
  if (schedule)
    return { ...admissionOf(schedule.trigger, schedule.project), ...(key.startsWith(DRY) && { dryRun: true }) };
  throw new DuetError("schedule_not_found", `This worker's duet.yml has no schedule for ${key}.`);
}

export function admissionOf(trigger: Trigger, project: string): Admission {
  const { user = LOCAL_OWNER.username, flow, goal, dry_run: dryRun } = trigger;
  return { user, door: "trigger", place: { kind: "project", ref: project }, run: { flow }, goal, dryRun };
}

/**
 * Makes Temporal's schedules match the file, and resolves to their ids. Only those whose ids hold this store's id are
 * touched. Each step may be repeated, so any number of servers may do this at the same time.
 */
export async function syncSchedules({ config, store }: Services, temporal: Client): Promise<string[]> {
  const prefix = `duo-schedule-${store.id}/`;
  const wanted = schedulesOf(config).map((schedule) => optionsFor(prefix + schedule.key, schedule));
  const ids = wanted.map(({ scheduleId }) => scheduleId);
  const limit = pLimit(REQUESTS_AT_ONCE);
  const saving = wanted.map((options) =>
    limit(() => save(temporal, options)).catch((error: unknown) => {
      throw new DuetError("temporal_unavailable", `Temporal did not save ${options.scheduleId}: ${causeOf(error)}`);
    }),
  );
  await Promise.all(saving);
  // A leftover schedule starts no session, and some Temporal servers list none, so this failure stops nothing.
  await removeOthers(temporal, prefix, ids).catch((error: unknown) =>
    log("warn", "Old schedules were not removed", { reason: causeOf(error) }),
  );
  return ids;
}

function schedulesOf({ triggers }: Config): Schedule[] {
  const seen = new Map<string, number>();
  return triggers.flatMap((trigger) =>
    [...new Set(trigger.schedule ? trigger.projects : [])].map((project) => {
      const pair = `${project}:${trigger.flow}`;
      const nth = (seen.get(pair) ?? 0) + 1;
      seen.set(pair, nth);
      return { key: nth === 1 ? pair : `${pair}:${nth}`, trigger, project };
    }),
  );
}

function optionsFor(scheduleId: string, { key, trigger }: Schedule): ScheduleOptions {
  return {
    scheduleId,
    spec: { cronExpressions: trigger.schedule, timezone: trigger.time_zone ?? "UTC" },
    action: {
      type: "startWorkflow",
      workflowType: WORKFLOW_TYPE,
      // Temporal appends the time of each run.
      workflowId: `duo-session-${createHash("sha256").update(scheduleId).digest("hex").slice(0, 12)}`,
      taskQueue: TASK_QUEUE,
      args: [{ schedule: trigger.dry_run ? DRY + key : key }],
    },
    policies: { overlap: "SKIP", catchupWindow: CATCH_UP_WINDOW },
  };
}

async function save(temporal: Client, options: ScheduleOptions): Promise<void> {
  const { scheduleId, spec, action, policies } = options;
  try {
    await temporal.schedule.create(options);
  } catch (error) {
    if (!(error instanceof ScheduleAlreadyRunning)) throw error;
    // The state is kept, so a schedule that the operator has paused stays paused.
    await temporal.schedule.getHandle(scheduleId).update(({ state }) => ({ spec, action, policies, state }));
  }
}

async function removeOthers(temporal: Client, prefix: string, kept: readonly string[]): Promise<void> {
  for await (const { scheduleId } of temporal.schedule.list()) {
    if (!scheduleId.startsWith(prefix) || kept.includes(scheduleId)) continue;
    try {
      await temporal.schedule.getHandle(scheduleId).delete();
      log("info", "Schedule removed", { schedule_id: scheduleId });
    } catch (error) {
      if (!(error instanceof ScheduleNotFoundError)) throw error;
    }
  }
}

/** The SDK's own message says only which call failed. */
function causeOf(error: unknown): string {
  return messageOf(error instanceof Error && error.cause ? error.cause : error);
}
