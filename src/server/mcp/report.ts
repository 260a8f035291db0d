import type { CallToolResult } from "@modelcontextprotocol/server";
import { chainOf, isForCaller } from "../../api/reading.js";
import { ChatLog, type Entry, type OpenRequest, type SessionView, Transcript } from "../../client.js";
import { TURN_QUEUES } from "../../core/protocol.js";
import { withheldIn, withheldSummary } from "../../core/withheld.js";
import { artifactsOf } from "./artifacts.js";
import { cut, type McpCaller, success } from "./tool.js";

/**
 * How many seconds a client should wait before it polls. The values for `ci` are GitLab's, which allow for finding a
 * runner.
 */
const POLL_HINTS = { workhorse: { queued: 2, running: 2 }, ci: { queued: 120, running: 30 } } as const;

const MAX_PROGRESS_LENGTH = 500;

const HOW_TO_ANSWER: Record<OpenRequest["kind"], string> = {
  input: "To reply, call send_duo_session_input with human_approval: false and human_message.",
  approval: "Ask the user, then approve or reject with send_duo_session_input. A rejection's message asks for changes.",
  tool_approval: "Ask the user, then approve or reject with send_duo_session_input. Nothing else moves it on.",
};

const FOR_SOMEBODY_ELSE =
  "The user may not give this answer or approval. Somebody else must, so pass on the session's link.";

/** The result of a tool that has started a turn. */
export async function receipt(session: SessionView, caller: McpCaller): Promise<CallToolResult> {
  const { id, status, runtime, webUrl } = session;
  const data = {
    workflow_id: id,
    status,
    workload_id: runtime === "ci" ? id : null,
    poll_after_seconds: POLL_HINTS[runtime].queued,
    web_url: webUrl ?? null,
  };
  return success(data, paragraphs(heading(session), await whatNext(session, caller)));
}

/**
 * Reports a session's present state. Some clients show a model only the text and some only the data, so each of the two
 * is complete.
 */
export async function report(session: SessionView, caller: McpCaller): Promise<CallToolResult> {
  const { id, status, requests, webUrl } = session;
  const entries = await caller.account.sessions.entries(id);
  const { lists, lines } = await artifactsOf(new Transcript(entries).calls, caller);
  const withheld = session.dryRun ? await withheldWrites(id, caller) : undefined;
  const isWorking = (status === "created" || status === "running") && requests.length === 0;
  // In any other status, the stored answer is from an earlier turn, and is not reported.
  const answer = status === "finished" || status === "input_required" ? session.answer : undefined;
  const said = isWorking ? cut(lastWords(session, entries), MAX_PROGRESS_LENGTH) : lastWords(session, entries);
  const data = {
    workflow_id: id,
    status,
    web_url: webUrl ?? null,
    answer: answer ?? null,
    requests: requests.map(requestRow),
    ...lists,
    ...(withheld && { dry_run: true, withheld_writes: withheld }),
    ...statusKeys(session),
  };
  return success(
    data,
    paragraphs(
      heading(session),
      session.error?.message ?? answer ?? said,
      ...requests.map((request) => describeRequest(request, answer)),
      ...new Set(requests.map((one) => (isForCaller(session, one) ? HOW_TO_ANSWER[one.kind] : FOR_SOMEBODY_ELSE))),
      lines.join("\n"),
      (withheld ?? []).map(({ tool, summary }) => `Not made: ${tool} (${summary})`).join("\n"),
      isWorking ? await whatNext(session, caller) : "",
    ),
  );
}

async function withheldWrites(
  id: number,
  { account: { sessions } }: McpCaller,
): Promise<{ workflow_id: number; tool: string; summary: string }[]> {
  const calls = await withheldIn(chainOf(await sessions.show(id)), sessions);
  return calls.map((one) => ({
    workflow_id: one.sessionId,
    tool: one.call.name,
    summary: withheldSummary(one.writes),
  }));
}

function statusKeys({ status, runtime, error, requests }: SessionView): object {
  // A running session with requests is waiting on behalf of a flow that it started.
  if (status === "running" && requests.length > 0)
    return requests.some(({ kind }) => kind !== "input") ? { awaiting_approval: true } : {};
  switch (status) {
    case "created":
      return { poll_after_seconds: POLL_HINTS[runtime].queued };
    case "running":
      return { poll_after_seconds: POLL_HINTS[runtime].running };
    case "input_required":
      return { turn_complete: true };
    case "tool_call_approval_required":
      return { awaiting_approval: true };
    case "failed":
      return { failure_reason: error?.message ?? null, failure_code: error?.code ?? null, job_url: null };
    case "finished":
    case "stopped":
      return {};
  }
}

function requestRow({ requestId, sessionId, agent, kind, text, tool }: OpenRequest): object {
  return { request_id: requestId, workflow_id: sessionId, agent, kind, text, tool: tool ?? null };
}

function describeRequest({ requestId, agent, kind, text }: OpenRequest, answer: string | undefined): string {
  const wants = { input: "awaits a reply", approval: "asks for approval", tool_approval: "asks to call a tool" }[kind];
  return `${agent} ${wants} (request_id ${requestId})${text === answer ? "." : `: ${text}`}`;
}

function heading({ id, subject, status, webUrl, dryRun }: SessionView): string {
  return `Session ${id} (${subject.name}${dryRun ? ", a dry run that changes nothing" : ""}): ${status}.${webUrl ? ` ${webUrl}` : ""}`;
}

async function whatNext({ id, runtime, taskQueue }: SessionView, { installation }: McpCaller): Promise<string> {
  const isServed = await installation.hasWorker(taskQueue ?? TURN_QUEUES[runtime]);
  const warning = isServed ? "" : `It cannot go on until an operator starts a ${runtime} worker. `;
  return `${warning}Call get_duo_session with workflow_id ${id} and wait_seconds for its answer.`;
}

/** The last thing that an agent said, unless a person has spoken since. */
function lastWords(session: SessionView, entries: readonly Entry[]): string {
  const log = new ChatLog(session);
  for (const entry of entries) log.add(entry);
  const last = log.messages.findLast(({ message_type }) => message_type === "agent" || message_type === "user");
  return last?.message_type === "agent" ? last.content : "";
}

function paragraphs(...texts: string[]): string {
  return texts.filter(Boolean).join("\n\n");
}
