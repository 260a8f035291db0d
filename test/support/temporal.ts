import { randomUUID } from "node:crypto";
import { Client, Connection } from "@temporalio/client";
import { inject, vi } from "vitest";
import { temporalExecutable } from "../../src/temporal/executable.js";
import { addressOf, choosePorts, forward } from "../../src/temporal/ports.js";
import { type Outcome, run } from "./processes.js";

export type TemporalEnv = { TEMPORAL_ADDRESS: string; TEMPORAL_NAMESPACE: string };

/** A namespace of the caller's own on the run's shared dev server, so that task queues and ids never collide. */
export async function temporalEnv(
  namespace = `test-${randomUUID()}`,
  address = inject("temporalAddress"),
): Promise<TemporalEnv> {
  const connection = Connection.lazy({ address });
  const service = connection.workflowService;
  try {
    await service.registerNamespace({ namespace, workflowExecutionRetentionPeriod: { seconds: 86_400 as never } });
    // The server's services learn of a namespace through a cache.
    await vi.waitFor(() => service.describeTaskQueue({ namespace, taskQueue: { name: "duet" } }), { timeout: 60_000 });
  } finally {
    await connection.close();
  }
  return { TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: namespace };
}

/** Temporal's own client for `env`. Close its `connection` when done. */
export function temporalClient(env: Record<string, string | undefined>): Client {
  return new Client({
    connection: Connection.lazy({ address: env.TEMPORAL_ADDRESS }),
    namespace: env.TEMPORAL_NAMESPACE,
  });
}

/** The bytes of every payload in the history of a workflow's latest run, as text. */
export async function payloadsOf(temporal: Client, workflowId: string): Promise<string[]> {
  const within = (value: unknown): string[] => {
    if (typeof value !== "object" || value === null || value instanceof Uint8Array) return [];
    const isPayload = "metadata" in value && "data" in value && value.data instanceof Uint8Array;
    return isPayload ? [Buffer.from(value.data as Uint8Array).toString()] : Object.values(value).flatMap(within);
  };
  return within(await temporal.workflow.getHandle(workflowId).fetchHistory());
}

/** A way to the namespace of `env` that can be cut and mended, so that Temporal seems to be away for a time. */
export async function temporalLine(env: TemporalEnv) {
  const { grpc: port } = await choosePorts(0, { ui: false });
  let open = new AbortController();
  const mend = (to = env) => {
    open = new AbortController();
    return forward(port, Number(to.TEMPORAL_ADDRESS.split(":")[1]), open.signal);
  };
  await mend();
  return { env: { ...env, TEMPORAL_ADDRESS: addressOf(port) }, cut: () => open.abort(), mend };
}

/** Runs the real `temporal` CLI against `env`. A failure is an outcome, not an exception. */
export async function temporalCli(env: Record<string, string | undefined>, ...args: string[]): Promise<Outcome> {
  return run(await temporalExecutable(process.env), args, { env });
}
