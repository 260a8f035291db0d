import type { CallRef, Task } from "../core/entries.js";
import { maskSecrets } from "../core/redact.js";
import type { ToolDetails } from "../core/tool-details.js";
import { DuetError } from "../errors.js";
import { callKeyOf } from "../gitlab/notes.js";
import { ChatLog } from "../sessions/chat-log.js";
import { isPersonal } from "../sessions/exposure.js";
import { mayRecall } from "../sessions/hearsay.js";
import type { ToolContext } from "../tools/tool.js";
import { accountAsAuthor, refuseStrayCommit } from "./checkout-request.js";
import { childFlows } from "./children.js";
import { exclusionGate } from "./exclusions.js";
import { gitLabFor } from "./gitlab-identity.js";
import type { SessionAccess } from "./session-access.js";
import { workspaceFor } from "./workspace.js";

const RECENT_ENTRIES = 20;
const RECENT_OUTPUT_LENGTH = 300;

/** What a call hands over besides its text. It is journaled together with the call's result. */
export interface Recorded {
  details: ToolDetails[];
  plan?: readonly Task[];
  masked?: true;
}

/** Makes the context of one call, through which its tool reaches everything else. */
export function toolContext(
  access: SessionAccess,
  children: readonly number[],
  call: CallRef,
  startedAt: Date,
  recorded: Recorded = { details: [] },
): ToolContext {
  return {
    callKey: callKeyOf(access.services.store.id, access.session.id, call),
    asked: {
      agent: access.journal.visit.agent,
      args: access.journal.thread.exchange?.reply.calls[Number(call.split(".")[1])]?.args,
    },
    startedAt,
    signal: access.signal,
    gitlab: async () => gitLabFor(access, exclusionGate(access)),
    gitlabUrl: access.services.config.gitlab?.url,
    async workspace() {
      const workspace = await workspaceFor(access);
      if (access.journal.visit.delegation?.concurrent) await workspace.catchUp?.();
      return workspace;
    },
    mask(code) {
      const shown = maskSecrets(code, access.journal.secrets);
      if (shown !== code) recorded.masked = true;
      return shown;
    },
    async maskedResults() {
      const results = await access.journal.read({ kinds: ["result"] });
      return results.flatMap(({ masked, text }) => (masked ? [text] : []));
    },
    commitTrailers: async () => (await accountAsAuthor(access)).trailers ?? [],
    refuseStrayBranch: (project, branch) => refuseStrayCommit(access, project, branch),
    plan: {
      get: () => access.journal.shared.plan,
      set: (tasks) => {
        recorded.plan = tasks;
      },
    },
    report: (details) => void recorded.details.push(details),
    describeSession: (id) => describeSession(access, id),
    flows: childFlows(access, call, children),
  };
}

async function describeSession(
  { services, session: own, identity }: SessionAccess,
  id: number,
): Promise<Record<string, unknown>> {
  const { store } = services;
  const session = await store.sessions.find(id);
  const entries = session ? await store.journal.read(id) : [];
  // The check comes after the reading, so that it covers all of these entries. One error stands for every reason, since
  // a model could repeat the reason too.
  if (!session || !(await mayRecall(services, own, identity.user, session))) {
    throw new DuetError(
      "session_not_found",
      `There is no session ${id} that this one may read. It may read ${own.user}'s sessions in ${own.container.path}` +
        `${isPersonal(own) ? "" : ", but no chat, and none that has read anything confidential or of another project"}.`,
    );
  }
  const log = new ChatLog(session);
  for (const entry of entries) log.add(entry);
  return {
    session_id: id,
    title: session.subject.name,
    workflow_definition: session.subject.from === "foundational" ? session.subject.reference : "ai_catalog_agent",
    status: session.status,
    goal: session.goal,
    summary: session.error?.message ?? null,
    last_message: session.answer ?? null,
    recent_activity: log.messages.slice(-RECENT_ENTRIES).map(({ message_type, content, tool_info }) => ({
      message_type,
      content,
      tool: tool_info?.name,
      tool_response: tool_info?.tool_response?.slice(0, RECENT_OUTPUT_LENGTH),
    })),
  };
}
