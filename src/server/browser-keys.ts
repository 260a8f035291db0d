/**
 * A browser never stores its token. At sign-in it gets two random secrets: a key, which the page stores and sends in
 * place of a token, and a cookie that no script can read. A script that gets into the page therefore finds nothing that
 * works elsewhere. Browsers send a cookie to every port of a host, but other servers there do not get the key.
 */
import type { MiddlewareHandler } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { z } from "zod";
import { type BrowserSecrets, SIGN_IN_MS } from "../api/sign-ins.js";
import type { Account, Duet } from "../client.js";
import { codeOf, DuetError } from "../errors.js";
import type { HttpContext, HttpEnv } from "./context.js";
import { BASE } from "./duet-api/common.js";
import { type Route, route } from "./route.js";

const KEY_PREFIX = "duet-browser-key.";

/** A cookie with no path gets the directory of the route that set it, which includes any prefix that a proxy adds. */
const COOKIE = { path: undefined, httpOnly: true, sameSite: "Strict" } as const;

export const SIGN_OUT_PATH = `${BASE}/sign-out`;

export const BROWSER_ROUTES: readonly Route[] = [
  route({
    name: "signInBrowser",
    method: "POST",
    path: `${BASE}/sign-in`,
    summary: "Exchange the caller's token for a key and a cookie, which work only together",
    params: z.strictObject({}),
    returns: { description: "The key, to send in place of the token.", schema: z.object({ key: z.string() }) },
    async handle(_params, { user }, context) {
      // Otherwise whoever had copied a sign-in could make another, which would outlive the sign-out.
      if (secretsOf(context)) throw new DuetError("forbidden", "Signing in takes a token, not a browser's key.");
      return handOver(context, await context.var.signIns.withToken(user.username, context.var.token));
    },
  }),
  route({
    name: "signOutBrowser",
    method: "POST",
    path: SIGN_OUT_PATH,
    summary: "End the sign-in of the key that is sent, on every server",
    params: z.strictObject({}),
    returns: { description: "It has ended.", status: 204 },
    // Only a caller with a token gets here, since `signOut` answers those with a key.
    handle: (_params, _account, context) => void deleteCookie(context, cookieName(context), COOKIE),
  }),
];

/** Ends a browser's sign-in. It runs before the caller is checked, so that it works while GitLab does not. */
export const signOut: MiddlewareHandler<HttpEnv> = async (context, next) => {
  const secrets = secretsOf(context);
  if (!secrets) return next();
  await context.var.signIns.end(secrets);
  deleteCookie(context, cookieName(context), COOKIE);
  return context.body(null, 204);
};

/** Sets the cookie of a new sign-in, and returns the key for the page. */
export function handOver(context: HttpContext, { key, cookie }: BrowserSecrets, path?: string): { key: string } {
  const secure = context.req.header("origin")?.startsWith("https:");
  setCookie(context, cookieName(context), cookie, { ...COOKIE, path, secure, maxAge: SIGN_IN_MS / 1000 });
  return { key: KEY_PREFIX + key };
}

/** The token or key in the request's headers. */
export function credentialOf({ req }: HttpContext): string | undefined {
  return /^bearer +(\S+)$/i.exec(req.header("authorization") ?? "")?.[1] ?? req.header("private-token");
}

/** The secrets that the request has, if it comes from a signed-in browser. */
export function secretsOf(context: HttpContext): BrowserSecrets | undefined {
  const sent = credentialOf(context);
  if (!sent?.startsWith(KEY_PREFIX)) return undefined;
  return { key: sent.slice(KEY_PREFIX.length), cookie: getCookie(context, cookieName(context)) ?? "" };
}

/** A key works only on Duet's own routes, because a WebSocket or an MCP stream would stay open after the sign-out. */
export async function browserAccount(duet: Duet, context: HttpContext, secrets: BrowserSecrets): Promise<Account> {
  const token = context.req.path.startsWith(`${BASE}/`) && (await duet.signIns.tokenOf(secrets));
  if (!token) throw signInEnded();
  const account = await duet.signIn(token, "rest").catch((error: unknown) => {
    if (codeOf(error) !== "sign_in_ended") throw error;
  });
  if (!account) throw signInEnded();
  return account;
}

export function signInEnded(): DuetError {
  return new DuetError("unauthorized", "This sign-in has ended. Sign in again.");
}

/** The name has the public port in it, so that two installations on one host do not overwrite each other's cookie. */
function cookieName(context: HttpContext): string {
  return `duet${new URL(context.var.serverUrl).port}`;
}
