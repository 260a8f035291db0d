import type { Context } from "hono";
import { z } from "zod";
import type { ROLES } from "../../../core/directory.js";
import type { Container, Group, Issuable, Issue, MergeRequest, Project, User } from "../model.js";
import { canRead, canReadCode, canSee, hasRole, type Viewer } from "../permissions.js";
import { forbidden, invalid, notFound, unauthorized } from "../refusal.js";
import type { State } from "../state.js";
import { integer, optional, type Params } from "./params.js";

export interface Env {
  /** `scopes` are those of an OAuth token. Any other token has the scopes of its user. */
  Bindings: { state: State; user: Viewer; scopes?: string[]; badToken: boolean; params: Params };
}

export type Call = Context<Env>;

export function signedIn(c: Call): User {
  return c.env.user ?? unauthorized();
}

/** The request's parameters, or a 400 in GitLab's words. Null counts as left out. */
export function paramsOf<Shape extends z.ZodRawShape>(c: Call, shape: Shape): z.output<z.ZodObject<Shape>> {
  const given: unknown = JSON.parse(JSON.stringify(c.env.params), (_, value) => value ?? undefined);
  const parsed = z.object(shape).safeParse(given);
  if (parsed.success) return parsed.data;
  const describe = ({ path, code }: z.core.$ZodIssue): string => {
    const name = path.map((key, index) => (index === 0 ? String(key) : `[${String(key)}]`)).join("");
    const value = path.reduce((holder, key) => (holder as Params | undefined)?.[String(key)], given);
    if (value === undefined) return `${name} is missing`;
    return code === "invalid_value" ? `${name} does not have a valid value` : `${name} is invalid`;
  };
  invalid(parsed.error.issues.map(describe).join(", "));
}

/** A path segment that must be a number. */
export function idOf(c: Call, name: string): number {
  return integer.safeParse(c.req.param(name)).data ?? invalid(`${name} is invalid`);
}

/** One page of `items`, with GitLab's paging headers. Only the items on it are presented. */
export function page<Item>(
  c: Call,
  items: readonly Item[],
  present: (item: Item) => unknown = (item) => item,
): Response {
  const wanted = paramsOf(c, optional({ page: integer, per_page: integer }));
  const size = Math.min(wanted.per_page && wanted.per_page > 0 ? wanted.per_page : 20, 100);
  const current = Math.max(wanted.page ?? 1, 1);
  const last = Math.max(Math.ceil(items.length / size), 1);
  const prev = current > 1 && current <= last ? current - 1 : undefined;
  const next = current < last ? current + 1 : undefined;
  const links = Object.entries({ prev, next, first: 1, last }).flatMap(([relation, number]) => {
    const url = new URL(c.req.url);
    url.searchParams.set("page", String(number));
    url.searchParams.set("per_page", String(size));
    return number ? `<${url}>; rel="${relation}"` : [];
  });
  const counts = {
    Page: current,
    "Per-Page": size,
    "Next-Page": next,
    "Prev-Page": prev,
    Total: items.length,
    "Total-Pages": last,
  };
  for (const [name, value] of Object.entries(counts)) c.header(`X-${name}`, String(value ?? ""));
  c.header("Link", links.join(", "));
  return c.json(items.slice((current - 1) * size, current * size).map((item) => present(item)));
}

type Role = keyof typeof ROLES;

function admit<Found extends Container>(c: Call, found: Found | undefined, what: string, role: Role): Found {
  if (!found || !canSee(c.env.state, c.env.user, found)) notFound(what);
  if (role !== "none" && !hasRole(signedIn(c), found, role)) forbidden();
  return found;
}

export function projectOf(c: Call, role: Role = "none"): Project {
  return admit(c, c.env.state.project(c.req.param("id") ?? ""), "Project", role);
}

export function groupOf(c: Call, role: Role = "none"): Group {
  return admit(c, c.env.state.group(c.req.param("id") ?? ""), "Group", role);
}

/** The paths of an endpoint that both projects and groups have. */
export function inBoth(path: string): string[] {
  return [`/projects/:id${path}`, `/groups/:id${path}`];
}

export function containerOf(c: Call, role: Role = "none"): Container {
  return c.req.path.startsWith("/api/v4/groups/") ? groupOf(c, role) : projectOf(c, role);
}

/** The visible projects that an endpoint of a project, a group or the whole instance covers. */
export function projectsOf(c: Call): Project[] {
  const { state, user } = c.env;
  const projects = c.req.param("id") ? state.projectsIn(containerOf(c)) : state.projects;
  return projects.filter((project) => canSee(state, user, project));
}

/** The project, for a caller who may read its repository. */
export function codeOf(c: Call): Project {
  const project = projectOf(c);
  return canReadCode(c.env.user, project) ? project : forbidden();
}

export function issueOf(c: Call): Issue {
  const issue = projectOf(c).issues.find(({ iid }) => iid === idOf(c, "issue_iid"));
  return issue && canRead(c.env.user, issue) ? issue : notFound();
}

export function mergeRequestOf(c: Call): MergeRequest {
  return codeOf(c).mergeRequests.find(({ iid }) => iid === idOf(c, "merge_request_iid")) ?? notFound();
}

export const ISSUE = "/projects/:id/issues/:issue_iid";
export const MERGE_REQUEST = "/projects/:id/merge_requests/:merge_request_iid";

export function issuableOf(c: Call): Issuable {
  return c.req.param("issue_iid") ? issueOf(c) : mergeRequestOf(c);
}

/** Whether every word of a search appears in one of the texts. */
export function mentions(search: string | undefined, ...texts: (string | null)[]): boolean {
  const haystack = texts.join("\n").toLowerCase();
  return (search ?? "")
    .toLowerCase()
    .split(/[\s"]+/)
    .every((word) => haystack.includes(word));
}

export function isBetween(date: string, after: number = -Infinity, before: number = Infinity): boolean {
  return Date.parse(date) >= after && Date.parse(date) <= before;
}
