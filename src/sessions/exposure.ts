import { LRUCache } from "lru-cache";
import type { Access, Place } from "../access/index.js";
import { BEYOND_PROJECT, type Principal } from "../access/principal.js";
import { type Container, isNameOf, ROLES } from "../core/directory.js";
import type { Entry, Result } from "../core/entries.js";
import type { Session } from "../core/session.js";
import type { ToolDetails } from "../core/tool-details.js";
import type { Store } from "../store/index.js";
import { vulnerabilityTools } from "../tools/gitlab/vulnerabilities.js";
import { vulnerabilityWriteTools } from "../tools/gitlab/vulnerability-writes.js";
import { findTool, needsWorkspace } from "../tools/registry.js";

/** The most widely read place where something that a session has seen may be repeated. */
export type Exposure = "any thread" | "confidential thread" | "internal thread" | "nowhere";

/** GitLab's flags on confidential issues and internal notes, also in JSON that is quoted inside JSON. */
const CONFIDENTIAL_FLAG = /(confidential|internal)\\*": ?true/;
const INTERNAL_FLAG = /internal\\*": ?true/;

/** The results of these tools carry no flag, but are not for everyone who can read the project. */
const RESTRICTED_TOOLS = new Map<string, Exposure>([
  ...[...vulnerabilityTools, ...vulnerabilityWriteTools].map(({ name }) => [name, "internal thread"] as const),
  // Audit events are for Maintainers, and a query or another session can hold anything of any project.
  ...[
    ...["list_project_audit_events", "list_group_audit_events", "list_instance_audit_events"],
    ...["gitlab_graphql", "run_glql_query", "get_session_context", "get_previous_session_context"],
  ].map((name) => [name, "nowhere"] as const),
]);

/** A project or group that a session has read from, and what somebody else needs there to read the same. */
export interface Source {
  /** Absent if Duet cannot tell where the text came from. Nobody else can then be trusted with it. */
  place?: Place;
  role: number;
  /** The role is needed even if the place is public. */
  confidential?: boolean;
}

/** All that a session's journal shows it to have seen. */
export class Seen {
  readonly exposures = new Set<Exposure>();
  readonly #sources = new Map<string, Source>();
  readonly #toolOfCall = new Map<string, string>();
  /** The `seq` of the last entry that is taken into account. */
  after = 0;

  constructor(private readonly home: Container) {}

  get sources(): Source[] {
    return [...this.#sources.values()];
  }

  apply(entry: Entry<(typeof TELLING)[number]>): void {
    if (entry.seq <= this.after) return;
    this.after = entry.seq;
    switch (entry.kind) {
      case "notice":
        if (entry.code === BEYOND_PROJECT) this.exposures.add("nowhere");
        break;
      case "reached":
        this.#add({ place: entry.place, role: entry.role });
        break;
      case "reply":
        for (const [index, { name }] of entry.calls.entries()) this.#toolOfCall.set(`${entry.seq}.${index}`, name);
        break;
      case "request":
        if (entry.tool && entry.preview) this.#addReads(entry.tool.name, entry.preview);
        break;
      case "result":
        this.#addResult(entry);
    }
  }

  #addResult(result: Result): void {
    const tool = this.#toolOfCall.get(result.call) ?? "";
    this.#toolOfCall.delete(result.call);
    this.exposures.add(exposureOf(tool, result, this.home));
    const restricted = result.ok && RESTRICTED_TOOLS.get(tool);
    if (restricted)
      this.#add({ place: restricted === "nowhere" ? undefined : placeOf(this.home), role: ROLES.developer });
    // A result has no duration if no tool ran for it, as when the call was rejected or the engine answered it.
    if (result.ms === undefined) return;
    this.#addReads(tool, result.details);
    // A tool that fails does not say what it has read, and its error may quote that. Other places are `reached`.
    if (!result.ok) this.#add({ place: placeOf(this.home), role: ROLES.reporter });
  }

  #addReads(tool: string, details: ToolDetails | undefined): void {
    const isBuiltIn = findTool(tool) !== undefined;
    if (details?.omitted?.read || (!isBuiltIn && !details?.read)) this.#add({ role: ROLES.reporter });
    if (details?.changes) this.#add({ place: placeOf(this.home), role: ROLES.reporter });
    for (const { path, confidential } of details?.read ?? []) {
      // A tool does not say whether it means a project or a group, and the two can have the same id.
      const known = [placeOf(this.home), ...this.sources.flatMap(({ place }) => place ?? [])];
      const meant = known.filter(({ ref }, index) => ref === path || (index === 0 && isNameOf(this.home, path)));
      // The requests of Duet's own tools are journaled as `reached`, so an unknown name adds only what is confidential.
      if (meant.length === 0 && (confidential || !isBuiltIn)) meant.push({ kind: "project", ref: path });
      for (const place of meant) this.#add({ place, role: ROLES.reporter, confidential });
    }
  }

  #add({ place, role, confidential = false }: Source): void {
    const source = { place: place && { kind: place.kind, ref: String(place.ref) }, role, confidential };
    this.#sources.set(JSON.stringify(source), source);
  }
}

