import { z } from "zod";
import { budgetSetting, toBudget } from "../config/schema.js";
import { type Activities, type Admitted, TURN_QUEUES } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import { DuetError } from "../errors.js";
import { contextList } from "../flow/additional-context.js";
import { type Admission, admit } from "../sessions/admit.js";
import { ancestorsOf, regainDescendants } from "../sessions/ancestors.js";
import { inputOf, searchValuesOf } from "../sessions/labels.js";
import { titleOf } from "../sessions/links.js";
import type { Services } from "../sessions/services.js";
import { log } from "../telemetry/log.js";
import { scheduledAdmission } from "../triggers/schedules.js";
import { budgetExceeded } from "../turn/budget.js";
import type { Host } from "../turn/host.js";
import { resourcesOf } from "../turn/resources.js";
import { announce } from "./announce.js";
import { liveSession } from "./own-session.js";

const MAX_FAIRNESS_KEY_LENGTH = 64;
const MAX_PROBLEMS = 5;

const reference = z.union([z.number().int(), z.string().min(1).max(255)], "must be an id or a name").optional();

const label = z.string().optional();

const admitted = z.strictObject({
  session: z.number().int(),
  ...{ user: label, project: label, namespace: label, flow: label, agent: label },
});

const scheduled = z.strictObject({ schedule: z.string().max(1000) });

const startRequest = z.strictObject({
  user: z.string("must be a username").max(255),
  project: reference,
  namespace: reference,
  goal: z.union([z.string(), z.number().transform(String)], "must be a string"),
  flow: reference,
  agent: reference,
  branch: z.string().max(255).optional(),
  context: contextList.optional(),
  budget: budgetSetting,
});

type Input = Parameters<Activities["preauthorize"]>[0];

export async function preauthorize(host: Host, { request, workflowId, firstRunId }: Input): Promise<Admitted> {
  const { services } = host;
  const id = admitted.safeParse(request).data?.session;
  const origin = `workflow:${firstRunId}:${workflowId}`;
  const session = await (id === undefined
    ? admit(services, { ...admission(services, request), origin, workflowId })
    : liveSession(host, id));
  if (!(await services.store.sessions.bindRun(session, firstRunId))) {
    throw new DuetError("wrong_workflow", `Session ${session.id} belongs to an earlier workflow with this id.`);
  }
  // Only a session that is retried or forked has a position already.
  if (session.position) {
    await announce(host, session);
    await regainDescendants(services.store, host.temporal, session);
  }
  log("info", "Session started", {
    session_id: session.id,
    parent_id: session.parentId,
    workflow_id: workflowId,
    user: session.user,
    project: session.container.path,
    flow: session.subject.name,
  });
  const described = await describe(resourcesOf(host, session).services, session);
  return { ...described, searchValues: await searchValuesOf(host.temporal, session) };
}

function admission({ config }: Services, request: unknown): Admission {
  const schedule = scheduled.safeParse(request).data?.schedule;
  if (schedule !== undefined) return scheduledAdmission(config, schedule);
  const refuse = (problem: string): never => {
    throw new DuetError(
      "invalid_input",
      `Malformed workflow input: ${problem}. It takes {user, project, goal} with flow or agent.`,
    );
  };
  const { data, error } = startRequest.safeParse(request);
  if (error) return refuse(error.issues.slice(0, MAX_PROBLEMS).map(describeIssue).join("; "));
  const { project, namespace, flow, agent, budget, ...rest } = data;
  if (flow !== undefined && agent !== undefined) refuse("it has both flow and agent");
  return {
    ...rest,
    door: "temporal",
    budget: toBudget(budget),
    run: flow !== undefined ? { flow } : agent !== undefined ? { agent } : refuse("it has neither flow nor agent"),
    place:
      project !== undefined
        ? { kind: "project", ref: project }
        : namespace !== undefined
          ? { kind: "group", ref: namespace }
          : undefined,
  };
}

function describeIssue(issue: z.core.$ZodIssue): string {
  if (issue.code === "unrecognized_keys") return `unknown key ${issue.keys.join(", ").slice(0, 200)}`;
  return issue.path.length > 0 ? `${issue.path.join(".")} ${issue.message}` : "it must be a JSON object";
}

async function describe({ config: { limits }, store }: Services, session: Session): Promise<Admitted> {
  const { budget } = session;
  const overTime = budget?.seconds
    ? { at: budget.startedAt + budget.seconds * 1000, error: budgetExceeded(budget, "seconds") }
    : undefined;
  return {
    id: session.id,
    title: titleOf(session),
    input: inputOf(session),
    turnQueue: session.taskQueue ?? TURN_QUEUES[session.runtime],
    fairnessKey: `${session.door}:${session.user}`.slice(0, MAX_FAIRNESS_KEY_LENGTH),
    heartbeatTimeoutMs: limits.heartbeat_timeout,
    waitLimitMs: limits.wait,
    historyLimit: limits.history_events,
    deadline: overTime && { at: overTime.at, failure: { code: overTime.error.code, message: overTime.error.message } },
    ...(await ancestorsOf(store, session)),
  };
}
