import { EventEmitter } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { SessionView } from "../dist/client.js";
import { type DuetWorker, startWorker } from "../dist/worker.js";
import { BARE_ENV } from "./command.js";
import { modelFor, type Work } from "./model.js";
import { TOOL, tool } from "./workload.js";

export const FLOW = 1;

export interface BenchDuet {
  worker: DuetWorker;
  /** What another client needs to reach the same installation. */
  options: { config: string; dataDir: string; env: NodeJS.ProcessEnv };
  /** The events of `modelFor`. */
  model: EventEmitter;
  /** Starts a saved flow, through the public client. */
  start(work: Work): Promise<SessionView>;
  /** Runs that flow until the client sees it finished. */
  session(work: Work): Promise<SessionView>;
  /** Starts a chat, and returns when it waits for a person. */
  chat(work?: Work): Promise<SessionView>;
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
      agent("lead", {
        toolset: [TOOL],
        subagents: [{ name: "helper" }],
        // Without these the chat log, which is what `execute` sends, would have none of the steps.
        ui_log_events: ["on_tool_execution_success", "on_agent_final_answer"],
      }),
      agent("helper", { toolset: [], description: "Helps." }),
    ],
    prompts: [
      { prompt_id: "p", name: "p", unit_primitives: [], prompt_template: { system: "Work.", user: "{{ goal }}" } },
    ],
    routers: [{ from: "lead", to: "end" }],
    flow: { entry_point: "lead" },
  },
};

/**
 * A worker with its embedded Temporal in `dir`, on SQLite unless `databaseUrl` is given. Only the limits on steps and
 * cycles are raised.
 */
export async function benchDuet(dir: string, databaseUrl?: string): Promise<BenchDuet> {
  const env = { ...BARE_ENV, DUET_DATABASE_URL: databaseUrl };
  const options = { config: join(dir, "duet.yml"), dataDir: join(dir, "data"), env };
  writeFileSync(options.config, "limits: { steps: 10000, cycles: 5000 }");
  const model = new EventEmitter().setMaxListeners(0);
  const worker = await startWorker({
    ...options,
    model: ({ goal }) => modelFor(JSON.parse(goal), model),
    interceptTool(real, { goal }) {
      const { writes, resultBytes }: Work = JSON.parse(goal);
      return { ...real, effect: writes ? "write" : "read", run: () => tool(resultBytes) };
    },
  });
  const { sessions, catalog } = worker.client;
  await catalog.publish({ file: "bench.yml", source: JSON.stringify(flow) });

  const start = (work: Work, run: { flow: number } | { agent: string } = { flow: FLOW }): Promise<SessionView> =>
    sessions.start({ run, goal: JSON.stringify(work) });
  const until = async (status: string, { id }: SessionView): Promise<SessionView> => {
    const session = await sessions.wait(id);
    if (session.status !== status) throw new Error(`A session ended as ${session.status}: ${session.error?.message}`);
    return session;
  };
  return {
    worker,
    options,
    model,
    start,
    session: async (work) => until("finished", await start(work)),
    chat: async (work = {}) => until("input_required", await start(work, { agent: "chat" })),
  };
}
