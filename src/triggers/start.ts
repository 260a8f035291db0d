import { z } from "zod";
import { LOCAL_OWNER } from "../core/directory.js";
import type { ChildStart } from "../core/protocol.js";
import { redact } from "../core/redact.js";
import type { Session } from "../core/session.js";
import type { Cause, TriggerRun } from "../core/triggers.js";
import { DuetError } from "../errors.js";
import { ignoring } from "../gitlab/http.js";
import { type Admission, admissible, admit, newWorkflowId } from "../sessions/admit.js";
import { authorize } from "../sessions/authorize.js";
import { renewBudget } from "../sessions/budget.js";
import { childStartOf } from "../sessions/labels.js";
import { titleOf } from "../sessions/links.js";
import { requireQuota } from "../sessions/quotas.js";
import type { Services } from "../sessions/services.js";
import { stopSession } from "../sessions/stop.js";
import { log } from "../telemetry/log.js";
import { type Background, backgroundFor, earlierRuns, type OpenMergeRequest } from "./background.js";
import { refusalOf, type TriggerContext } from "./context.js";
import { discussionOf, mergeRequestsOf } from "./conversation.js";
import { branchFor, contextFor, goalFor } from "./goal.js";
import { remark, tryToPost } from "./notes.js";
import { isSuperseded } from "./pipelines.js";
import { droppedStatus, reasonOf, refusedStatus } from "./wording.js";

const mergeRequest = z.object({ iid: z.number(), state: z.string(), source_branch: z.string() });

/** Gives a run its session when its turn has come, or with `isRetry` reopens the session that it has. */
export async function startRun(
  context: TriggerContext,
  key: string,
  isRetry: boolean,
  by?: string,
): Promise<ChildStart | undefined> {
  const { store } = context.services;
  const run = await store.triggerRuns.find(key);
  if (!run || run.dropped) return undefined;
  if (run.sessionId === undefined && run.cause) {
    // An earlier attempt may have admitted the session and then crashed.
    const admitted =
      (await store.sessions.findByOrigin(key)) ??
      (await admitRun(context, run, run.cause).catch((error: unknown) => refusedStatus(run.user, refusalOf(error))));
    if (typeof admitted === "string") run.dropped = admitted;
    else run.sessionId = admitted.id;
    await store.triggerRuns.save(run, typeof admitted === "string" ? undefined : admitted);
  }
  if (run.sessionId === undefined) return undefined;
  if (isRetry) await reopen(context, run, await store.sessions.get(run.sessionId), by);
  const session = await store.sessions.get(run.sessionId);
  if (session.status !== "created") return undefined;
  return { ...childStartOf(session), title: `Session ${session.id}: ${titleOf(session)}` };
}

/** Stops the run's session with its descendants, or takes the run out of the queue if it has no session yet. */
export async function stopRun(
  { services: { store }, temporal }: TriggerContext,
  key: string,
  by: string,
): Promise<void> {
  const run = await store.triggerRuns.find(key);
  if (!run) return;
  if (run.sessionId !== undefined) {
    return stopSession(store, temporal, await store.sessions.get(run.sessionId), `\`${by}\` replied \`stop\`.`);
  }
  run.dropped ??= droppedStatus(run.user, `\`${by}\` withdrew the request.`);
  await store.triggerRuns.save(run);
}

/** Why the cause would be refused a session, if it would. The refusal is audited and logged. */
export async function refusalFor(
  services: Services,
  run: Pick<TriggerRun, "key" | "user">,
  cause: Cause,
): Promise<DuetError | undefined> {
  const admission = await admissionFor(services, run, cause);
  if (await admissible(services, admission)) return undefined;
  // Only `admit` gives the reason. If it lets the session in after all, the run finds that session by its key.
  const outcome = await tryToAdmit(services, admission);
  return outcome instanceof DuetError ? outcome : undefined;
}

/** Why what a session did cannot start another session, if it cannot. The chain's limits are checked on admission. */
export function chainObstacle({ config }: Services, parent: Session): string | undefined {
  if (!config.flags.ai_flow_trigger_chaining) return "Sessions may not start other sessions here.";
  if (parent.user === LOCAL_OWNER.username) return `Session ${parent.id} runs for no GitLab user.`;
  if (parent.status === "failed") return `Session ${parent.id}, which led to it, has failed.`;
  return parent.status === "stopped" ? `Session ${parent.id}, which led to it, was stopped.` : undefined;
}

