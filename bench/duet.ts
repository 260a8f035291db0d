import { EventEmitter } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { SessionView } from "../dist/client.js";
import { type DuetWorker, type Model, type ModelRequest, startWorker } from "../dist/worker.js";
import { message, model, TOOL, tool } from "./workload.js";

const FLOW = 1;
const SUBAGENT_LATENCY_MS = 200;
/** Holds 100 steps, but not 1,000. */
export const WINDOWS = { large: 200_000, small: 32_000 };

/** A session's goal, which tells the model what to do. */
export interface Work {
  steps?: number;
  subagents?: number;
  contextWindow?: number;
}

export interface BenchDuet {
  worker: DuetWorker;
  dataDir: string;
  /** Emits `call` whenever the model is called. */
  calls: EventEmitter;
  /** Runs a saved flow to its end, through the public client. */
  session(work: Work): Promise<SessionView>;
  /** Starts a chat, and returns when it waits for a person. */
  chat(): Promise<SessionView>;
}

const agent = (name: string, fields: object): object => ({
  name,
  type: "AgentComponent",
  prompt_id: "p",
  inputs: ["context:goal"],
  ...fields,
});

const flow = {
  id: FLOW,
  name: "Bench",
  description: "Calls a tool, or delegates.",
  definition: {
    version: "v1",
    environment: "ambient",
    coding_environment: "none",
    components: [
      agent("lead", { toolset: [TOOL], subagents: [{ name: "helper" }] }),
      agent("helper", { toolset: [], description: "Helps." }),
    ],
    prompts: [
      { prompt_id: "p", name: "p", unit_primitives: [], prompt_template: { system: "Work.", user: "{{ goal }}" } },
    ],
    routers: [{ from: "lead", to: "end" }],
    flow: { entry_point: "lead" },
  },
};

/** A worker with its embedded Temporal and SQLite in `dir`. Only the limits on steps and cycles are raised. */
export async function benchDuet(dir: string): Promise<BenchDuet> {
  mkdirSync(dir, { recursive: true });
  const [config, dataDir] = [join(dir, "duet.yml"), join(dir, "data")];
  writeFileSync(config, "limits: { steps: 10000, cycles: 5000 }");
  const calls = new EventEmitter();
  const worker = await startWorker({
    config,
    dataDir,
    env: { PATH: process.env.PATH, HOME: process.env.HOME },
    model: ({ goal }) => modelFor(JSON.parse(goal), calls),
    interceptTool: (real) => ({ ...real, run: tool }),
  });
  const { sessions, catalog } = worker.client;
  await catalog.publish({ file: "bench.yml", source: JSON.stringify(flow) });

  const run = async (
    selector: { flow: number } | { agent: string },
    work: Work,
    status: string,
  ): Promise<SessionView> => {
    const session = await sessions.wait((await sessions.start({ run: selector, goal: JSON.stringify(work) })).id);
    if (session.status !== status) throw new Error(`A session ended as ${session.status}: ${session.error?.message}`);
    return session;
  };
  return {
    worker,
    dataDir,
    calls,
    session: (work) => run({ flow: FLOW }, work, "finished"),
    chat: () => run({ agent: "chat" }, {}, "input_required"),
  };
}

function modelFor({ steps = 0, subagents = 0, contextWindow = WINDOWS.large }: Work, calls: EventEmitter): Model {
  const say = async ({ caller }: ModelRequest): ReturnType<typeof model> => {
    if (caller.purpose === "summary") return { text: message(), calls: [] };
    if (subagents === 0) return model(caller.replies, steps);
    await sleep(SUBAGENT_LATENCY_MS);
    const length = caller.agent === "lead" && caller.replies === 0 ? subagents : 0;
    const args = { subagent_name: "helper", prompt: "Help." };
    return {
      text: message(),
      calls: Array.from({ length }, (_, index) => ({ id: `call_${index}`, name: "delegate_task", args })),
    };
  };
  return {
    id: "bench",
    contextWindow,
    async complete(request) {
      calls.emit("call");
      return { ...(await say(request)), cutOff: false, usage: { inputTokens: 1000, outputTokens: 500 } };
    },
  };
}
