/** Helpers that the terminal and the web pages share. They do no I/O, so they also run in a browser. */
import { ENDED } from "../core/protocol.js";
import type { OpenRequest } from "../store/requests.js";
import type { SessionDetail, SessionView } from "./views.js";

export const DECISIONS = { approve: "Approved", reject: "Rejected", modify: "Asked for a change", response: "Replied" };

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

/** Whether a session has ended, and so has every session that it started. */
export function isOver({ status, liveDescendants }: SessionView): boolean {
  return ENDED.includes(status) && liveDescendants === 0;
}

export function chainOf(session: SessionDetail): SessionDetail[] {
  return [session, ...session.children.flatMap(chainOf)];
}
