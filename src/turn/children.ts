import type { CallRef } from "../core/entries.js";
import { ENDED } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import { DuetError } from "../errors.js";
import { admit } from "../sessions/admit.js";
import { derive, originOfCall } from "../sessions/derive.js";
import { mayHear } from "../sessions/hearsay.js";
import { childStartOf } from "../sessions/labels.js";
import { findSessionUrl } from "../sessions/links.js";
import { reconcile } from "../sessions/liveness.js";
import { stopSession } from "../sessions/stop.js";
import { type ChildFlows, type FlowHandle, Suspended } from "../tools/start-flow.js";
import { originalChild, tieToOriginal } from "./replay.js";
import type { SessionAccess } from "./session-access.js";

const WITHHELD =
  "[Withheld: that session has seen another private project. The user can read this at its session_url.]";

/**
 * The sessions that this one starts. Only the workflow can start or await a child, so these suspend the turn.
 * `running` lists the children whose workflows have been started.
 */
export function childFlows(access: SessionAccess, call: CallRef, running: readonly number[]): ChildFlows {
  const { services, session: parent, host, identity } = access;
  const { store, config } = services;

  const child = async (id: number): Promise<Session> => {
    const found = await store.sessions.find(id);
    if (found?.parentId !== parent.id)
      throw new DuetError("session_not_found", `This session did not start a session ${id}.`);
    return reconcile(store, host.temporal, found);
  };
  const handle = async (session: Session): Promise<FlowHandle> => {
    const { id, status, subject, answer, error } = session;
    const requests = await store.requests.list([id]);
    const isHeard = await mayHear(services, parent, access.token ? identity.human : identity.actor, session);
    const shown = (text: string): string => (isHeard ? text : WITHHELD);
    return {
      workflow_id: id,
      status,
      session_url: (await findSessionUrl(services, id)) ?? null,
      flow_name: subject.name,
      answer: answer && shown(answer),
      error: error && { ...error, message: shown(error.message) },
      requests: requests.map(({ requestId, text }) => ({ request_id: requestId, text: shown(text) })),
    };
  };

  return {
    async start({ run, goal, project, context, inputs, branch, resource }) {
      if (!config.flags.ai_flow_trigger_chaining) {
        throw new DuetError(
          "chaining_disabled",
          "Sessions cannot start others here: the flag ai_flow_trigger_chaining is off.",
        );
      }
      const elsewhere = project !== undefined && project.toLowerCase() !== parent.container.path.toLowerCase();
      if (elsewhere && parent.directory) {
        throw new DuetError(
          "forbidden",
          `This session works in a local copy of ${parent.container.path}, and cannot start one in ${project}.`,
        );
      }
      const admission = derive(parent, "child", {
        ...{ door: parent.door, run, goal, context, inputs, branch, resource, parent },
        token: access.token,
        place: project === undefined ? undefined : { kind: "project", ref: project },
        origin: originOfCall(parent.id, call),
        workflowId: `${parent.workflowId.slice(-200)}/${store.id}-${parent.id}-${call}`,
      });
      const started = await admit(services, admission).catch((error: unknown) => {
        if (!(error instanceof DuetError) || error.code !== "wrong_item_type") throw error;
        throw new DuetError(error.code, "That item is an agent. Only flows can be started.");
      });
      if (parent.evaluation && !running.includes(started.id))
        await tieToOriginal(store, started, await originalChild(access, call));
      if (running.includes(started.id) || started.status !== "created") return handle(started);
      throw new Suspended(started.id, childStartOf(started));
    },
    check: async (id) => handle(await child(id)),
    async wait(id) {
      const session = await child(id);
      if (!ENDED.includes(session.status)) throw new Suspended(id);
      return handle(session);
    },
    async cancel(id) {
      await stopSession(store, host.temporal, await child(id), `Session ${parent.id}, which started it, cancelled it.`);
      return handle(await child(id));
    },
  };
}
