/**
 * A browser never keeps its token. Signing in splits it in two: a random key, which the page stores, and the token
 * encrypted with that key, in a cookie that no script can read. So a script that gets into the page finds no token, and
 * other servers on the same host, to which browsers send cookies whatever the port, get only noise.
 */
import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { z } from "zod";
import { DuetError } from "../errors.js";
import type { HttpContext } from "./context.js";
import { BASE } from "./duet-api.js";
import { type Route, route } from "./route.js";

const KEY_PREFIX = "duet-browser-key.";
const LIFETIME_SECONDS = 7 * 24 * 60 * 60;

const CIPHER = "aes-256-gcm";
const TAG_BYTES = 16;
/** A key encrypts once, so its nonce need not vary. */
const NONCE = Buffer.alloc(12);

/** With no path, the cookie's is the directory of the route that set it, under whatever prefix a proxy adds. */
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

/** The token that a caller means by what it sent. A key opens only Duet's own routes, since GitLab's echo the token. */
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

/** Two servers on one host must not replace each other's. */
function cookieName({ req }: HttpContext): string {
  return `duet${new URL(req.url).port}`;
}
