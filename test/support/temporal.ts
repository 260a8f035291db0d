import { randomUUID } from "node:crypto";
import { Connection } from "@temporalio/client";
import { inject, vi } from "vitest";
import { temporalExecutable } from "../../src/temporal/executable.js";
import { type Outcome, run } from "./processes.js";

export type TemporalEnv = { TEMPORAL_ADDRESS: string; TEMPORAL_NAMESPACE: string };

/** A namespace of the caller's own on the run's shared dev server, so that task queues and ids never collide. */
export async function temporalEnv(): Promise<TemporalEnv> {
  const address = inject("temporalAddress");
  const namespace = `test-${randomUUID()}`;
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

/** Runs the real `temporal` CLI against `env`. A failure is an outcome, not an exception. */
export async function temporalCli(env: Record<string, string | undefined>, ...args: string[]): Promise<Outcome> {
  return run(await temporalExecutable(process.env), args, { env });
}
