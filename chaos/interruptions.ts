// Faults that end a session on purpose. Each then retries what it ended, so the session still has to finish.
import { setTimeout as sleep } from "node:timers/promises";
import { WorkflowExecutionAlreadyStartedError } from "@temporalio/client";
import { ENDED } from "../src/client.js";
import type { SessionStatus } from "../src/core/protocol.js";
import type { Session } from "../src/core/session.js";
import { unlessNotFound, workflowOf } from "../src/sessions/workflow.js";
import { issueOf, LONGEST_REPLY_MS } from "./model.js";
import { Breach, type Scene } from "./scene.js";
import { FLOWS, type Kind, PROJECT } from "./workload.js";

const EVERYTHING = ["server", "database", "Temporal"] as const;
/** The failures that these faults cause, and that a retry has to mend. */
const CAUSED = ["temporal_unavailable", "model_request_invalid"];

export function stopAndRetry(scene: Scene, kind: Kind): Promise<void> {
  return scene.withVictim(kind, async (victim) => {
    await stopAndWatch(scene, victim);
    await retry(scene, victim.id);
  });
}

/** The stop comes before a turn can have taken the answer up. */
export function answerStopAndRetry(scene: Scene): Promise<void> {
  return scene.withVictim("talk", async ({ id }) => {
    const asked = async () => scene.cluster.store.requests.list((await scene.family(id)).map((one) => one.id));
    await scene.until(`Session ${id} neither asks nor ends.`, async () => (await asked())[0] ?? scene.hasEnded(id));
    const [request] = await asked();
    if (request) await scene.people.answer(request);
    await stop(scene, id);
    await retry(scene, id);
  });
}

export function endInTemporal(scene: Scene, verb: "cancel" | "terminate", kind: Kind): Promise<void> {
  return scene.withVictim(kind, async (victim) => {
    const { id, goal } = victim;
    await scene.model.holding(goal, async () => {
      const handle = workflowOf(scene.cluster.temporal, victim);
      await scene.insist(`A ${verb}`, ["Temporal"], () => handle[verb]().catch(unlessNotFound));
      if (verb === "terminate") await expectToShowEnded(scene, id);
      await scene.until(`Session ${id} or a descendant outlives a ${verb}.`, () => scene.hasEnded(id));
    });
    await retry(scene, id);
  });
}

/** A parent fails while its child waits for a person. After a retry, its new workflow has to know of that request. */
export function failAndRetryParent(scene: Scene): Promise<void> {
  return scene.withGoal("boss", async (goal) => {
    scene.model.refused.add(goal);
    const { id } = await startInTemporal(scene, "boss", goal, goal);
    await scene.until(`Session ${id} does not fail beside a waiting child.`, async () => {
      const [parent, child] = await scene.family(id);
      return parent.status === "failed" && child?.status === "tool_call_approval_required";
    });
    scene.model.refused.delete(goal);
    await retry(scene, id);
    await scene.until(`The retried session ${id} does not hear from its child.`, async () => {
      const [{ workflowId }] = await scene.family(id);
      const status = scene.cluster.temporal.workflow.getHandle(workflowId).query<SessionStatus>("status");
      await sleep(200);
      return (await status.catch(() => undefined))?.requests.length === 1;
    });
  });
}

/** The second session has to finish, whatever is done to the first. */
export function reuseWorkflowId(scene: Scene, readFirst: boolean): Promise<void> {
  return scene.withGoal("errand", async (goal) => {
    const old = await startInTemporal(scene, "errand", goal, goal);
    const handle = workflowOf(scene.cluster.temporal, old);
    await scene.insist("A terminate", ["Temporal"], () => handle.terminate().catch(unlessNotFound));
    await scene.withGoal("errand", async (nextGoal) => {
      await startInTemporal(scene, "errand", nextGoal, old.workflowId);
      if (readFirst) await expectToShowEnded(scene, old.id);
      await stop(scene, old.id);
    });
    await retry(scene, old.id);
  });
}

/** Stops a chain, and sees that it does nothing more in the time that a model's reply and a write would take. */
export async function stopAndWatch(scene: Scene, { id, goal }: Session): Promise<void> {
  const journals = async () =>
    (await Promise.all((await scene.family(id)).map((one) => scene.cluster.store.journal.read(one.id)))).flat();
  await stop(scene, id);
  const before = await journals();
  await sleep(LONGEST_REPLY_MS + 200);
  const steps = (entries: typeof before) => entries.filter(({ kind }) => kind !== "notice").length;
  const more = steps(await journals()) - steps(before);
  if (more > 0) throw new Breach(`Session ${id} journaled ${more} entries after its stop.`);
  const notes = scene.people.gitlab.project(PROJECT.id).notes();
  const posted = notes.filter(({ body }) => issueOf(body.replace(/[:\n].*/s, "")) === issueOf(goal)).length;
  const begun = before.filter(({ kind }) => kind === "intent").length;
  if (posted > begun) throw new Breach(`Session ${id} had begun ${begun} writes at its stop, and made ${posted}.`);
}

/** Retries the sessions of a chain that a fault has ended, children first. */
export async function retry(scene: Scene, id: number): Promise<void> {
  let isAgain = false;
  await scene.insist(`A retry of session ${id}`, EVERYTHING, async () => {
    // After a retry that was not acknowledged, nobody knows what runs. A stop makes that plain again.
    if (isAgain) await stop(scene, id);
    isAgain = true;
    for (const { id: member, status, error } of (await scene.family(id)).reverse()) {
      if (status === "stopped" || CAUSED.includes(error?.code ?? "")) await scene.people.sessions.retry(member);
    }
  });
}

/** Temporal's absence is no excuse here. */
async function stop(scene: Scene, id: number): Promise<void> {
  await scene.insist(`A stop of session ${id}`, ["server", "database"], () => scene.people.sessions.stop(id));
  if (!(await scene.hasEnded(id))) throw new Breach(`Session ${id} or a descendant is open after a stop.`);
}

function expectToShowEnded(scene: Scene, id: number): Promise<void> {
  return scene.insist(`A read of the terminated session ${id}`, EVERYTHING, async () => {
    const { status } = await scene.people.sessions.get(id);
    if (!ENDED.includes(status)) throw new Error(`It shows as ${status}.`);
  });
}

/** Starts a session as the `temporal` CLI would, and waits until it is admitted. */
async function startInTemporal(scene: Scene, kind: Kind, goal: string, workflowId: string): Promise<Session> {
  const { temporal, store } = scene.cluster;
  const args = [{ user: "dev", project: PROJECT.path, flow: FLOWS[kind], goal }];
  await scene.insist("A start", ["Temporal"], () =>
    temporal.workflow.start("duoSession", { workflowId, taskQueue: "duet", args }).catch((error: unknown) => {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    }),
  );
  const session = await scene.until(`"${goal}" is not admitted.`, async () => {
    const newest = await store.sessions.findByWorkflow(workflowId);
    return newest?.goal === goal && newest.firstRunId !== undefined && newest;
  });
  scene.people.started.push(session.id);
  return session;
}
