import { isIP } from "node:net";
import type { MiddlewareHandler } from "hono";
import type { Door, Duet } from "../client.js";
import { baseUrl, type Config } from "../config/index.js";
import { DuetError } from "../errors.js";
import { browserAccount, credentialOf, secretsOf } from "./browser-keys.js";
import type { HttpEnv } from "./context.js";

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
    const account = await (secrets
      ? browserAccount(duet, context, secrets)
      : duet.signIn(token, doorAt(context.req.path)));
    if (!account) throw new DuetError("unauthorized", "The token is not valid.");
    context.set("account", account);
    context.set("token", token);
    context.set("countStart", () => account.countStart());
    context.header("Cache-Control", "no-store");
    context.header("X-Content-Type-Options", "nosniff");
    await next();
  };
}

function doorAt(path: string): Door {
  if (path.startsWith("/api/v4/mcp")) return "mcp";
  return path.endsWith("/ws") ? "websocket" : "rest";
}
