import { createHash } from "node:crypto";
import { grants } from "../core/privileges.js";
import type { Session } from "../core/session.js";
import type { Agent } from "../flow/types.js";
import { grantFor } from "../sessions/privileges.js";
import { needsSecondPerson } from "../sessions/rights.js";
import type { Tool } from "../tools/tool.js";
import type { Turn } from "./turn.js";

export type ApprovalRule = Pick<Agent, "requireToolApproval" | "preApprovedTools">;

/**
 * Whether a call must be approved first. The operator's rules, the session's pre-approvals and the flow's
 * `require_tool_approval` can each demand an approval, and none of them can waive another's demand. Only the person
 * can, either for the whole session or for one call's exact arguments, and not where somebody else has to approve.
 */
export function needsApproval(
  { session, config, journal: { shared } }: Pick<Turn, "session" | "config" | "journal">,
  tool: Tool,
  args: Record<string, unknown>,
  component?: ApprovalRule,
): boolean {
  const rule = config.tool_rules.get(tool.name);
  const mayWaive = !needsSecondPerson(config, session);
  const isRemembered = shared.remembered.size > 0 && shared.remembered.has(fingerprint(tool.name, args));
  if (mayWaive && (session.approveAll || isRemembered)) return false;
  if (rule === "ask") return true;
  if (!tool.privilege) return false;
  if (component?.requireToolApproval && tool.effect === "write" && !component.preApprovedTools.includes(tool.name))
    return true;
  if (rule === "allow" || tool.preApproved) return false;
  if (mayWaive && session.client?.preApprovedTools.includes(tool.name)) return false;
  if (!grants(session.preApproved, tool.privilege)) return true;
  return !mayWaive && !grants(preApprovedByDefault(session), tool.privilege);
}

/** What would be pre-approved if the person who started the session had not given a list of their own. */
function preApprovedByDefault({ subject, runtime, privileges, client, directory }: Session): Session["preApproved"] {
  return grantFor({ subject, runtime, privileges, ownFiles: Boolean(client || directory) }).preApproved;
}

/** A hash of a call. It is the same for equal arguments, whatever the order of their keys. */
export function fingerprint(tool: string, args: Record<string, unknown>): string {
  const sorted = (_: string, value: unknown): unknown =>
    value && typeof value === "object" && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value;
  return createHash("sha256")
    .update(JSON.stringify([tool, args], sorted))
    .digest("hex");
}