/** Resolves to the new session, or to the status that says why there is none. Much can change while a run is queued. */
async function admitRun(context: TriggerContext, run: TriggerRun, cause: Cause): Promise<Session | string> {
  const { services } = context;
  const { event, parentId } = cause;
  if (event.kind === "pipeline" && (await isSuperseded(context, event))) {
    return droppedStatus(run.user, `Pipeline ${event.pipeline.id} is superseded.`);
  }
  const parent = parentId === undefined ? undefined : await services.store.sessions.find(parentId);
  const obstacle = parent && chainObstacle(services, parent);
  if (obstacle) return droppedStatus(run.user, obstacle);

  const continued = event.resource?.type === "issue" ? await openMergeRequestOf(context, run, cause) : undefined;
  const admission = await admissionFor(services, run, cause, await backgroundFor(context, run, cause, continued));
  const outcome = await tryToAdmit(services, { ...admission, branch: admission.branch ?? continued?.branch });
  return outcome instanceof DuetError ? refusedStatus(run.user, outcome) : outcome;
}

/** The newest open merge request that earlier sessions made for an issue. A follow-up on the issue continues it. */
async function openMergeRequestOf(
  { services: { store }, gitlab }: TriggerContext,
  run: TriggerRun,
  { event }: Cause,
): Promise<OpenMergeRequest | undefined> {
  const onIssue = (await earlierRuns(store, run)).filter(({ discussion }) => discussion?.on === run.discussion?.on);
  const iids = await Promise.all(onIssue.map((earlier) => mergeRequestsOf(store, earlier)));
  for (const iid of iids.flat().reverse()) {
    const path = `/projects/${event.project.id}/merge_requests/${iid}`;
    const found = await gitlab.get(mergeRequest, path).catch(ignoring(403, 404));
    if (found?.state === "opened") return { iid, branch: found.source_branch };
  }
  return undefined;
}

async function admissionFor(
  { store, config, secrets }: Services,
  { key, user }: Pick<TriggerRun, "key" | "user">,
  cause: Cause,
  background?: Background,
): Promise<Admission> {
  const { event, parentId } = cause;
  const { resource } = event;
  const goal = goalFor(cause, config.flags.ai_flow_trigger_typed_resource_goal, background?.forGoal);
  return {
    origin: key,
    user,
    parent: parentId === undefined ? undefined : await store.sessions.get(parentId),
    door: "trigger",
    // The conversation starts the session's workflow, however long after this a worker gets to it.
    deferred: true,
    place: { kind: "project", ref: event.project.path },
    run: { flow: cause.trigger.flow },
    dryRun: cause.trigger.dryRun,
    goal: redact(goal, secrets),
    offeredContext: contextFor(cause, redact(background?.forContext ?? "", secrets)),
    branch: branchFor(event),
    resource: resource && { type: resource.type, iid: resource.iid, discussionId: discussionOf(event)?.discussionId },
  };
}

async function tryToAdmit(services: Services, admission: Admission): Promise<Session | DuetError> {
  const outcome = await admit(services, admission).catch(refusalOf);
  if (outcome instanceof DuetError) {
    // The thread gets only what everyone there may know, so the operator needs the whole message.
    const { user, place, run } = admission;
    log("warn", "Trigger refused", { user, project: place?.ref, ...run, code: outcome.code, reason: outcome.message });
  }
  return outcome;
}

async function reopen(context: TriggerContext, run: TriggerRun, session: Session, by?: string): Promise<void> {
  const { services } = context;
  try {
    await authorize(services, session);
    await requireQuota(services, session);
    if (await services.store.sessions.reopen(session, newWorkflowId(), by)) await renewBudget(services, session.rootId);
  } catch (error) {
    const text = `Session ${session.id} was not retried. ${reasonOf(refusalOf(error))}`;
    const { discussion } = run;
    if (discussion) await tryToPost(() => remark(context, discussion, `retry/${session.workflowId}`, text));
  }
}
