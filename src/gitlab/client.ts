import { z } from "zod";
import { ROLES } from "../core/directory.js";
import { type Token, usingToken } from "../core/token.js";
import { DuetError } from "../errors.js";
import type { ExclusionGate } from "./exclusions.js";
import { GitLabError, LIMITS, type Limits, type Reply, send, type Transport } from "./http.js";
import { withoutMarks, withoutRefused } from "./optional-fields.js";
import { type Query, queryString, type Target, targetOf } from "./paths.js";
import { isPublicButNeedsToken } from "./public-reads.js";
import { withoutQuickActions } from "./quick-actions.js";
import { homesIn, type Sight, screen } from "./screen.js";

export type { Target } from "./paths.js";

export interface Needs {
  role: number;
  effect: "read" | "write";
}

/**
 * Rejects with `forbidden` unless the person has the needed role at the target. The target is `undefined` if Duet
 * cannot tell what it is. A guard may treat anybody as a Reporter for reading a public target, but never for writing.
 */
export type Guard = (target: Target | undefined, needs: Needs) => Promise<void>;

export interface GitLabOptions {
  /** Without a trailing slash. */
  url: string;
  token: Token;
  /** Checks each request. It is needed when the token can do more than the person on whose behalf it is used. */
  guard?: Guard;
  /** For a client whose replies a model sees. */
  gate?: ExclusionGate;
  /**
   * Hears of each place that a reply has something from, and of the role that reading it takes, before the caller gets
   * the reply. The place is `undefined` if Duet cannot tell what it is.
   */
  onRead?(place: Target | undefined, role: number): Promise<void>;
  signal?: AbortSignal;
  limits?: Partial<Limits>;
  transport?: Transport;
}

export interface Request {
  method?: "GET" | "POST" | "PUT" | "DELETE";
  /** Below `/api/v4`, already encoded. */
  path: string;
  query?: Query;
  body?: Query;
  /** By default, every method but GET writes. */
  effect?: Needs["effect"];
  /** By default, Reporter for a read and Developer for a write. */
  role?: number;
  /** By default, the project or group that the path lies in. */
  target?: Target;
  keepEnd?: boolean;
}

export type ReadOptions = Pick<Request, "query" | "role"> & { pageSize?: number };

export interface Operation {
  query: string;
  variables?: Query;
  target: Target | undefined;
  effect?: Needs["effect"];
  role?: number;
}

const REST = "/api/v4";
const PAGE_SIZE = 100;
const MAX_PAGES = 100;
const MAX_REDIRECTS = 3;

const location = z.object({ line: z.number(), column: z.number() });

const graphqlReply = z.object({
  data: z.unknown().optional(),
  errors: z.array(z.object({ message: z.string(), locations: z.array(location).nullish() })).nullish(),
});

export function createGitLab(options: GitLabOptions): GitLab {
  return new GitLab(options);
}

/** GitLab's REST and GraphQL APIs. Quick actions are neutralised in everything that it writes. */
export class GitLab {
  readonly url: string;
  readonly guarded: boolean;
  readonly #options: GitLabOptions;

  constructor(options: GitLabOptions) {
    if (typeof options.token === "string" && !isToken(options.token)) {
      throw new DuetError("invalid_token", "The GitLab token is empty, or holds a space or a line break.");
    }
    this.#options = options;
    this.url = options.url;
    this.guarded = options.guard !== undefined;
  }

