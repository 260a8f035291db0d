import { readFile } from "node:fs/promises";
import { Hono, type MiddlewareHandler } from "hono";
import { compress } from "hono/compress";
import { etag } from "hono/etag";
import type { HttpEnv } from "./context.js";

/** The directory into which the build bundles src/web. */
const BUNDLE = new URL("../../dist/web/", import.meta.url);

const ASSETS = { "app.js": "text/javascript", "app.css": "text/css", "icon.svg": "image/svg+xml" };

/**
 * All these paths get the same HTML, and the router in the browser picks the page. The last is a wildcard because a
 * foundational item's id contains a slash.
 */
const PAGES = [
  "/",
  "/sign-in",
  "/sessions",
  "/sessions/:id",
  "/evaluations",
  "/evaluations/:id",
  "/usage",
  "/catalog",
  "/catalog/*",
];

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // With Trusted Types required, the browser refuses to turn any string into markup or code, even if the page's own
  // script asks it to.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const HEADERS = {
  "Content-Security-Policy": POLICY.join("; "),
  "Referrer-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
  "Cache-Control": "no-cache",
};

/** The web pages. They hold no data and so need no token: all that they show comes from the API. */
export function pages(): Hono<HttpEnv> {
  const app = new Hono<HttpEnv>();
  const paths = PAGES.flatMap((path) => (/[/*]$/.test(path) ? path : [path, `${path}/`]));
  app.on("GET", paths, (context) => context.html(shell(context.req.path), 200, HEADERS));
  for (const [name, type] of Object.entries(ASSETS)) {
    app.get(`/assets/${name}`, compress(), etag(), async (context) =>
      context.body(await readFile(new URL(name, BUNDLE), "utf8"), 200, {
        ...HEADERS,
        "Content-Type": `${type}; charset=utf-8`,
      }),
    );
  }
  return app;
}

/**
 * Answers a GET for an address that nothing has. People reach these by a mistyped or outdated link, so they get a page
 * that says so. Addresses under /api/ and /-/ are for programs, and keep their JSON.
 */
export const missingPage: MiddlewareHandler<HttpEnv> = async (context, next) => {
  const { method, path } = context.req;
  if (method !== "GET" || /^\/(api|-)\//.test(path)) return next();
  return context.html(shell(path), 404, HEADERS);
};

/** The HTML of every page. Its addresses are relative, so that a proxy can serve Duet under a prefix. */
function shell(path: string): string {
  const assets = `${"../".repeat(path.split("/").length - 2)}assets`;
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Duet</title>
<link rel="icon" href="${assets}/icon.svg">
<link rel="stylesheet" href="${assets}/app.css">
<script type="module" src="${assets}/app.js"></script>
<body><noscript>Duet's pages need JavaScript.</noscript></body>
</html>
`;
}
