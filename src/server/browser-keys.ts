/**
 * A browser never stores its token. At sign-in the server makes a random key, which the page stores, and puts the
 * token, encrypted with that key, in a cookie that no script can read. A script that gets into the page therefore finds
 * no token. Browsers send a cookie to every port of a host, but other servers there cannot decrypt it.
 */
import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { z } from "zod";
import { DuetError } from "../errors.js";
import type { HttpContext } from "./context.js";
import { BASE } from "./duet-api/common.js";
import { type Route, route } from "./route.js";

const KEY_PREFIX = "duet-browser-key.";
const LIFETIME_SECONDS = 7 * 24 * 60 * 60;

const CIPHER = "aes-256-gcm";
const TAG_BYTES = 16;
/** Each key encrypts only one token, once, so a fixed nonce is safe. */
const NONCE = Buffer.alloc(12);

/** A cookie with no path gets the directory of the route that set it, which includes any prefix that a proxy adds. */
const COOKIE = { path: undefined, httpOnly: true, sameSite: "Strict" } as const;

export const BROWSER_ROUTES: readonly Route[] = [
  route({
    name: "signInBrowser",
    method: "POST",
    path: `${BASE}/sign-in`,
    summary: "Exchange the caller's token for a key and a cookie, which work only together",
    params: z.strictObject({}),
    returns: { description: "The key, to send in place of the token.", schema: z.object({ key: z.string() }) },
    handle(_params, _account, context) {
      const key = randomBytes(32);
      const secure = context.req.header("origin")?.startsWith("https:");
      setCookie(context, cookieName(context), seal(context.var.token, key), {
        ...COOKIE,
        secure,
        maxAge: LIFETIME_SECONDS,
      });
      return { key: KEY_PREFIX + key.toString("base64url") };
    },
  }),
  route({
    name: "signOutBrowser",
    method: "POST",
    path: `${BASE}/sign-out`,
    summary: "Remove the cookie that signing in set",
    params: z.strictObject({}),
    returns: { description: "It is removed.", status: 204 },
    handle: (_params, _account, context) => void deleteCookie(context, cookieName(context), COOKIE),
  }),
];

/**
 * Returns what the caller sent or, if that is a browser key, the token from its cookie. A key works only on Duet's own
 * routes, because one of GitLab's routes returns the token.
 */
export function tokenFrom(context: HttpContext, sent: string): string {
  if (!sent.startsWith(KEY_PREFIX)) return sent;
  const key = Buffer.from(sent.slice(KEY_PREFIX.length), "base64url");
  const token = unseal(getCookie(context, cookieName(context)) ?? "", key);
  if (token && context.req.path.startsWith(`${BASE}/`)) return token;
  throw new DuetError("unauthorized", "This sign-in has ended. Sign in again.");
}

function seal(token: string, key: Buffer): string {
  const cipher = createCipheriv(CIPHER, key, NONCE);
  return Buffer.concat([cipher.update(token), cipher.final(), cipher.getAuthTag()]).toString("base64url");
}

function unseal(sealed: string, key: Buffer): string | undefined {
  const bytes = Buffer.from(sealed, "base64url");
  try {
    const decipher = createDecipheriv(CIPHER, key, NONCE, { authTagLength: TAG_BYTES });
    decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(bytes.subarray(0, -TAG_BYTES)), decipher.final()]).toString();
  } catch {
    return undefined;
  }
}

/**
 * The cookie's name depends on the server's port, so that two servers on one host do not overwrite each other's cookie.
 */
function cookieName({ req }: HttpContext): string {
  return `duet${new URL(req.url).port}`;
}
