import { z } from "zod";
import { integer, name } from "../params.js";
import { route } from "../route.js";
import { BASE, page } from "./common.js";

export const AUDIT_ROUTES = [
  route({
    name: "listAuditEvents",
    method: "GET",
    path: `${BASE}/audit`,
    summary: "List audit events, newest first (admins)",
    params: z.strictObject({
      action: name.optional(),
      user: name.optional(),
      sessionId: integer().optional(),
      ...page,
    }),
    returns: { description: "AuditEvents." },
    handle: (filter, { catalog }) => catalog.audit(filter),
  }),
];
