import type { Action } from "../core/triggers.js";
import { deliverAnswer } from "../sessions/answer.js";
import { auditIntervention } from "../sessions/interventions.js";
import { refusalOf, type TriggerContext } from "./context.js";
import { remark, tryToPost } from "./notes.js";
import { signalRun } from "./signals.js";
import { reasonOf } from "./wording.js";

type Remark = Extract<Action, { kind: "remark" }>;

/** Does what was decided about an event of the inbox. Resolves to false if a remark has to be posted again later. */
export async function actOnEvent(context: TriggerContext, key: string, isLastChance: boolean): Promise<boolean> {
  const { inbox } = context.services.store;
  const content = await inbox.content(key);
  const left = content && "action" in content ? await carryOut(context, content.action) : undefined;
  if (left && !(await tryToPost(() => remark(context, left.discussion, key, left.body))) && !isLastChance) {
    await inbox.decide(key, left);
    return false;
  }
  await inbox.markHandled(key);
  return true;
}

/** Resolves to the remark that is left to be posted, if there is one. */
async function carryOut(context: TriggerContext, action: Action): Promise<Remark | undefined> {
  const { store } = context.services;
  switch (action.kind) {
    case "queue":
      await store.triggerRuns.add(action.run);
      await signalRun(context, action.run, { wants: "start" });
      return undefined;
    case "command":
      for (const runKey of action.runKeys) {
        const run = await store.triggerRuns.find(runKey);
        if (!run) continue;
        // A `stop` that follows a `retry` at once must find the run open.
        await store.triggerRuns.setOpen(runKey, true);
        await signalRun(context, run, { wants: action.wants, by: action.by });
        const { sessionId: id, user } = run;
        if (id !== undefined) await auditIntervention(store, action.by, action.wants, { id, user });
      }
      return undefined;
    case "answer": {
      const { user, sessionId, requestId, verdict, discussion } = action;
      try {
        const asker = await store.sessions.get(sessionId);
        const { username } = await context.services.access.user(user);
        await deliverAnswer(store, context.temporal, asker, { ...verdict, requestId, batch: true, user: username });
        return undefined;
      } catch (error) {
        return { kind: "remark", discussion, body: reasonOf(refusalOf(error)) };
      }
    }
    case "remark":
      return action;
  }
}
