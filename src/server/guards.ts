import { isIP } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { MiddlewareHandler } from "hono";
import type { Account, Door, Duet } from "../client.js";
import { baseUrl, type Config } from "../config/index.js";
import { codeOf, DuetError } from "../errors.js";
import { browserAccount, credentialOf, secretsOf, signInEnded } from "./browser-keys.js";
import type { HttpContext, HttpEnv } from "./context.js";

/** How often a stream checks that its caller's token or key still works. */
const RECHECK_MS = 2000;

/**
 * Checks `Host` and `Origin`, to keep out the pages of other sites. Such a site can point its own domain name at this
 * server, so only known names are accepted. It cannot do that with an IP address, so every address is accepted.
 */
export function checkAddress({ env }: Config, boundHost: string): MiddlewareHandler<HttpEnv> {
  const publicUrl = env.DUET_PUBLIC_URL ? new URL(baseUrl(env, "DUET_PUBLIC_URL")) : undefined;
  const names = new Set(["localhost", boundHost.toLowerCase(), publicUrl?.hostname]);
  return (context, next) => {
    const { host = "", origin } = context.req.header();
    const asked = URL.parse(`http://${host}`);
    if (!asked || !(names.has(asked.hostname) || isIP(asked.hostname.replace(/^\[|\]$/g, "")))) {
      throw new DuetError("host_not_allowed", `"${host}" is not this server's name. DUET_PUBLIC_URL sets it.`);
    }
    if (origin !== undefined && origin !== publicUrl?.origin && URL.parse(origin)?.host !== asked.host) {
      throw new DuetError("origin_not_allowed", `Pages from ${origin} may not call this server.`);
    }
    context.set("serverUrl", (publicUrl ?? asked).href.replace(/\/$/, ""));
    return next();
  };
}

export function signIn(duet: Duet): MiddlewareHandler<HttpEnv> {
  return async (context, next) => {
    const token = credentialOf(context);
    if (!token) throw new DuetError("unauthorized", "Send a token, as `Authorization: Bearer` or as `PRIVATE-TOKEN`.");
    const secrets = secretsOf(context);
    const authenticate = async (): Promise<Account> => {
      if (secrets) return browserAccount(duet, context, secrets);
      const found = await duet.signIn(token, doorAt(context.req.path));
      if (!found) throw new DuetError("unauthorized", "The token is not valid.");
      return found;
    };
    const account = await authenticate();
    context.set("account", account);
    context.set("authenticate", authenticate);
    context.set("token", token);
    context.set("countStart", () => account.countStart());
    context.header("Cache-Control", "no-store");
    context.header("X-Content-Type-Options", "nosniff");
    await next();
  };
}

/**
 * Yields the values until they end or the caller disconnects. It throws once the caller has signed out, their token has
 * stopped working, or they are no longer the admin that they were.
 */
export async function* whileSignedIn<Value>(
  context: HttpContext,
  values: (signal: AbortSignal) => AsyncGenerator<Value>,
): AsyncGenerator<Value> {
  const secrets = secretsOf(context);
  const [lost, over] = [new AbortController(), new AbortController()];
  void lossOfAccess(context, over.signal).then((reason) => reason && lost.abort(reason));
  try {
    for await (const value of values(AbortSignal.any([context.req.raw.signal, lost.signal]))) {
      // Only the store is asked here, so that a slow GitLab does not hold up the values.
      if (secrets && !(await context.var.signIns.tokenOf(secrets))) lost.abort(signInEnded());
      if (lost.signal.aborted) break;
      yield value;
    }
    lost.signal.throwIfAborted();
  } finally {
    over.abort();
  }
}

/** Resolves to why the caller must be cut off, or to nothing once the signal aborts. An outage cuts nobody off. */
async function lossOfAccess({ var: { account, authenticate } }: HttpContext, signal: AbortSignal): Promise<unknown> {
  while (await sleep(RECHECK_MS, true, { signal, ref: false }).catch(() => false)) {
    try {
      const { user } = await authenticate();
      if (account.user.admin && !user.admin) return new DuetError("forbidden", "You are no longer an admin.");
    } catch (error) {
      if (codeOf(error) === "unauthorized") return error;
    }
  }
  return undefined;
}

function doorAt(path: string): Door {
  if (path.startsWith("/api/v4/mcp")) return "mcp";
  return path.endsWith("/ws") ? "websocket" : "rest";
}
