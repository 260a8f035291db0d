import type { User } from "../core/directory.js";
import { Transcript } from "../core/transcript.js";
import { DuetError, messageOf, relayed } from "../errors.js";
import type { Catalog } from "./catalog.js";
import type { Evaluations } from "./evaluations.js";
import type { FollowOptions, Update } from "./follow.js";
import type { Sessions } from "./sessions.js";
import type { UsageReports } from "./usage.js";

export type RemoteSessions = Pick<
  Sessions,
  | "start"
  | "get"
  | "byWorkflowId"
  | "show"
  | "list"
  | "outline"
  | "entries"
  | "transcript"
  | "follow"
  | "input"
  | "approval"
  | "stop"
  | "retry"
  | "fork"
  | "prune"
>;

export type RemoteCatalog = Pick<
  Catalog,
  "list" | "foundational" | "show" | "outdated" | "outline" | "publish" | "enable" | "disable" | "delete" | "audit"
>;

export type RemoteUsage = Pick<UsageReports, "report" | "quotas">;

export type RemoteEvaluations = Pick<Evaluations, "start" | "list" | "progress" | "report" | "stop">;

/** An `Account` on a server. It uses only `fetch`, so it works in a browser too. */
export interface RemoteAccount {
  user: User;
  sessions: RemoteSessions;
  catalog: RemoteCatalog;
  usage: RemoteUsage;
  evaluations: RemoteEvaluations;
  projects(search?: string): Promise<string[]>;
}

/** Signs in to the server at `url`. Its refusals arrive as the same `DuetError`s that a local client throws. */
export async function connectRemote(url: string, token: string): Promise<RemoteAccount> {
  const api = new Api(url, token);
  const { get, post } = api;
  return {
    user: await get("user"),
    sessions: {
      start: (options) => post("sessions", options),
      get: (id) => get(`sessions/${id}`),
      byWorkflowId: (workflowId) => get("sessions/find", { workflowId }),
      show: (id) => get(`sessions/${id}/detail`),
      list: (filter) => get("sessions", filter),
      outline: (id) => get(`sessions/${id}/outline`),
      entries: (id, after) => get(`sessions/${id}/entries`, { after }),
      transcript: async (id) => new Transcript(await get(`sessions/${id}/entries`)),
      follow: (id, options = {}) => api.follow(id, options),
      input: (id, answer) => post(`sessions/${id}/input`, answer),
      approval: (id, answer) => post(`sessions/${id}/approval`, answer),
      stop: (id, reason) => post(`sessions/${id}/stop`, { reason }),
      retry: (id) => post(`sessions/${id}/retry`),
      fork: (id, options) => post(`sessions/${id}/fork`, options),
      prune: (options) => post("sessions/prune", options),
    },
    catalog: {
      list: ({ type, place } = {}) => get("catalog/items", { type, ...(place && { [place.kind]: place.ref }) }),
      foundational: () => get("catalog/foundational"),
      show: (id, version) => get(`catalog/items/${id}`, { version }),
      outdated: () => get("catalog/outdated"),
      outline: (item, version) => get("catalog/outline", { item, version }),
      publish: (submission) => post("catalog/items", submission),
      enable: ({ itemId, ...enabling }) => post(`catalog/items/${itemId}/enable`, enabling),
      disable: (itemId, place) => post(`catalog/items/${itemId}/disable`, { place }),
      delete: (itemId) => api.call("DELETE", `catalog/items/${itemId}`),
      audit: (filter) => get("audit", filter),
    },
    evaluations: {
      start: (options) => post("evaluations", options),
      list: () => get("evaluations"),
      progress: (id) => get(`evaluations/${id}`),
      report: (id) => get(`evaluations/${id}/report`),
      stop: (id) => post(`evaluations/${id}/stop`),
    },
    usage: { report: (query) => get("usage", query), quotas: (query) => get("quotas", query) },
    projects: (search) => get("user/projects", { search }),
  };
}

/** Calls routes under /api/duet/v1. */
export class Api {
  readonly #url: string;
  readonly #token: string;

  constructor(url: string, token: string) {
    this.#url = url.trim().replace(/\/+$/, "");
    this.#token = token.trim();
    if (!/^https?:\/\/[^@?#]+$/i.test(this.#url) || !URL.canParse(this.#url)) {
      throw new DuetError("usage", "The server's address must be a URL like https://duet.example.com.");
    }
    // The token is checked here because `fetch` would refuse it too, with an error message that quotes it.
    if (!/^[!-~]+$/.test(this.#token)) throw new DuetError("unauthorized", "The token is not valid.");
  }

  readonly get = <Result>(path: string, query?: object): Promise<Result> => this.call("GET", path, query);

  readonly post = <Result>(path: string, body?: object): Promise<Result> => this.call("POST", path, body);

  async call<Result>(method: string, path: string, params?: object): Promise<Result> {
    const response = await this.#send(method, path, params);
    if (response.status === 204) return undefined as Result;
    return (await response.json().catch(() => Promise.reject(this.#stranger(response)))) as Result;
  }

  async *follow(id: number, { signal, ...query }: FollowOptions): AsyncGenerator<Update> {
    try {
      const { body } = await this.#send("GET", `sessions/${id}/follow`, query, signal);
      for await (const line of body ? linesOf(body) : []) {
        const update: Update | { error: { code: string; message: string } } = JSON.parse(line);
        if ("error" in update) throw new DuetError(relayed(update.error.code), update.error.message);
        yield update;
      }
    } catch (error) {
      if (!signal?.aborted)
        throw error instanceof DuetError ? error : this.#unreachable("Lost the connection to", error);
    }
  }

  async #send(method: string, path: string, params: object = {}, signal?: AbortSignal): Promise<Response> {
    const url = new URL(`${this.#url}/api/duet/v1/${path}`);
    const hasBody = method === "POST";
    for (const [key, value] of hasBody ? [] : Object.entries(params)) {
      if (value !== undefined) url.searchParams.set(key, String(value));
    }
    const response = await fetch(url, {
      method,
      headers: { authorization: `Bearer ${this.#token}`, "content-type": "application/json" },
      body: hasBody ? JSON.stringify(params) : undefined,
      redirect: "manual",
      signal,
    }).catch((error: unknown) => Promise.reject(this.#unreachable("Cannot reach", error)));
    if (response.ok) return response;
    const refusal = (await response.json().catch(() => null)) as { code?: unknown; message?: unknown } | null;
    const { code, message } = refusal ?? {};
    throw typeof code === "string" && typeof message === "string"
      ? new DuetError(relayed(code), message)
      : this.#stranger(response);
  }

  #unreachable(what: string, error: unknown): DuetError {
    const cause = error instanceof Error && error.cause instanceof Error && error.cause.message ? error.cause : error;
    return new DuetError("server_unavailable", `${what} ${this.#url}: ${messageOf(cause)}.`);
  }

  #stranger({ status }: Response): DuetError {
    return new DuetError("server_unavailable", `${this.#url} answered with status ${status}, but not as Duet does.`);
  }
}

/**
 * Yields the lines of a response. Empty lines are skipped, since the server sends them only to keep the connection
 * alive.
 */
async function* linesOf(body: NonNullable<Response["body"]>): AsyncGenerator<string> {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    let unfinished = "";
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const lines = chunk.value.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      yield* lines.filter(Boolean);
    }
  } finally {
    await reader.cancel().catch(() => {});
  }
}
