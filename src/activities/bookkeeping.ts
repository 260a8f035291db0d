import { SHARED } from "../core/entries.js";
import { type Accepted, type Activities, type Ending, parseRequestId, type Question } from "../core/protocol.js";
import { tellWorkflow } from "../sessions/answer.js";
import { sendStops } from "../sessions/stop.js";
import type { Host } from "../turn/host.js";
import { announce, announceEnding } from "./announce.js";
import { isOwn } from "./own-session.js";

/** The answer is cut in the workflow's result, because Temporal's history holds that twice. The store has all of it. */
const MAX_ANSWER_LENGTH = 16_384;

export async function showRequests(
  host: Host,
  id: number,
  requests: Pick<Question, "requestId" | "kind">[],
): ReturnType<Activities["showRequests"]> {
  const { store } = host.services;
  const session = await store.sessions.get(id);
  if (!isOwn(session)) return undefined;
  const shown = await store.requests.open(
    session,
    requests.map(({ requestId, kind }) => ({ seq: parseRequestId(requestId).seq, kind })),
  );
  const asked = requests.map(({ requestId }) => requestId).filter((requestId) => !shown.answered.includes(requestId));
  if (asked.length > 0) await announce(host, session, asked);
  return shown;
}

export async function hasOpenRequests({ services: { store } }: Host, id: number): Promise<boolean> {
  return (await store.requests.list([id])).length > 0;
}

/** Stores answers that were sent straight to the calling workflow. They may be for one of its descendants. */
export async function storeAnswers({ services: { store }, temporal }: Host, answers: Accepted[]): Promise<boolean> {
  const requestIds = answers.map(({ requestId }) => requestId);
  const asker = await store.sessions.find(parseRequestId(requestIds[0] ?? "").sessionId);
  if (!asker || !(await store.answers.keep(asker, answers))) return false;
  if (isOwn(await store.sessions.get(asker.id))) await store.answers.markSent(asker, requestIds);
  else await tellWorkflow(store, temporal, asker.id, requestIds);
  return true;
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
  await announceEnding(host, session);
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
