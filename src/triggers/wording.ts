import { ROLES, roleName } from "../core/directory.js";
import type { Failure } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import { classify } from "../error-codes.js";
import type { OpenRequest } from "../store/requests.js";
import { callMarkdown } from "./call-markdown.js";
import { inert } from "./markdown.js";

const MAX_TEXT_LENGTH = 20_000;
const HOW_TO_RETRY = "Reply `retry` to continue it.";
const QUOTA_NEARLY_USED = "\n\nA quota on model use is nearly used up. The session's page says which.";
const WITHHELD = "The session has seen what some readers of this thread may not, so";

/** These stand in for messages that can name a catalog item, which may be private to its own project. */
const REASONS: Readonly<Record<string, string>> = {
  forbidden: "Both you and the flow's service account need the Developer role in this project.",
  flow_not_enabled: "The flow is not enabled in this project.",
  unknown_item: "The flow is not in the catalog, or you may not read it.",
  location: "The flow may not be used in this project.",
  access_revoked: "It is no longer allowed to run here.",
  quota_exceeded: "A quota on model use is used up. The Usage page in Duet says which, and when it resets.",
  wait_expired: "Nobody answered in time.",
  stale_request: "That request is no longer open.",
  not_waiting: "That request is no longer open.",
};

/** Why something was refused or failed, as far as everyone in a thread may know. */
export function reasonOf({ code, message }: Failure): string {
  const reason = classify(code).shareable ? inert(cut(message)) : REASONS[code];
  return reason ? `${reason} (\`${code}\`)` : `The cause is \`${code}\`.`;
}

export function queuedStatus(user: string): string {
  return `Queued for \`${user}\`. It starts when the earlier requests here have ended. Reply \`stop\` to withdraw it.`;
}

export function droppedStatus(user: string, why: string): string {
  return `No session was started for \`${user}\`. ${why}`;
}

export function refusedStatus(user: string, refusal: Failure): string {
  return droppedStatus(user, reasonOf(refusal));
}

/** What Duet says about one session. Only those who may read the session can follow its link. */
export class SessionWording {
  readonly #name: string;

  constructor(
    private readonly session: Session,
    url: string | undefined,
    private readonly isRejected: boolean,
  ) {
    this.#name = url ? `[Session ${session.id}](${url})` : `Session ${session.id}`;
  }

  /** The text of the status comment. `opened` has the iids of the merge requests that the session has opened. */
  status(opened: readonly number[], nearsQuota: boolean): string {
    const { status, user, error } = this.session;
    const subject = `${this.#name} for \`${user}\``;
    const links = opened.length > 0 ? ` It opened ${opened.map((iid) => `!${iid}`).join(", ")}.` : "";
    const warning = nearsQuota ? QUOTA_NEARLY_USED : "";
    if (status === "finished") return `${subject} has finished.${links}${warning}`;
    if (status === "failed") return `${subject} ${this.isRejected ? "was rejected" : "has failed"}.${links}`;
    const why = error?.code === "stopped" ? inert(cut(error.message)) : error && reasonOf(error);
    if (status === "stopped") return `${subject} was stopped. ${why ?? ""}${links} ${HOW_TO_RETRY}`;
    return `${subject} is working.${links} Reply \`stop\` to stop it.${warning}`;
  }

  /** `approvers` is the lowest role that may approve, and is given only if the session's own user may not. */
  asks(batch: readonly OpenRequest[], isQuotable: boolean, approvers?: number): string {
    const [{ kind, requestId }] = batch as [OpenRequest];
    const shown = batch.map(({ tool, preview, text }) => (tool ? callMarkdown(tool, preview, cut) : inert(cut(text))));
    const how = kind === "input" ? "your answer" : "`approve`, `reject` and an optional reason, or what to do instead";
    const approval =
      approvers === undefined ? "your approval" : `approval from ${approverOf(approvers)}, other than you`;
    return [
      `@${this.session.user} ${this.#name} needs ${kind === "input" ? "your answer" : approval}.`,
      ...(isQuotable ? shown : [`${WITHHELD} the request is only on its page.`]),
      `Reply in this thread with ${how}. This is request \`${requestId}\`.`,
    ].join("\n\n");
  }

  /** The comment that tells people of the ending. Whoever stopped a session knows, so a stop gets none. */
  ending(isQuotable: boolean): string | undefined {
    const { status, answer, error } = this.session;
    if (status === "stopped") return undefined;
    if (this.isRejected) return `${this.#name} was rejected, and its flow ends there.`;
    if (error?.code === "aborted") return `${this.#name} has failed. ${reasonOf(error)}`;
    if (error) return `${this.#name} has failed. ${reasonOf(error)} ${HOW_TO_RETRY}`;
    if (!answer) return `${this.#name} has finished.`;
    const shown = isQuotable ? inert(cut(answer)) : `${WITHHELD} its answer is only on its page.`;
    return `${this.#name} has finished.\n\n${shown}`;
  }
}

function approverOf(role: number): string {
  return role > ROLES.owner ? "an admin on its page" : `someone with the ${roleName(role)} role or higher`;
}

function cut(text: string): string {
  if (text.length <= MAX_TEXT_LENGTH) return text;
  return `${text.slice(0, MAX_TEXT_LENGTH).toWellFormed()}\n[Cut here. The session's page has the rest.]`;
}
