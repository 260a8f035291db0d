import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { pipeline } from "node:stream";
import { Client, Connection } from "@temporalio/client";
import { inject, onTestFinished, vi } from "vitest";
import { temporalExecutable } from "../../src/temporal/executable.js";
import { addressOf, LOOPBACK } from "../../src/temporal/ports.js";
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

/**
 * A way to the namespace of `env` that can be cut and mended, so that Temporal seems to be away for a time. It keeps its
 * port until the test ends, so that no other test's server can answer there meanwhile.
 */
export async function temporalLine(env: TemporalEnv) {
  const callers = new Set<Socket>();
  let leadsTo: TemporalEnv | undefined = env;
  const server = createServer({ noDelay: true }, (caller) => {
    if (!leadsTo) return void caller.destroy();
    const port = Number(leadsTo.TEMPORAL_ADDRESS.split(":")[1]);
    callers.add(caller);
    pipeline(caller, connect({ host: LOOPBACK, port, noDelay: true }), caller, () => callers.delete(caller));
  });
  await once(server.listen(0, LOOPBACK), "listening");
  const cut = () => {
    leadsTo = undefined;
    for (const caller of callers) caller.destroy();
  };
  const mend = (to = env) => {
    leadsTo = to;
  };
  onTestFinished(() => {
    cut();
    server.close();
  });
  return { env: { ...env, TEMPORAL_ADDRESS: addressOf((server.address() as AddressInfo).port) }, cut, mend };
}

/** Runs the real `temporal` CLI against `env`. A failure is an outcome, not an exception. */
export async function temporalCli(env: Record<string, string | undefined>, ...args: string[]): Promise<Outcome> {
  return run(await temporalExecutable(process.env), args, { env });
}
