import { setTimeout as sleep } from "node:timers/promises";
import { proxiedFetch } from "../config/proxy.js";
import type { ErrorCode } from "../error-codes.js";
import { DuetError, messageOf } from "../errors.js";

export interface Limits {
  /** The time limit for one attempt, which includes reading the body. */
  timeoutMs: number;
  maxBytes: number;
  attempts: number;
  /** The wait before the second attempt. It doubles from there. */
  backoffMs: number;
  /** A longer `Retry-After` fails the request instead of holding the worker. */
  maxWaitMs: number;
}

export const LIMITS: Limits = {
  timeoutMs: 60_000,
  maxBytes: 32 * 1024 * 1024,
  attempts: 3,
  backoffMs: 400,
  maxWaitMs: 60_000,
};

export interface Exchange {
  method: string;
  url: URL;
  token: string | undefined;
  json: string | undefined;
  effect: "read" | "write";
  /** If the body is over the size limit, keeps its end instead of failing. */
  keepEnd?: boolean;
  signal?: AbortSignal;
}

export interface Reply {
  status: number;
  headers: Headers;
  text: string;
}

/** What carries a request to GitLab. It is `send`, except in a dry run. */
export type Transport = (exchange: Exchange, limits: Limits) => Promise<Reply>;

const CODES: Record<number, ErrorCode> = {
  401: "gitlab_unauthorized",
  403: "gitlab_forbidden",
  404: "gitlab_not_found",
  429: "gitlab_rate_limited",
};

export class GitLabError extends DuetError {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(CODES[status] ?? (status >= 500 ? "gitlab_unavailable" : "gitlab_refused"), message);
  }
}

/** For `catch`: turns these statuses into `undefined`, and lets every other failure through. */
export function ignoring(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof GitLabError && statuses.includes(error.status)) return undefined;
    throw error;
  };
}

/** The codes of failures to connect. After one of these, GitLab cannot have received the request. */
const NEVER_SENT = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$|CERT/;

const QUOTED_LENGTH = 300;

type Attempt = { reply: Reply } | { error: DuetError; mayHaveActed: boolean; retryAfterMs?: number };

/** Resolves to a success or a redirect. A write is sent again only when GitLab is known not to have acted on it. */
export async function send(exchange: Exchange, limits: Limits): Promise<Reply> {
  for (let count = 1; ; count++) {
    const outcome = await attempt(exchange, limits);
    if ("reply" in outcome) return outcome.reply;
    if (exchange.effect === "write" && outcome.mayHaveActed) {
      throw new DuetError("outcome_unknown", outcome.error.message);
    }
    const wait = outcome.retryAfterMs ?? limits.backoffMs * 2 ** (count - 1);
    const final = outcome.error.code === "gitlab_reply_too_large";
    if (final || count >= limits.attempts || wait > limits.maxWaitMs) throw outcome.error;
    await sleep(wait, undefined, { signal: exchange.signal });
  }
}

async function attempt(exchange: Exchange, limits: Limits): Promise<Attempt> {
  const { method, url, token, json, signal } = exchange;
  const request = `${method} ${url.pathname}`;
  const timeout = AbortSignal.timeout(limits.timeoutMs);
  let reply: Reply;
  try {
    const response = await proxiedFetch(url, {
      method,
      headers: {
        "user-agent": "duet",
        ...(token && { authorization: `Bearer ${token}` }),
        ...(json && { "content-type": "application/json" }),
      },
      body: json,
      redirect: "manual",
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    const text = await readBody(response, limits.maxBytes, exchange.keepEnd);
    if (text === undefined) {
      const message = `GitLab's reply to ${request} is over ${limits.maxBytes} bytes. Ask for less.`;
      return { error: new DuetError("gitlab_reply_too_large", message), mayHaveActed: true };
    }
    reply = { status: response.status, headers: response.headers, text };
  } catch (error) {
    signal?.throwIfAborted();
    if (timeout.aborted) {
      const message = `GitLab did not answer ${request} within ${limits.timeoutMs / 1000} s.`;
      return { error: new DuetError("gitlab_timeout", message), mayHaveActed: true };
    }
    const cause = (error as { cause?: { code?: string } }).cause;
    const message = `${request} to GitLab at ${url.host} failed: ${cause?.code ?? messageOf(cause ?? error)}.`;
    return { error: new DuetError("gitlab_unreachable", message), mayHaveActed: !NEVER_SENT.test(cause?.code ?? "") };
  }

  const { status, headers, text } = reply;
  if (status < 400) return { reply };
  const retryAfterMs = retryAfter(headers);
  const said = (token ? text.replaceAll(token, "[REDACTED]") : text).slice(0, QUOTED_LENGTH).trim();
  const advice = retryAfterMs ? ` It asks for a wait of ${Math.ceil(retryAfterMs / 1000)} s.` : "";
  const error = new GitLabError(status, `GitLab answered ${status} to ${request}${said && `: ${said}`}.${advice}`);
  if (status === 429 || status >= 500) return { error, mayHaveActed: status !== 429, retryAfterMs };
  throw error;
}

async function readBody(response: Response, maxBytes: number, keepEnd = false): Promise<string | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > maxBytes && !keepEnd) return undefined;
    while (size - (chunks[0]?.length ?? 0) >= maxBytes) size -= chunks.shift()?.length ?? 0;
  }
  return Buffer.concat(chunks).subarray(-maxBytes).toString();
}

/** The header holds either seconds or a date. */
function retryAfter(headers: Headers): number | undefined {
  const value = headers.get("retry-after") ?? "";
  const wait = /^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}
