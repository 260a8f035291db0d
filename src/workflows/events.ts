import { condition, continueAsNew, defineSignal, setHandler, sleep } from "@temporalio/workflow";
import * as z from "zod/mini";
import { EVENT_SIGNAL, type Labelled, type TriggerSettings } from "../core/trigger-protocol.js";
import { checkInput } from "./failures.js";
import { labelled, triggerSettings } from "./payloads.js";
import { historyIsLong, orAbandon, triggerStep } from "./trigger-activities.js";

const FIRST_DELAY_MS = 2000;
/** Each delay doubles the last, so these come to a little over an hour. */
const MAX_DELAYS = 11;

interface Waiting extends Labelled {
  delays: number;
}

/**
 * Handles the events of one issue, merge request or branch in the order in which they arrived, so that a `stop` never
 * overtakes the mention that it is about. It ends when none is left. `queue` comes only from its previous run.
 */
export async function gitlabEvents(settings: TriggerSettings, queue: Waiting[] = []): Promise<void> {
  checkInput(z.tuple([triggerSettings, z.array(labelled)]), [settings, queue]);
  const postponed = new Set<Waiting>();
  setHandler(defineSignal<[unknown]>(EVENT_SIGNAL), (message) => {
    const event = labelled.safeParse(message).data;
    if (event) queue.push({ ...event, delays: 0 });
  });

  async function handle(event: Waiting): Promise<void> {
    const isLastChance = event.delays >= MAX_DELAYS;
    const decision = await triggerStep(settings, `Read ${event.label}`).decideOnEvent(event.key, isLastChance);
    if (decision.kind === "later") return postpone(event, decision.reason);
    if (decision.kind === "ignore") return;
    const isDone = await triggerStep(settings, decision.summary).actOnEvent(event.key, isLastChance);
    if (!isDone) postpone(event, "Wait for GitLab to take the reply");
  }

  function postpone(event: Waiting, summary: string): void {
    postponed.add(event);
    const comeBack = (): void => {
      postponed.delete(event);
      queue.push(event);
    };
    sleep(FIRST_DELAY_MS * 2 ** event.delays++, { summary }).then(comeBack, comeBack);
  }

  do {
    await condition(() => queue.length > 0);
    const event = queue.shift() as Waiting;
    await orAbandon(handle(event), () => triggerStep(settings, `Give up ${event.label}`).abandonEvent(event.key));
    if (queue.length + postponed.size > 0 && historyIsLong(settings)) {
      return continueAsNew<typeof gitlabEvents>(settings, [...queue, ...postponed]);
    }
  } while (queue.length > 0 || postponed.size > 0);
}
