import { z } from "zod";
import { DuetError, messageOf } from "../../errors.js";
import { decoded, type Target, targetOf } from "../../gitlab/paths.js";
import { text } from "../parameters.js";
import type { Tool } from "../tool.js";
import { gitLabTool } from "./declare.js";
import { holdsConfidentialNote, isBelowConfidential } from "./details.js";
import { object } from "./fields.js";
import { invalid, type Locator, NOWHERE } from "./locators.js";

const NOTES = "(notes|discussions|award_emoji|resource_(label|state|milestone)_events)(/\\w+)?";

/**
 * What a Reporter may read below a project or group. A service token reads nothing else: much of the rest, such as
 * variables, hooks and artifacts, needs a higher role, or shows other projects without saying which.
 */
const FOR_REPORTERS = new RegExp(
  `^/(projects|groups)/[^/]+(/(${[
    `(issues|epics)(/\\d+(/(${NOTES}|links|issues|related_merge_requests|closed_by|participants|time_stats))?)?`,
    `merge_requests(/\\d+(/(${NOTES}|commits|changes|diffs|versions(/\\d+)?|pipelines|approvals|reviewers|participants|closes_issues))?)?`,
    "repository/(tree|compare|contributors|merge_base|(branches|tags)(/[^/]+)?|files/[^/]+(/(raw|blame))?|blobs/\\w+(/raw)?)",
    "repository/commits(/[^/]+(/(diff|comments|refs|statuses|merge_requests))?)?",
    "pipelines(/(latest|\\d+(/(jobs|bridges|test_report|test_report_summary))?))?",
    "jobs(/\\d+(/trace)?)?",
    "(labels|releases|wikis)(/[^/]+)?",
    "milestones(/\\d+(/(issues|merge_requests))?)?",
    "members(/all)?(/\\d+)?",
    "(environments|deployments)(/\\d+)?",
    "issues_statistics|iterations|languages|users|projects|search",
  ].join("|")}))?$`,
);

/** These would change who asks, or what is asked for. */
const RESERVED = /^(sudo|private_token|access_token|job_token|_method|id)\b/i;

function restPath(endpoint: string): string {
  const plain = decoded(decoded(endpoint));
  if (!endpoint.startsWith("/api/v4/") || /[?#\s]/.test(endpoint) || /[\0\r\n\\]|(^|\/)\.\.?(\/|$)/.test(plain)) {
    throw invalid("endpoint must be a plain path that starts with /api/v4/. Put its query into params.");
  }
  return endpoint
    .slice("/api/v4".length)
    .replace(/\/$/, "")
    .replace(/^(\/projects\/[^/]+)\/work_items\b/, "$1/issues");
}

const ENDPOINT: Locator<{ path: string; target: Target | undefined }> = {
  shape: {
    endpoint: text.describe(
      "A path such as /api/v4/projects/7/labels. A project's full path must be encoded: acme%2Fapp",
    ),
  },
  locate({ endpoint }) {
    const path = restPath(String(endpoint));
    return { path, target: targetOf(path) };
  },
};

async function requireQuery(source: string): Promise<void> {
  const { parse } = await import("graphql");
  let operations: string[];
  try {
    operations = parse(source, { maxTokens: 10_000 }).definitions.flatMap((part) =>
      "operation" in part ? [part.operation] : [],
    );
  } catch (error) {
    throw invalid(`query is not GraphQL. ${messageOf(error)}`);
  }
  if (operations.some((operation) => operation !== "query"))
    throw invalid("This tool only reads: no mutation or subscription.");
}

export const openEndedTools: readonly Tool[] = [
  gitLabTool({
    name: "gitlab_api_get",
    catalogId: 78,
    description: "Read from GitLab's REST API, where no other tool fits.",
    at: ENDPOINT,
    parameters: { params: object.optional().describe("The query") },
    async run({ gitlab, report, place: { path }, args: { params = {} } }) {
      const request = { path, query: params };
      const reserved = Object.keys(params).find((name) => RESERVED.test(name.replace(/^\W+/, "")));
      if (reserved) throw invalid(`params may not hold ${reserved}.`);
      const isForReporters = FOR_REPORTERS.test(path);
      if (gitlab.guarded && !isForReporters) {
        throw new DuetError(
          "target_unknown",
          `Duet cannot check who may read /api/v4${path}, so that needs the user's own GitLab token.`,
        );
      }
      const reply = await gitlab.request(request);
      if (!isForReporters) report({ read: [{ path: gitlab.url, confidential: true }] });
      const isJson = reply.headers.get("content-type")?.includes("json");
      const pages = ["next_page", "total", "total_pages"].flatMap((name) => {
        const value = reply.headers.get(`x-${name.replace("_", "-")}`);
        return value ? [[name, value]] : [];
      });
      const data = isJson ? await gitlab.read(z.unknown(), reply, request) : reply.text;
      const isSearch = path.endsWith("/search");
      const confidential = await (isSearch ? holdsConfidentialNote(gitlab, data) : isBelowConfidential(gitlab, path));
      return {
        status: "success",
        data,
        confidential: confidential || undefined,
        pagination: pages.length > 0 ? Object.fromEntries(pages) : undefined,
      };
    },
  }),
  gitLabTool({
    name: "gitlab_graphql",
    catalogId: 79,
    description: "Run a query, but no mutation, on GitLab's GraphQL API. Needs the user's own token.",
    at: NOWHERE,
    parameters: { query: text, variables: object.optional() },
    async run({ gitlab, args }) {
      await requireQuery(args.query);
      // Wherever a query starts, its fields lead on to other projects.
      return { status: "success", data: await gitlab.graphql(z.unknown(), { ...args, target: undefined }) };
    },
  }),
  gitLabTool({
    name: "run_glql_query",
    catalogId: 88,
    description: "Run a query in the GitLab Query Language. Needs GitLab 18.6, and the user's own token.",
    at: NOWHERE,
    parameters: {
      glql_yaml: text.describe("The text of a glql block"),
      after: text.optional().describe("The cursor of the page before"),
    },
    run: ({ gitlab, args }) => gitlab.json(z.unknown(), { method: "POST", path: "/glql", body: args, effect: "read" }),
  }),
];
