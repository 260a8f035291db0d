import type { Tool } from "../tool.js";
import { commitTools } from "./commits.js";
import { conflicts } from "./conflicts.js";
import { discussionTools } from "./discussions.js";
import { epicTools } from "./epics.js";
import { issueTools } from "./issues.js";
import { mergeRequestTools } from "./merge-requests.js";
import { openEndedTools } from "./open-ended.js";
import { pipelineTools } from "./pipelines.js";
import { projectTools } from "./projects.js";
import { repositoryTools } from "./repository.js";
import { reviewContext } from "./review-context.js";
import { searchTools } from "./search.js";
import { submitReview } from "./submit-review.js";
import { vulnerabilityTools } from "./vulnerabilities.js";
import { vulnerabilityWriteTools } from "./vulnerability-writes.js";
import { workItemWriteTools } from "./work-item-writes.js";
import { workItemTools } from "./work-items.js";

/** The tools that call GitLab, under the headings of their reference page. */
export const GITLAB_TOOLS_BY_TOPIC: Readonly<Record<string, readonly Tool[]>> = {
  Issues: issueTools,
  "Merge requests and review": [...mergeRequestTools, ...discussionTools, submitReview, reviewContext, conflicts],
  "Repositories in GitLab": [...repositoryTools, ...commitTools],
  Pipelines: pipelineTools,
  Search: searchTools,
  "Work items": [...workItemTools, ...workItemWriteTools],
  "Epics (paid tiers)": epicTools,
  "Vulnerabilities (Ultimate tier)": [...vulnerabilityTools, ...vulnerabilityWriteTools],
  "Projects, wikis and audit events": projectTools,
  "The rest of GitLab's API": openEndedTools,
};

export const gitlabTools: readonly Tool[] = Object.values(GITLAB_TOOLS_BY_TOPIC).flat();

const REASONS: [reason: string, names: string[]][] = [
  [
    "It keeps ASCP security records, which only GitLab's own security flows use.",
    [
      "ascp_list_scans",
      "ascp_list_components",
      "ascp_create_scan",
      "ascp_create_component",
      "ascp_create_security_context",
    ],
  ],
  ["It searches an index of the documentation that GitLab hosts for Duo.", ["gitlab_documentation_search"]],
  ["It calls an endpoint that only Duo may use. Use submit_mr_review.", ["post_duo_code_review"]],
  ["It calls an endpoint that only Duo may use. Use add_merge_request_reviewers.", ["post_suggested_reviewers"]],
  [
    "It returns a description of GLQL that comes with Duo. run_glql_query is served.",
    ["get_glql_schema", "fetch_glql_schema"],
  ],
  [
    "It belongs to Orbit, GitLab's knowledge graph, which serves it over MCP. Configure that MCP server to use it.",
    ["query_graph", "get_graph_schema", "orbit_query_graph", "orbit_get_graph_schema"],
  ],
  ["It draws in GitLab's own chat window.", ["render_ui"]],
  ["It is a timer in GitLab's own clients.", ["notify_me_when"]],
  [
    "It belongs to GitLab's older built-in planner, and does nothing in a flow.",
    ["handover_tool", "request_user_clarification_tool"],
  ],
];

/** GitLab's tools that Duet does not serve, each with the reason. */
export const UNSUPPORTED: ReadonlyMap<string, string> = new Map(
  REASONS.flatMap(([reason, names]) => names.map((name) => [name, reason])),
);