  /**
   * The same client without its guard, for looking up a call's target and the rules there. What it reads must not be
   * shown to the person.
   */
  get unguarded(): GitLab {
    return new GitLab({ ...this.#options, guard: undefined, gate: undefined, onRead: undefined });
  }

  /** The same client, with its requests carried by `transport`. */
  through(transport: Transport): GitLab {
    return new GitLab({ ...this.#options, transport });
  }

  /** The changed files that the project's exclusion rules have kept out of this client's replies. */
  get excludedFiles(): string[] {
    return [...(this.#options.gate?.omitted ?? [])];
  }

  /** Rejects unless the person holds the role at the target, even if the target is public. */
  async require(target: Target | undefined, role: number): Promise<void> {
    await this.#options.guard?.(target, { role, effect: "write" });
  }

  holds(target: Target, role: number): Promise<boolean> {
    return this.#allows(target, { role, effect: "write" });
  }

  /** Resolves to the unparsed reply, for text such as a job's log. */
  request(request: Request): Promise<Reply> {
    return this.#send(REST, request);
  }

  /** The reply's JSON, without what the person may not see. */
  async json<T>(schema: z.ZodType<T>, request: Request): Promise<T> {
    return this.read(schema, await this.request(request), request);
  }

  get<T>(schema: z.ZodType<T>, path: string, options?: ReadOptions): Promise<T> {
    return this.json(schema, { ...options, path });
  }

  /** Every item of a list, fetched a page at a time as the caller goes on. */
  async *each<T>(item: z.ZodType<T>, path: string, options: ReadOptions = {}): AsyncGenerator<T> {
    const { pageSize = PAGE_SIZE } = options;
    let page: string | null = "1";
    for (let count = 0; page; count++) {
      if (count === MAX_PAGES) {
        throw new DuetError(
          "gitlab_reply_too_large",
          `${path} lists over ${MAX_PAGES * pageSize} items. Ask for less.`,
        );
      }
      const request: Request = { ...options, path, query: { ...options.query, per_page: pageSize, page } };
      const reply = await this.request(request);
      yield* await this.read(z.array(item), reply, request);
      page = reply.headers.get("x-next-page");
    }
  }

  async all<T>(item: z.ZodType<T>, path: string, options?: ReadOptions): Promise<T[]> {
    const items: T[] = [];
    for await (const found of this.each(item, path, options)) items.push(found);
    return items;
  }

  async find<T>(
    item: z.ZodType<T>,
    path: string,
    test: (item: T) => boolean,
    options?: ReadOptions,
  ): Promise<T | undefined> {
    for await (const found of this.each(item, path, options)) if (test(found)) return found;
    return undefined;
  }

  /** Fields marked `@optional` are left out, in whole or in part, where this GitLab does not have them. */
  async graphql<T>(schema: z.ZodType<T>, operation: Operation): Promise<T> {
    const { query, variables, effect = "read", ...needs } = operation;
    const body = { query: withoutMarks(query), variables };
    const request: Request = { ...needs, method: "POST", path: "/graphql", body, effect };
    const { data, errors } = await this.read(graphqlReply, await this.#send("/api", request), request);
    if (!errors?.length) return conform(schema, data, request);
    // A reply has no `data` at all only if GitLab ran nothing of the document.
    const faults = errors.map(({ locations }) => locations?.[0]);
    const reduced = data === undefined && (await withoutRefused(query, faults));
    if (reduced) return this.graphql(schema, { ...operation, query: reduced });
    const said = errors.map(({ message }) => message).join("; ");
    // A mutation that timed out or met a server error may still have been carried out.
    const unsure = effect === "write" && /timeout|timed out|internal server error/i.test(said);
    throw new DuetError(unsure ? "outcome_unknown" : "gitlab_refused", `GitLab's GraphQL API answered: ${said}`);
  }

  /** Parses a reply, and leaves out what the person may not see. */
  async read<T>(schema: z.ZodType<T>, reply: Reply, request: Request): Promise<T> {
    let body: unknown;
    try {
      body = reply.text === "" ? null : JSON.parse(reply.text);
    } catch {
      throw unexpected(request, `it is not JSON (status ${reply.status})`);
    }
    if (this.#options.gate) body = await this.#options.gate.filter(request, body);
    if (this.guarded && body !== null) {
      const { target = targetOf(request.path) } = request;
      body = await screen(body, { instance: this.url, target, sight: (place) => this.#sight(place) });
      if (body === null) throw new DuetError("forbidden", `${request.path} leads outside the user's projects (403).`);
    }
    const { onRead } = this.#options;
    if (onRead) for (const home of homesIn(body, this.url)) await onRead(home, ROLES.reporter);
    return conform(schema, body, request);
  }

  async #send(root: string, request: Request, redirects = 0): Promise<Reply> {
    const { guard, signal, limits, transport = send } = this.#options;
    const { method = "GET", path, query = {}, body, keepEnd, target = targetOf(path) } = request;
    const effect = effectOf(request);
    const url = new URL(`${this.url}${root}${path}`);
    if (!url.pathname.endsWith(`${root}${path}`))
      throw new DuetError("invalid_arguments", `${path} is not a plain path.`);
    url.search = queryString(query);

    await guard?.(target, { effect, role: request.role ?? (effect === "read" ? ROLES.reporter : ROLES.developer) });
    await this.#options.gate?.admit(request);
    // An outsider reads a public project without the token, so that GitLab itself withholds what is for members.
    // Where GitLab insists on a token, `screen` withholds it.
    const outsider = effect === "read" && target !== undefined && !(await this.holds(target, ROLES.reporter));
    const bounds = { ...LIMITS, ...limits };
    const visit = (page: string): Promise<Reply> =>
      send(
        { method: "GET", url: new URL(this.url + page), token: undefined, json: undefined, effect: "read", signal },
        bounds,
      );
    const token = outsider && !(await isPublicButNeedsToken(path, visit)) ? undefined : this.#options.token;
    const json = body && JSON.stringify(body, effect === "write" ? withoutQuickActions : undefined);
    const reply = await usingToken(
      token,
      (text) => transport({ method, url, token: text, json, effect, keepEnd, signal }, bounds),
      ({ error }) => isUnauthorized(error),
    ).catch((error: unknown) => {
      if (!outsider || !isUnauthorized(error)) throw error;
      throw new DuetError("forbidden", `Reading ${path} needs the Reporter role in ${target.ref} (403).`);
    });
    if (reply.status < 300) {
      await this.#options.onRead?.(target, (effect === "read" && request.role) || ROLES.reporter);
      return reply;
    }

    // GitLab redirects reads of a project that was moved. The new place is checked like any other.
    const next = new URL(reply.headers.get("location") ?? "", url);
    const api = new URL(`${this.url}${REST}/`).href;
    if (method === "GET" && next.href.startsWith(api) && redirects < MAX_REDIRECTS) {
      const moved = `${next.origin}${next.pathname}`.slice(api.length - 1);
      return this.#send(REST, { ...request, path: moved, target: undefined }, redirects + 1);
    }
    const to = `${next.origin}${next.pathname}`;
    throw new GitLabError(
      reply.status,
      `GitLab answered ${reply.status} to ${method} ${path}. Duet does not follow it to ${to}.`,
    );
  }

  async #sight(target: Target): Promise<Sight> {
    if (await this.holds(target, ROLES.reporter)) return "member";
    return (await this.#allows(target, { role: ROLES.reporter, effect: "read" })) ? "public" : "none";
  }

  async #allows(target: Target, needs: Needs): Promise<boolean> {
    try {
      await this.#options.guard?.(target, needs);
      return true;
    } catch (error) {
      if (error instanceof DuetError && error.code === "forbidden") return false;
      throw error;
    }
  }
}

/** Whether the text can be sent as a token in an HTTP header. */
export function isToken(text: string): boolean {
  return /^[!-~]+$/.test(text);
}

function isUnauthorized(error: unknown): boolean {
  return error instanceof GitLabError && error.status === 401;
}

function effectOf({ effect, method = "GET" }: Request): Needs["effect"] {
  return effect ?? (method === "GET" ? "read" : "write");
}

function conform<T>(schema: z.ZodType<T>, value: unknown, request: Request): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw unexpected(request, `${issue?.path.join(".") || "the body"}: ${issue?.message}`);
}

/**
 * The error for a reply that cannot be read. Either GitLab or a proxy may have sent it, so a write's outcome is
 * unknown.
 */
function unexpected(request: Request, why: string): DuetError {
  const code = effectOf(request) === "write" ? "outcome_unknown" : "gitlab_unexpected_reply";
  return new DuetError(code, `Duet cannot read GitLab's reply to ${request.path}: ${why}.`);
}
