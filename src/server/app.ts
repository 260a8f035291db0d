import { Hono } from "hono";
import type { Duet } from "../client.js";
import { DuetError } from "../errors.js";
import { limitBody } from "./body.js";
import { BROWSER_ROUTES } from "./browser-keys.js";
import type { HttpEnv } from "./context.js";
import { DUET_ROUTES } from "./duet-api/index.js";
import { SETUP_ROUTES } from "./duo-api/setup.js";
import { TURN_ROUTES } from "./duo-api/turns.js";
import { WORKFLOW_ROUTES } from "./duo-api/workflows.js";
import { refuse } from "./failures.js";
import { checkAddress, signIn } from "./guards.js";
import { MCP_PATH, mcpOverHttp } from "./mcp/http.js";
import { openApiRoute } from "./openapi.js";
import { missingPage, pages } from "./pages.js";
import { mount, type Route } from "./route.js";
import { signInAndOut } from "./sign-in.js";
import { webhooks } from "./webhooks.js";

const READINESS = "/-/readiness";
const API = [...SETUP_ROUTES, ...WORKFLOW_ROUTES, ...TURN_ROUTES, ...DUET_ROUTES, ...BROWSER_ROUTES];

export const ROUTES: readonly Route[] = [...API, openApiRoute(API)];

/** The app that answers requests while Temporal and the workers are starting. Its pages wait until Duet is ready. */
export function startingApp(): Hono<HttpEnv> {
  return new Hono<HttpEnv>()
    .get(READINESS, (context) => context.json({ status: "unavailable" }, 503))
    .route("/", pages())
    .notFound((context) => refuse(new DuetError("starting", "Duet is starting. Try again in a moment."), context));
}

/**
 * Builds the app with every HTTP route. The order matters: a guard applies only to the routes that are mounted after
 * it.
 */
export function createApp(duet: Duet, host: string): Hono<HttpEnv> {
  const app = new Hono<HttpEnv>().onError(refuse);
  app.get(READINESS, (context) =>
    duet.ping().then(
      () => context.json({ status: "ok" }),
      () => context.json({ status: "unavailable" }, 503),
    ),
  );
  app.use(checkAddress(duet.config, host));
  app.route("/", webhooks(duet));
  app.route("/", signInAndOut(duet));
  app.route("/", pages());

  app.use(missingPage);
  app.use(signIn(duet), limitBody);
  for (const route of ROUTES) mount(app, route);
  app.all(MCP_PATH, mcpOverHttp(duet));
  return app.notFound((context) =>
    refuse(new DuetError("route_not_found", `There is no route ${context.req.method} ${context.req.path}.`), context),
  );
}
