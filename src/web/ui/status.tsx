import type { VNode } from "preact";
import { isChatTurn } from "../../api/reading.js";
import type { SessionView, Status } from "../../client.js";
import { Icon, type IconName } from "./icon.js";

export type Tone = "running" | "waiting" | "finished" | "failed" | "stopped";

export const TONE_ICONS: Record<Tone, IconName> = {
  running: "spinner",
  waiting: "clock",
  finished: "check",
  failed: "cross",
  stopped: "stop",
};

const STATUS_LABELS: Record<Status, [Tone, string]> = {
  created: ["running", "Starting"],
  running: ["running", "Running"],
  input_required: ["waiting", "Needs a reply"],
  tool_call_approval_required: ["waiting", "Needs approval"],
  finished: ["finished", "Finished"],
  failed: ["failed", "Failed"],
  stopped: ["stopped", "Stopped"],
};

/**
 * The tone and label to show for a session. It is shown as waiting if one of its descendants has a request, since that
 * can be answered on its page.
 */
export function statusLabelOf(session: SessionView): [Tone, string] {
  const { requests, status } = session;
  if (requests.some(({ kind }) => kind !== "input")) return STATUS_LABELS.tool_call_approval_required;
  if (requests.length === 0) return session.rejection ? ["stopped", "Rejected"] : STATUS_LABELS[status];
  return isIdleChat(session) ? ["waiting", "Your turn"] : STATUS_LABELS.input_required;
}

function isIdleChat(session: SessionView): boolean {
  return session.requests.length > 0 && session.requests.every((request) => isChatTurn(session, request));
}

export function StatusBadge({ session }: { session: SessionView }): VNode {
  const [tone, label] = statusLabelOf(session);
  return (
    <span class={`badge ${tone}`}>
      <Icon name={TONE_ICONS[tone]} />
      {label}
    </span>
  );
}
