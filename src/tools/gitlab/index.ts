import type { Tool } from "../tool.js";
import { issueTools } from "./issues.js";

/** Every tool that calls GitLab. */
export const gitlabTools: readonly Tool[] = [...issueTools];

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
];

/** GitLab's tools that Duet does not serve, each with the reason. */
export const UNSUPPORTED: ReadonlyMap<string, string> = new Map(
  REASONS.flatMap(([reason, names]) => names.map((name) => [name, reason])),
);
