import { pageOf, type Target } from "./paths.js";

/** How much of a project or group the person may see: all of it, only what is public, or nothing. */
export type Sight = "member" | "public" | "none";

/** Milestones and iterations are missing on purpose: a project's members see those of the groups above it. */
const RESTRICTED_PAGE = /^(issues|work_items|merge_requests|epics|pipelines|jobs)\//;

/** `group/project#1`, `project!2` or `project@1a2b3c4d`, as system notes write them. */
const FOREIGN_REFERENCE = /[\w.-]([#!&]\d+|@[\da-f]{7,})\b/;

/** `#1` or `!2`. It may name a confidential issue, whose existence GitLab hides from outsiders. */
const LOCAL_REFERENCE = /[#!&]\d+\b/;

export interface Screening {
  instance: string;
  /** Where the request went. Comments have no address of their own, and count as lying there. */
  target: Target | undefined;
  sight: (target: Target) => Promise<Sight>;
}

/**
 * GitLab fills a reply with whatever the token may see, also from other projects: linked items, a parent epic, a
 * downstream pipeline. This leaves out what the person may not see, and gives `null` if that is the whole reply.
 */
export function screen(reply: unknown, { instance, target, sight }: Screening): Promise<unknown> {
  const known = new Map<string, Promise<Sight>>();

  async function isHidden(object: Record<string, unknown>): Promise<boolean> {
    const systemText = object.system === true ? String(object.body) : "";
    if (FOREIGN_REFERENCE.test(systemText)) return true;
    const isForMembers = isConfidential(object) || LOCAL_REFERENCE.test(systemText);
    const home = homeOf(object, instance) ?? (isForMembers ? target : undefined);
    if (!home) return false;
    const key = `${home.kind} ${home.ref}`;
    if (!known.has(key)) known.set(key, sight(home));
    const seen = await known.get(key);
    return seen === "none" || (seen === "public" && isForMembers);
  }

  async function visit(value: unknown): Promise<unknown> {
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return (await Promise.all(value.map(visit))).filter((item) => item !== null);
    if (await isHidden(value as Record<string, unknown>)) return null;
    const entries = Object.entries(value)
      // GitLab sends this secret to maintainers, and Duet's token may belong to one.
      .filter(([key]) => key !== "runners_token")
      .map(async ([key, item]) => [key, await visit(item)]);
    return Object.fromEntries(await Promise.all(entries));
  }

  return visit(reply);
}

/**
 * The projects and groups that the things in a reply belong to. `undefined` stands for one that a system note refers
 * to, since such a reference need not hold a full path.
 */
export function homesIn(reply: unknown, instance: string): (Target | undefined)[] {
  const homes = new Map<string, Target | undefined>();
  function visit(value: unknown): void {
    if (typeof value !== "object" || value === null) return;
    const object = value as Record<string, unknown>;
    const home = homeOf(object, instance);
    if (home) homes.set(`${home.kind} ${home.ref}`, home);
    if (object.system === true && FOREIGN_REFERENCE.test(String(object.body))) homes.set("unknown", undefined);
    for (const item of Object.values(object)) visit(item);
  }
  visit(reply);
  return [...homes.values()];
}

/** Whether there is a confidential issue or an internal note anywhere in the data. */
export function holdsConfidential(data: unknown): boolean {
  if (typeof data !== "object" || data === null) return false;
  return isConfidential(data) || Object.values(data).some(holdsConfidential);
}

function isConfidential({ confidential, internal }: { confidential?: unknown; internal?: unknown }): boolean {
  return confidential === true || internal === true;
}

function homeOf(object: Record<string, unknown>, instance: string): Target | undefined {
  if (typeof object.path_with_namespace === "string") return { kind: "project", ref: object.path_with_namespace };
  // The epic inside an issue has only a relative `url`.
  const address = object.web_url ?? object.webUrl ?? ("group_id" in object ? object.url : undefined);
  if (typeof address !== "string" || !URL.canParse(address, instance)) return undefined;
  const { target, rest } = pageOf(new URL(address, instance), instance);
  return RESTRICTED_PAGE.test(rest) ? target : undefined;
}
