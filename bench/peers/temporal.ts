import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Client } from "@temporalio/client";
import { NativeConnection, Worker } from "@temporalio/worker";
import { timed } from "../measure.js";
import { model, tool } from "../workload.js";
import type { PeerActivities } from "./workflows.js";

const taskQueue = "peer";
/** Lets the last workflow task end, so that each input finds its workflow idle. */
export const SETTLE_MS = 100;

export interface TemporalPeers {
  client: Client;
  activityPerCall(steps: number): Promise<void>;
  oneActivity(): Promise<void>;
  /** Milliseconds from sending a signal to the start of the activity that it causes. */
  signalToActivity(): Promise<number>;
  stop(): Promise<void>;
}

/** Plain Temporal on the same server as Duet, with eager starts and eager activities too. */
export async function temporalPeers(address: string): Promise<TemporalPeers> {
  const marks = new EventEmitter();
  const activities: PeerActivities = {
    callModel: (transcript, steps) => model((transcript.length - 1) / 2, steps),
    callTool: () => tool(),
    mark: async () => void marks.emit("mark"),
  };
  const connection = await NativeConnection.connect({ address });
  const workflowsPath = fileURLToPath(new URL("workflows.ts", import.meta.url));
  const worker = await Worker.create({ connection, taskQueue, workflowsPath, activities });
  const running = worker.run();
  const client = new Client({ connection });
  const options = (...args: unknown[]) => ({ taskQueue, workflowId: randomUUID(), args, requestEagerStart: true });
  const listener = await client.workflow.start("signalToActivity", options());

  return {
    client,
    async activityPerCall(steps) {
      const messages = await client.workflow.execute("activityPerCall", options(steps));
      if (messages !== 2 * steps + 2) throw new Error(`The workflow ended with ${messages} messages.`);
    },
    oneActivity: () => client.workflow.execute("oneActivity", options()),
    async signalToActivity() {
      const elapsed = await timed(() => {
        void listener.signal("go");
        return once(marks, "mark");
      });
      await sleep(SETTLE_MS);
      return elapsed;
    },
    async stop() {
      worker.shutdown();
      await running;
      await connection.close();
    },
  };
}
