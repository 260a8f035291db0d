import { agent, definition, delegate, flowItem, human, startFlow, yaml } from "../test/support/flows.js";
import type { MockReply, MockRequest } from "../test/support/mock-model.js";

export const HEARTBEAT_MS = 3000;
export const TOKEN = "the-chaos-user-token";
/** Where the sessions of the flow `hostile` look for files. */
export const HOSTILE_DIRECTORY = "files";
export const PROJECT = { id: 11, path: "acme/app" };

/** Each is tried, and must be refused, one past its limit. */
export const LIMITS = { depth: 2, children: 5, delegations: 3, modelCalls: 4 };

/** The flows' ids. A session's goal is `<kind> <issue>`, and every note goes to that issue. */
export const FLOWS = { talk: 1, team: 2, chain: 3, spend: 4, errand: 5, boss: 6, hostile: 7 };

export type Kind = keyof typeof FLOWS;

const toolset = ["create_issue_note"];

const DEFINITIONS: Record<Kind, Record<string, unknown>> = {
  talk: definition([agent("scribe", { toolset }), human("person", "scribe")], {
    routers: [
      { from: "scribe", to: "person" },
      { from: "person", condition: { input: "context:person.approval", routes: { approve: "end", modify: "scribe" } } },
    ],
  }),
  team: definition([
    agent("lead", { subagents: [{ name: "free" }, { name: "gated" }], max_delegations: LIMITS.delegations }),
    agent("free", { description: "Writes.", toolset }),
    agent("gated", { description: "Asks, then writes.", toolset, require_tool_approval: true }),
  ]),
  chain: definition([agent("relay", { toolset: [...toolset, "start_flow"] })]),
  spend: definition([agent("spender", { toolset })]),
  errand: definition([agent("gated", { toolset, require_tool_approval: true })]),
  boss: definition([agent("boss", { toolset: ["start_flow"] })]),
  hostile: definition([agent("seeker", { toolset: ["find_files", "get_issue"] })], { coding_environment: "full" }),
};

export const FILES: Record<string, string> = {
  "duet.yml": yaml({
    catalog: "catalog",
    users: { dev: { token_env: "TOKEN_DEV" } },
    projects: { [PROJECT.path]: { id: PROJECT.id, members: { dev: "developer" } } },
    // So few events that most sessions continue as new on the way.
    limits: { heartbeat_timeout: `${HEARTBEAT_MS}ms`, history_events: 40, starts_per_minute: 1000 },
  }),
  [`${HOSTILE_DIRECTORY}/${"a".repeat(90)}`]: "",
  ...Object.fromEntries(
    Object.entries(FLOWS).map(([kind, id]) => [`catalog/${kind}.yml`, flowItem(id, DEFINITIONS[kind as Kind])]),
  ),
};

/** The model. Its reply depends only on the request, and it never asks for the same write twice. */
export function reply({ system, messages, results }: MockRequest): MockReply {
  const said = messages.filter(({ role }) => role === "user").map(({ content }) => content);
  const [goal = ""] = said;
  const [, issue, ...path] = goal.split(" ");
  const note = (body: string): Record<string, unknown> => ({
    create_issue_note: { project_id: PROJECT.id, issue_iid: Number(issue), body },
  });
  const isFirst = results.length === 0;

  switch (/You are (\w+)/.exec(system)?.[1]) {
    case "scribe":
      return messages.at(-1)?.role === "user" ? calls(note(`${goal}: ${said.at(-1)}`)) : `Heard ${said.join("; ")}`;
    case "lead": {
      const tasks = ["free", "gated", "free", "free"].map((name, index) => delegate(name, `${goal} ${index}`));
      if (isFirst) return calls(...tasks.slice(0, LIMITS.delegations));
      return results.length === LIMITS.delegations ? calls(...tasks.slice(LIMITS.delegations)) : "Done.";
    }
    case "relay": {
      // The root fans out, and its first child goes down.
      const count = path.length === 0 ? LIMITS.children + 1 : Number(path.every((step) => step === "0"));
      const starts = Array.from({ length: count }, (_, index) => startFlow(FLOWS.chain, `${goal} ${index}`, true));
      if (isFirst) return calls(note(goal), ...starts.slice(0, 1));
      return results.length === 2 && count > 1 ? calls(...starts.slice(1)) : "Done.";
    }
    case "boss": {
      const [started] = results;
      if (!started) return calls(startFlow(FLOWS.errand, `${goal} errand`));
      return results.length > 1 ? "Done." : calls({ wait_for_flow: { workflow_id: JSON.parse(started).workflow_id } });
    }
    case "seeker": {
      const url = `https://gitlab.example.com/acme${"/".repeat(130_000)}app`;
      return isFirst ? calls({ find_files: { name_pattern: "*?*?*?*?*?*?*?*.py" } }, { get_issue: { url } }) : "Done.";
    }
    case "spender":
      return calls(note(`${goal}: ${results.length}`));
    default:
      return isFirst ? calls(note(goal)) : "Done.";
  }
}

function calls(...steps: Record<string, unknown>[]): MockReply {
  return { calls: steps.flatMap((step) => Object.entries(step).map(([name, args]) => ({ name, args }))) };
}
