import type { Route } from "../route.js";
import { AUDIT_ROUTES } from "./audit.js";
import { CATALOG_ROUTES } from "./catalog.js";
import { EVALUATION_ROUTES } from "./evaluations.js";
import { SESSION_ROUTES } from "./sessions.js";
import { USAGE_ROUTES } from "./usage.js";
import { USER_ROUTES } from "./user.js";

/** One route for each method of the client's `Account`. `connectRemote` calls them. */
export const DUET_ROUTES: readonly Route[] = [
  ...USER_ROUTES,
  ...SESSION_ROUTES,
  ...CATALOG_ROUTES,
  ...EVALUATION_ROUTES,
  ...AUDIT_ROUTES,
  ...USAGE_ROUTES,
];
