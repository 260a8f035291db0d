import { SHARED } from "../core/entries.js";
import { type Activities, type Ending, parseRequestId, type Question } from "../core/protocol.js";
import { sendStops } from "../sessions/stop.js";
import type { Host } from "../turn/host.js";
import { announce } from "./announce.js";
import { isOwn } from "./own-session.js";

/** The answer is cut in the workflow's result, because Temporal's history holds that twice. The store has all of it. */
const MAX_ANSWER_LENGTH = 16_384;

export async function showRequests(
  host: Host,
  id: number,
  requests: Pick<Question, "requestId" | "kind">[],
): Promise<void> {
  const { store } = host.services;
  const session = await store.sessions.get(id);
  if (!isOwn(session)) return;
  await store.requests.open(
    session,
    requests.map(({ requestId, kind }) => ({ seq: parseRequestId(requestId).seq, kind })),
  );
  await announce(
    host,
    session,
    requests.map(({ requestId }) => requestId),
  );
}

export async function logIgnored({ services: { store } }: Host, id: number, messages: string[]): Promise<void> {
  const notices = messages.map(
    (message) => ({ thread: SHARED, kind: "notice", code: "signal_ignored", message }) as const,
  );
  await store.journal.note(await store.sessions.get(id), notices);
}

export async function halt({ services: { store } }: Host, id: number): Promise<void> {
  const session = await store.sessions.get(id);
  if (isOwn(session)) await store.sessions.halt(session);
}

export async function finish(host: Host, id: number, ending: Ending): ReturnType<Activities["finish"]> {
  const { store } = host.services;
  const found = await store.sessions.get(id);
  if (!isOwn(found)) return { id, status: ending.status, answer: null, running: [] };
  const session = await store.sessions.end(found, ending.status, ending.error);
  await announce(host, session);
  host.telemetry.record({
    kind: "session",
    session,
    parent: session.parentId === undefined ? undefined : await store.sessions.find(session.parentId),
    ms: Math.max(0, Date.now() - session.createdAt),
    error: session.status === "failed" ? session.error?.code : undefined,
  });
  if (session.status === "stopped") await sendStops(store, host.temporal);
  return {
    id,
    status: session.status,
    answer: session.answer === undefined ? null : shortened(session.answer, id),
    running: [],
  };
}

function shortened(answer: string, id: number): string {
  if (answer.length <= MAX_ANSWER_LENGTH) return answer;
  return `${answer.slice(0, MAX_ANSWER_LENGTH).toWellFormed()}\n[Cut here. \`duet sessions show ${id}\` has the whole answer.]`;
}
