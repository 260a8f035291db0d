import { join } from "node:path";
import { repoRoot } from "../support/files.js";
import { agent, definition, delegate, flowItem, human, startFlow } from "../support/flows.js";

export const RELEASES = join(repoRoot, "test/fixtures/releases");

/** By goal. `rounds` is how often the person has asked for changes. */
export const SITUATIONS: Record<string, { flow: number; rounds?: number }> = {
  waiting: { flow: 1 },
  "in-subagent": { flow: 2 },
  chained: { flow: 3 },
  continued: { flow: 1, rounds: 6 },
};

const routers = [
  { from: "writer", to: "editor" },
  { from: "editor", condition: { input: "context:editor.approval", routes: { approve: "end", modify: "writer" } } },
];

export const FILES = {
  "duet.yml": "catalog: catalog\ntool_rules: { todo_write: ask }\nlimits: { history_events: 60 }\n",
  "catalog/1.yml": flowItem(1, definition([agent("writer"), human("editor", "writer")], { routers })),
  "catalog/2.yml": flowItem(
    2,
    definition([
      agent("lead", { subagents: [{ name: "planner" }] }),
      agent("planner", { description: "Plans.", toolset: ["todo_write"] }),
    ]),
  ),
  "catalog/3.yml": flowItem(3, definition([agent("parent", { toolset: ["start_flow"] })])),
};

export const SCRIPT = {
  writer: [{ say: "Done.", repeat: "forever" as const }],
  lead: [{ call: delegate("planner") }, "Done."],
  planner: [{ call: { todo_write: { todos: [{ description: "Look", status: "pending" }] } } }, "Planned."],
  parent: [{ call: startFlow(1, "child", true) }, "Done."],
};
