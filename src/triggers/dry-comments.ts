import { SHARED } from "../core/entries.js";
import { ENDED } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import type { Discussion, TriggerRun } from "../core/triggers.js";
import { addressOf } from "../gitlab/dry-run/index.js";
import { sessionUrl } from "../sessions/links.js";
import { rejectionOf } from "../sessions/rejection.js";
import type { Store } from "../store/index.js";
import type { OpenRequest } from "../store/requests.js";
import type { TriggerContext } from "./context.js";
import { discussionOf } from "./conversation.js";
import { placeLabel } from "./labels.js";
import { mayQuote } from "./quoting.js";
import { SessionWording } from "./wording.js";

/** Puts the questions and the ending that the bot would have posted into the journal of a dry trigger's session. */
export async function recordComments(
  { services: { store, config } }: TriggerContext,
  run: TriggerRun,
  session: Session,
  batches: readonly { name: string; requests: [OpenRequest, ...OpenRequest[]] }[],
): Promise<void> {
  const event = run.cause?.event;
  const discussion = event && discussionOf(event);
  if (!event || !discussion) return;
  const isRejected = (await rejectionOf(store, session)) !== undefined;
  const wording = new SessionWording(session, sessionUrl(config, session.id), isRejected);
  const isQuotable = (): Promise<boolean> => mayQuote(store, session, discussion);

  const record = async (name: string, compose: () => Promise<string | undefined>): Promise<void> => {
    if (run.posted.includes(name)) return;
    const text = await compose();
    const message = `The bot would have written on ${placeLabel(event)}:\n${text}`;
    if (text)
      await store.journal.note(session, [{ thread: SHARED, kind: "notice", code: "comment_withheld", message }]);
    run.posted.push(name);
    await store.triggerRuns.save(run);
  };
  for (const { name, requests } of batches) await record(name, async () => wording.asks(requests, await isQuotable()));
  if (!ENDED.includes(session.status)) return;
  await record(`ended/${session.workflowId}`, async () =>
    (await hasReplied(store, session, discussion)) ? undefined : wording.ending(await isQuotable()),
  );
}

/** Whether the session has finished after commenting there itself, so that its answer would say the same again. */
async function hasReplied(store: Store, { id, status, container }: Session, { on }: Discussion): Promise<boolean> {
  const notes = addressOf(container.path, `${on.replace(/^\/projects\/\d+/, "")}/notes/`);
  const results = status === "finished" ? await store.journal.read(id, { kinds: ["result"] }) : [];
  return results
    .flatMap(({ details }) => details?.withheld ?? [])
    .some(({ effects = {} }) => Object.keys(effects).some((address) => address.startsWith(notes)));
}
