import { z } from "zod";
import type { ChildStart, Failure, Status } from "../core/protocol.js";
import { DuetError } from "../errors.js";
import type { ContextEnvelope } from "../flow/additional-context.js";
import type { GivenInputs } from "../flow/declared-inputs.js";
import { linkRootFor } from "../gitlab/links.js";
import { structured } from "./gitlab/fields.js";
import { boolean, integer, text } from "./parameters.js";
import { defineTool, type Tool } from "./tool.js";

export interface FlowHandle {
  workflow_id: number;
  status: Status;
  session_url: string | null;
  flow_name: string;
  answer?: string;
  error?: Failure;
  requests: { request_id: string; text: string }[];
}

export interface ChildRequest {
  run: { flow: number | string } | { consumerId: number };
  goal?: string;
  project?: string;
  branch?: string;
  context?: ContextEnvelope[];
  inputs?: GivenInputs;
  resource?: { type: "issue" | "merge_request"; iid: number };
}

export interface ChildFlows {
  /** Starts a child session. If the same tool call is repeated, it gets the same child. */
  start(request: ChildRequest): Promise<FlowHandle>;
  check(id: number): Promise<FlowHandle>;
  wait(id: number): Promise<FlowHandle>;
  cancel(id: number): Promise<FlowHandle>;
}

/**
 * Is thrown by a call that cannot have a result yet. The call runs again once the workflow has started the child, or
 * has heard from it.
 */
export class Suspended extends Error {
  constructor(
    readonly sessionId: number,
    readonly start?: ChildStart,
  ) {
    super(`Waiting for session ${sessionId}`);
  }
}

const flowChoice = z.object({
  name: z.enum([
    "catalog_flow",
    "developer",
    "code_review",
    "fix_pipeline",
    "sast_fp_detection",
    "resolve_sast_vulnerability",
    "secrets_fp_detection",
  ]),
  item_id: integer.optional().describe("catalog_flow: the flow's catalog id"),
  ai_catalog_item_consumer_id: integer.optional().describe("catalog_flow: in place of item_id"),
  goal: text
    .optional()
    .describe("catalog_flow and developer: the whole task, since the new session sees nothing of this one"),
  inputs: structured(z.record(z.string(), z.record(z.string(), z.unknown())))
    .optional()
    .describe('catalog_flow: the inputs that the flow declares, as {"category": {"field": value}}'),
  project_url: text.optional().describe("developer"),
  issue_url: text.optional().describe("developer"),
  merge_request_url: text.optional().describe("code_review and fix_pipeline"),
  pipeline_url: text.optional().describe("fix_pipeline"),
  source_branch: text.optional().describe("fix_pipeline"),
  vulnerability_id: text.optional(),
});

const startFlow = defineTool({
  name: "start_flow",
  catalogId: 93,
  description:
    "Start another flow as a session of its own. Returns its workflow_id at once or, with `wait`, its answer.",
  privilege: "start_flows",
  effect: "write",
  repeatable: true,
  input: z.object({ flow: flowChoice, wait: boolean.optional() }),
  async run({ flow, wait }, { flows, gitlab, gitlabUrl }) {
    const link = flow.pipeline_url ?? flow.merge_request_url ?? flow.issue_url ?? flow.project_url;
    const isElsewhere = gitlabUrl && link && !link.startsWith(`${gitlabUrl}/`);
    const request = childRequest(flow, isElsewhere ? await linkRootFor(await gitlab(), link) : gitlabUrl);
    if (!request)
      return JSON.stringify({ status: "unavailable", flow_name: flow.name, message: "Duet does not ship this flow." });
    const { workflow_id, session_url, flow_name } = await flows.start(request);
    return JSON.stringify(
      wait ? await flows.wait(workflow_id) : { status: "started", workflow_id, session_url, flow_name },
    );
  },
});

function childRequest(flow: z.infer<typeof flowChoice>, gitlabUrl: string | undefined): ChildRequest | undefined {
  const need = (field: "goal" | "merge_request_url" | "pipeline_url"): string => {
    const value = flow[field];
    if (value) return value;
    throw new DuetError("invalid_arguments", `The flow ${flow.name} needs \`${field}\`.`);
  };
  const run = { flow: `${flow.name}/v1` };
  switch (flow.name) {
    case "catalog_flow": {
      const { item_id, ai_catalog_item_consumer_id: consumerId, goal, inputs } = flow;
      if (item_id !== undefined) return { run: { flow: item_id }, goal, inputs };
      if (consumerId !== undefined) return { run: { consumerId }, goal, inputs };
      throw new DuetError("invalid_arguments", "catalog_flow needs `item_id` or `ai_catalog_item_consumer_id`.");
    }
    case "developer": {
      const url = flow.issue_url ?? flow.project_url;
      const goal = flow.issue_url ? `${need("goal")}\n\nIssue: ${flow.issue_url}` : need("goal");
      return { run, goal, ...(url && locate(url, gitlabUrl)) };
    }
    case "code_review": {
      const place = locate(need("merge_request_url"), gitlabUrl);
      return { run, goal: String(place.resource?.iid ?? flow.merge_request_url), ...place };
    }
    case "fix_pipeline": {
      const { merge_request_url: url, source_branch } = flow;
      const context = [
        ...(url ? [{ category: "merge_request", content: JSON.stringify({ url }) }] : []),
        ...(source_branch ? [{ category: "pipeline", content: JSON.stringify({ source_branch }) }] : []),
      ];
      return {
        run,
        goal: need("pipeline_url"),
        ...locate(need("pipeline_url"), gitlabUrl),
        branch: source_branch,
        context,
      };
    }
    default:
      return undefined;
  }
}

function locate(url: string, gitlabUrl: string | undefined): Pick<ChildRequest, "project" | "resource"> {
  if (!gitlabUrl || !url.startsWith(`${gitlabUrl}/`))
    throw new DuetError("invalid_arguments", `${url} is not on this GitLab.`);
  const [project = "", rest = ""] = url.slice(gitlabUrl.length + 1).split("/-/");
  const [, kind, iid] = /^(issues|work_items|merge_requests)\/(\d+)/.exec(rest) ?? [];
  const resource = iid
    ? ({ type: kind === "merge_requests" ? "merge_request" : "issue", iid: Number(iid) } as const)
    : undefined;
  return { project: project.replace(/\/$/, ""), resource };
}

const handleTools = (
  [
    ["check_flow", "check", "Get the status, answer and open requests of a flow that you started."],
    ["wait_for_flow", "wait", "Wait until a flow that you started has ended, and get its answer."],
    ["cancel_flow", "cancel", "Stop a flow that you started, and the flows that it started."],
  ] as const
).map(([name, verb, description]) =>
  defineTool({
    name,
    description,
    privilege: "start_flows",
    preApproved: true,
    effect: "read",
    duetOnly: true,
    input: z.object({ workflow_id: integer }),
    run: async ({ workflow_id }, { flows }) => JSON.stringify(await flows[verb](workflow_id)),
  }),
);

/** An agent that has `start_flow` gets these tools too. */
export const HANDLE_TOOLS: readonly string[] = handleTools.map(({ name }) => name);

export const flowTools: readonly Tool[] = [startFlow, ...handleTools];
