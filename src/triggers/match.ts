import type { Trigger } from "../config/schema.js";
import { covers } from "../core/directory.js";
import type { Cause, EventType, GitLabEvent, NoteEvent } from "../core/triggers.js";
import { passes } from "./filter.js";
import { mentionsIn } from "./mentions.js";

/** The triggers that GitLab's webhooks fire. The others are schedules. */
export function eventTriggers(triggers: readonly Trigger[]): Trigger[] {
  return triggers.filter(({ schedule }) => !schedule);
}

/** The event triggers that cover a project, in the order of the file. */
export function triggersIn(triggers: readonly Trigger[], project: string): Trigger[] {
  return eventTriggers(triggers).filter((trigger) => covers(trigger, project));
}

/** The names by which people address Duet in a project. `bot` is the username of the service token's owner. */
export function handlesIn(triggers: readonly Trigger[], project: string, bot: string): string[] {
  return [bot, ...triggersIn(triggers, project).flatMap(({ handle }) => handle ?? [])];
}

/** Finds the first trigger that takes the event. A trigger without a handle answers to the bot's username. */
export function matchTrigger(triggers: readonly Trigger[], event: GitLabEvent, bot: string): Cause | undefined {
  const mentioned = event.kind === "note" ? mentionsIn(event.note.text) : [];
  const change = event.kind === "change" ? event : undefined;
  const takes = (type: EventType, { handle = bot, actions, statuses }: Trigger): boolean | undefined => {
    switch (type) {
      case "mention":
        return mentioned.includes(handle);
      case "assign":
        return change?.assignees.includes(handle);
      case "assign_reviewer":
        return change?.reviewers.includes(handle);
      case "merge_request":
        return change?.resource.type === "merge_request" && actions.some((action) => action === change.action);
      case "work_item":
        return change?.resource.type === "issue" && change.action === "created";
      case "pipeline":
        return event.kind === "pipeline" && statuses.some((status) => status === event.pipeline.status);
    }
  };
  for (const trigger of triggersIn(triggers, event.project.path)) {
    const type = trigger.events.find((one) => takes(one, trigger) && passes(trigger.filter.get(one), event.fields));
    if (type) return causeOf(event, type, trigger);
  }
  return undefined;
}

/**
 * Finds the trigger for a reply that names no handle. That is the one whose flow last ran in the thread, and otherwise
 * the bot's own. Either must take mentions, since another flow may not understand a comment as its goal.
 */
export function matchReply(
  triggers: readonly Trigger[],
  event: NoteEvent,
  bot: string,
  lastFlow: Trigger["flow"] | undefined,
): Cause | undefined {
  const candidates = triggersIn(triggers, event.project.path).filter(
    ({ events, filter }) => events.includes("mention") && passes(filter.get("mention"), event.fields),
  );
  const trigger =
    candidates.find(({ flow }) => flow === lastFlow) ?? candidates.find(({ handle = bot }) => handle === bot);
  return trigger && causeOf(event, "mention", trigger);
}

function causeOf(event: GitLabEvent, type: EventType, { flow, goal, dry_run: dryRun }: Trigger): Cause {
  return { event, type, trigger: { flow, goal, dryRun } };
}
