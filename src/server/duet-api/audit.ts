import { z } from "zod";
import type { AuditEvent } from "../../client.js";
import { integer, name } from "../params.js";
import { anyObject, type Fields, time } from "../responses/fields.js";
import { route } from "../route.js";
import { BASE, page } from "./common.js";

const auditEvent = z
  .object({
    id: z.int(),
    at: time,
    action: z.string().describe("Such as `item_saved` or `request_answered`."),
    user: z.string(),
    sessionId: z.int().optional(),
    details: anyObject,
  } satisfies Fields<AuditEvent>)
  .meta({ id: "AuditEvent" });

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
    returns: { description: "One page. For the next, pass the last id as `before`.", schema: z.array(auditEvent) },
    handle: (filter, { catalog }) => catalog.audit(filter),
  }),
];
