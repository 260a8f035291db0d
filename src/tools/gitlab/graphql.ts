import { z } from "zod";
import { DuetError } from "../../errors.js";
import type { GitLab, Target } from "../../gitlab/client.js";
import type { Query } from "../../gitlab/paths.js";
import { record } from "./declare.js";
import { invalid } from "./locators.js";

export const PAGE_INFO = "pageInfo { hasNextPage endCursor }";

export const connection = z.object({
  nodes: z.array(record.nullable()).transform((nodes) => nodes.filter((node) => node !== null)),
  pageInfo: z.object({ hasNextPage: z.boolean(), endCursor: z.string().nullable() }).optional(),
});

/** Takes a bare number, or a global id of this type. */
export function globalId(type: string, given: string | number): string {
  const number = new RegExp(`^(?:gid://gitlab/${type}/)?(\\d+)$`).exec(String(given).trim())?.[1];
  if (!number) throw invalid(`"${given}" is not the id of a ${type}.`);
  return `gid://gitlab/${type}/${number}`;
}

/** GraphQL gives null, not an error, for what is missing or hidden. */
export function notFound(what: string): DuetError {
  return new DuetError("gitlab_not_found", `GitLab has no ${what} that this session can see (404).`);
}

/** Follows a path into a reply. A list stands for its first item. */
export function dig(data: unknown, ...path: string[]): unknown {
  const first = (value: unknown): unknown => (Array.isArray(value) ? value[0] : value);
  return first(path.reduce((value, key) => (first(value) as Query | null | undefined)?.[key], data)) ?? undefined;
}

/** Declares only the arguments that are set, so that a GitLab which lacks one of the others still takes the query. */
export function argumentsOf(given: Record<string, [type: string, value: unknown]>): {
  declared: string;
  passed: string;
  variables: Query;
} {
  const set = Object.entries(given).filter(([, [, value]]) => value !== undefined);
  return {
    declared: set.map(([name, [type]]) => `$${name}: ${type}`).join(", "),
    passed: set.map(([name]) => `${name}: $${name}`).join(", "),
    variables: Object.fromEntries(set.map(([name, [, value]]) => [name, value])),
  };
}

export interface Mutation {
  name: string;
  input: Query;
  select?: string;
  target: Target | undefined;
  role: number;
}

const payload = z.looseObject({ errors: z.array(z.string()) });

export async function mutate(gitlab: GitLab, { name, input, select = "", ...needs }: Mutation): Promise<Query> {
  // GitLab spells this one mutation's input type in lower case.
  const type = name === "vulnerabilitiesSeverityOverride" ? name : name.replace(/^./, (first) => first.toUpperCase());
  const query = `mutation ${name}($input: ${type}Input!) { ${name}(input: $input) { errors ${select} } }`;
  const data = await gitlab.graphql(z.record(z.string(), payload), {
    query,
    variables: { input },
    effect: "write",
    ...needs,
  });
  const { errors = [], ...result } = data[name] ?? {};
  if (errors.length > 0) throw new DuetError("gitlab_refused", `GitLab refused ${name}: ${errors.join("; ")}`);
  return result;
}

interface Lookup {
  /** The root field that finds the thing by its global id. */
  field: string;
  type: string;
  id: string;
  role: number;
}

/**
 * The project or group of something that is named only by its global id, where the person must hold the role.
 * A refusal does not say where that is, nor that the thing exists.
 */
export async function homeOf(gitlab: GitLab, { field, type, id, role }: Lookup): Promise<Target> {
  const query = `query Home($id: ${type}ID!) { ${field}(id: $id) { project { fullPath } ${type === "WorkItem" ? "namespace { fullPath }" : ""} } }`;
  const data = await gitlab.unguarded.graphql(record, { query, variables: { id }, target: undefined });
  const project = dig(data, field, "project", "fullPath");
  const path = project ?? dig(data, field, "namespace", "fullPath");
  const home: Target = { kind: project ? "project" : "group", ref: String(path) };
  if (path && (await gitlab.holds(home, role))) return home;
  throw new DuetError(
    "gitlab_not_found",
    `${id} does not exist, or the user's role where it lies is too low for this (404).`,
  );
}