const TELLING = ["notice", "reached", "reply", "request", "result"] as const;

/** A journal only grows, so each call reads just the entries that are new. Watchers ask at every update. */
const CACHES = new WeakMap<Store, LRUCache<string, Seen>>();

export async function seenBy(store: Store, { id, createdAt, container }: Session): Promise<Seen> {
  const cache = CACHES.get(store) ?? new LRUCache<string, Seen>({ max: 10_000 });
  CACHES.set(store, cache);
  // A pruned session's id can be given out again.
  const key = `${id} ${createdAt}`;
  const seen = cache.get(key) ?? new Seen(container);
  cache.set(key, seen);
  for (const entry of await store.journal.read(id, { kinds: TELLING, after: seen.after })) seen.apply(entry);
  return seen;
}

/**
 * The sessions whose words a session may be repeating: its whole chain, and the chains that any of those was forked or
 * restarted from. Resolves to nothing if one of them has been pruned.
 */
export async function relativesOf(store: Store, session: Session): Promise<Session[] | undefined> {
  const relatives: Session[] = [];
  const rootIds = new Set([session.rootId]);
  for (const rootId of rootIds) {
    const root = await store.sessions.get(rootId);
    for (const one of [root, ...(await store.sessions.descendants(root))]) {
      relatives.push(one);
      const originalId = one.forkedFrom?.sessionId ?? one.restartedFrom;
      if (originalId === undefined) continue;
      const original = await store.sessions.find(originalId);
      if (!original) return undefined;
      rootIds.add(original.rootId);
    }
  }
  return relatives;
}

/**
 * Whether a session is a chat, works on a person's own files or belongs to their evaluation. No role in a project opens
 * any of these to anybody else.
 */
export function isPersonal(session: Session): boolean {
  const { subject, chatStyle, environment, directory, client, provisional, evaluation } = session;
  const isChat = subject.type === "agent" || chatStyle || environment.startsWith("chat");
  return Boolean(isChat || directory || client || provisional || evaluation);
}

/** All that one session has read: what its journal shows, and what it was given at its start. */
export async function sourcesOf(store: Store, session: Session): Promise<Source[]> {
  const { sources } = await seenBy(store, session);
  if (isPersonal(session) || !session.recordsReads) sources.push({ role: ROLES.reporter });
  const home = { place: placeOf(session.container), role: ROLES.reporter };
  if (session.runtime === "ci") sources.push(home);
  if (session.door !== "trigger") return sources;
  const runs = await store.triggerRuns.list({ rootId: session.rootId });
  // A run is tied to its session just after the session is stored. Until then, its thread may be confidential.
  const confidential =
    runs.length === 0 ? session.resource !== undefined : runs.some(({ discussion }) => discussion?.confidential);
  return [...sources, { ...home, confidential }];
}

/** Whether the reader could read all of the sources in GitLab. */
export async function mayReadAll(access: Access, reader: Pick<Principal, "role">, sources: Source[]): Promise<boolean> {
  for (const { place, role, confidential } of sources) {
    const container = place && (await access.reached(place));
    if (!container) return false;
    // A public group can hold private projects, and a search of the group reads those too.
    const isOpen = container.kind === "project" && container.public && !confidential && role <= ROLES.reporter;
    if (!isOpen && (await reader.role(container)) < role) return false;
  }
  return true;
}

export function placeOf({ kind, path }: Container): Place {
  return { kind, ref: path };
}

function exposureOf(tool: string, { ok, text, details }: Result, home: Container): Exposure {
  const restricted = ok && RESTRICTED_TOOLS.get(tool);
  if (restricted) return restricted;
  const sources = details?.read?.filter(({ confidential }) => confidential);
  // Whoever may read what is confidential in this project may still be a stranger to another one.
  if (sources?.some(({ path }) => !isNameOf(home, path))) return "nowhere";
  // Only the text can tell where a tool does not say what it has read. That is so for an MCP server's tools, and for
  // all that Duet 0.1.0 journaled. The repository's own files may hold such a flag without being confidential.
  const isConfidential = sources ? sources.length > 0 : !needsWorkspace(tool) && CONFIDENTIAL_FLAG.test(text);
  if (!isConfidential) return "any thread";
  return INTERNAL_FLAG.test(text) ? "internal thread" : "confidential thread";
}
