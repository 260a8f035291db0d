/** Helpers that the terminal and the web pages share. They do no I/O, so they also run in a browser. */
import { ENDED } from "../core/protocol.js";
import type { Call, Retry } from "../core/transcript.js";
import type { Rejection } from "../sessions/rejection.js";
import type { OpenRequest } from "../store/requests.js";
import type { Outline } from "./outline.js";
import type { SessionDetail, SessionView } from "./views.js";

export const DECISIONS = { approve: "Approved", reject: "Rejected", modify: "Asked for a change", response: "Replied" };

export const UNFINISHED = "The reply was cut off here.";

export function inDoubt({ name }: Pick<Call, "name">): string {
  return `${name} was under way when the session ended, so it may have taken effect.`;
}

/** How a session had ended before a retry, and who retried it. */
export function retryWording({ status, error, by }: Retry): { ended: string; retried: string } {
  const ended = status === "failed" ? "The session failed." : "The session was stopped.";
  return { ended: error ? `${ended} ${error.message}` : ended, retried: by ? `Retried by ${by}.` : "Retried." };
}

export function rejectionText({ component, by }: Rejection): string {
  return `${component} was rejected${by ? ` by ${by}` : ""}, and the flow ends there.`;
}

/** Whether a retry could get any further. After a router's `abort`, it would only take the same route again. */
export function canGoOn({ status, error }: Pick<SessionView, "status" | "error">): boolean {
  return status === "stopped" || (status === "failed" && error?.code !== "aborted");
}

/**
 * Whether a request is only a chat waiting for its next message. Its text is then the chat's answer, which has been
 * shown already.
 */
export function isChatTurn(session: SessionView, request: OpenRequest): boolean {
  return (
    request.kind === "input" &&
    request.sessionId === session.id &&
    request.text === session.answer &&
    session.subject.type === "agent"
  );
}

/** Whether the caller can give a request the answer that lets the session go on, and so should be asked for it. */
export function isForCaller({ may }: SessionView, { kind }: OpenRequest): boolean {
  return kind === "input" ? may.answer : may.approve;
}

/** What to call a session's goal, so that a default is not taken for somebody's words. */
export function goalHeading({ goal, goalIsDefault, subject }: SessionView): string {
  if (!goal.trim()) return "No goal was given";
  return goalIsDefault ? `No goal was given, so it is the ${subject.type}'s description` : "Goal";
}

/** The declared inputs that a session was started with, from its outline. */
export function givenInputs(outline: Outline | undefined): { name: string; value: string }[] {
  return (outline?.inputs ?? []).flatMap(({ category, fields }) =>
    fields.flatMap(({ name, value }) => (value === undefined ? [] : { name: `${category}.${name}`, value })),
  );
}

/** Whether a session has ended, and so has every session that it started. */
export function isOver({ status, liveDescendants }: SessionView): boolean {
  return ENDED.includes(status) && liveDescendants === 0;
}

export function chainOf(session: SessionDetail): SessionDetail[] {
  return [session, ...session.children.flatMap(chainOf)];
}
