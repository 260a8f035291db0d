// Faults that give Duet something wrong. It has to refuse that, and every session has to go on.
import { once } from "node:events";
import { request } from "node:http";
import { resolve } from "node:path";
import { connect } from "../src/client.js";
import { codeOf } from "../src/errors.js";
import { OTHER_NAMESPACE } from "./cluster.js";
import type { Scene } from "./scene.js";
import { FLOWS, HOSTILE_DIRECTORY, PROJECT, TOKEN } from "./workload.js";

const UNFINISHED_BODIES = 20;
const REFUSAL_MS = 15_000;
const GRPC_NOT_FOUND = 5;

/** Reads the store as a shell does that names another namespace, or no Temporal at all. */
export function readWithWrongTemporal(scene: Scene, namesNone: boolean): Promise<void> {
  const { env, dataDir } = scene.cluster.settings;
  const wrong = namesNone ? { TEMPORAL_ADDRESS: undefined } : { TEMPORAL_NAMESPACE: OTHER_NAMESPACE };
  const read = async (): Promise<void> => {
    const reader = await connect({ dataDir, env: { ...env, ...wrong }, temporalOptional: true }).catch((error) => {
      if (codeOf(error) !== "temporal_mismatch") throw error;
    });
    if (!reader) return;
    await reader.sessions.list().finally(reader.close);
    throw new Error("It was not refused.");
  };
  return scene.withVictim("talk", ({ goal }) =>
    scene.model.holding(goal, () => scene.insist("A reader with the wrong Temporal", ["Temporal"], read)),
  );
}

export function signalInUnknownEncoding(scene: Scene, signalName: string): Promise<void> {
  const { temporal } = scene.cluster;
  const payloads = [{ metadata: { encoding: Buffer.from("binary/unheard-of") }, data: Buffer.from([0xff, 0]) }];
  return scene.withVictim("talk", ({ workflowId }) =>
    scene.insist("A signal", ["Temporal"], async () => {
      const signal = { namespace: "default", workflowExecution: { workflowId }, signalName, input: { payloads } };
      await temporal.workflowService.signalWorkflowExecution(signal).catch((error: { code?: number }) => {
        if (error.code !== GRPC_NOT_FOUND) throw error;
      });
    }),
  );
}

/** The session's model calls tools with arguments that make a backtracking pattern run for minutes. */
export function callWithHostilePatterns(scene: Scene): Promise<void> {
  const { operator } = scene.cluster;
  const options = { project: PROJECT.path, run: { flow: FLOWS.hostile }, directory: resolve(HOSTILE_DIRECTORY) };
  const start = async () =>
    (await operator.as("dev")).sessions.start({ ...options, goal: await scene.people.newGoal("hostile") });
  return scene.insist("A start", ["Temporal", "database"], start).then(({ id }) => void scene.people.started.push(id));
}

/** Sends a body with millions of items, and many bodies that have no token and never end. */
export async function sendHostileBodies(scene: Scene): Promise<void> {
  const url = `${scene.cluster.url}/api/duet/v1/sessions`;
  const json = { "content-type": "application/json" };
  const body = `{"project":"${PROJECT.path}","run":{"flow":1},"goal":"x","context":[${"0,".repeat(2_000_000)}0]}`;
  await scene.insist("A huge body", ["server", "database"], async () => {
    const headers = { ...json, authorization: `Bearer ${TOKEN}` };
    const response = await fetch(url, { method: "POST", headers, body, signal: AbortSignal.timeout(REFUSAL_MS) });
    const { length } = await response.text();
    if (![400, 413].includes(response.status) || length > 10_000)
      throw new Error(`It got ${response.status}, with ${length} characters.`);
  });

  async function sendUnfinished(): Promise<void> {
    const sending = request(url, { method: "POST", headers: { ...json, "content-length": 1_000_000 }, agent: false });
    sending.on("error", () => {}).write(body.slice(0, 10_000));
    const answer = once(sending, "response", { signal: AbortSignal.timeout(REFUSAL_MS) });
    const [{ statusCode }] = await answer.finally(() => sending.destroy());
    if (statusCode !== 401) throw new Error(`It got ${statusCode}.`);
  }
  await scene.insist("An unfinished body with no token", ["server"], () =>
    Promise.all(Array.from({ length: UNFINISHED_BODIES }, sendUnfinished)),
  );
}
