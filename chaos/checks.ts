import { ENDED, type Entry, type SessionView } from "../src/client.js";
import type { Sent } from "./people.js";
import { LIMITS } from "./workload.js";

export type Recorded = Pick<SessionView, "id" | "parentId" | "depth" | "goal" | "status" | "error" | "answer"> & {
  entries: Entry[];
};

/** What the store holds at the end, beside what the people, GitLab and the model saw for themselves. */
export interface Evidence {
  sessions: Recorded[];
  /** The sessions whose start was acknowledged. */
  started: number[];
  sent: Sent[];
  /** The text of each note in GitLab. */
  notes: string[];
  /** The goal of each request that reached the model. */
  modelCalls: string[];
  /** A sentence for each time that a process ended by itself. */
  crashes: string[];
  /** A sentence for each thing that a fault saw go wrong while it struck. */
  breaches: string[];
}

/** Each yields a sentence for every breach that it finds. */
export const CHECKS = {
  *"every session ends, as it would have without faults"({ sessions, started }) {
    for (const id of started) if (!sessions.some((one) => one.id === id)) yield `Session ${id} is lost.`;
    for (const { id, parentId, goal, status, error } of sessions) {
      const promised = parentId !== undefined || started.includes(id);
      const expected = goal.startsWith("spend") ? "budget_exceeded" : "finished";
      if (ENDED.includes(status) && (!promised || (error?.code ?? status) === expected)) continue;
      yield `Session ${id} (${goal}) is ${status}. ${error?.message ?? ""}`;
    }
    for (const { id, goal, entries } of sessions) {
      const results = entries.filter(is("result"));
      const repliesInDoubt = results.filter(({ code }) => code === "outcome_unknown").map(({ call }) => replyOf(call));
      for (const { code, text, call } of results) {
        // After a write of unknown outcome, the later writes of the same reply are rightly not run.
        if (code === "cancelled" && repliesInDoubt.includes(replyOf(call))) continue;
        // The hostile session's second call has a URL that has to be refused.
        if (goal.startsWith("hostile") && call.endsWith(".1")) continue;
        if (code && !/^(trigger_\w+_exceeded|delegation_refused|outcome_unknown)$/.test(code))
          yield `A fault reached the model of session ${id}, as ${code}: ${text}`;
      }
    }
  },

  *"every accepted input is handled once"({ sessions, sent }) {
    const answers = sessions.flatMap(({ id, entries }) =>
      entries.filter(is("answer")).map(({ request, text }) => `${id}-${request} ${text}`),
    );
    // A talk's last answer recites all that its model was told.
    const heard = sessions.flatMap(({ answer }) => answer?.split("; ") ?? []);
    for (const { requestId, text, accepted } of sent) {
      const journaled = count(answers, `${requestId} ${text}`);
      if (journaled > 1 || (accepted && journaled === 0))
        yield `The answer to ${requestId} was journaled ${journaled} times.`;
      else if (text && count(heard, text) !== journaled) yield `The model heard "${text}" ${count(heard, text)} times.`;
    }
    const settled = sent.filter(({ accepted }) => accepted).map(({ requestId }) => requestId);
    for (const id of repeated(settled)) yield `Request ${id} accepted two answers.`;
  },

  *"no write is repeated or lost"({ sessions, notes }) {
    for (const note of repeated(notes)) yield `"${note}" was posted ${count(notes, note)} times.`;
    for (const { body, ok } of sessions.flatMap(writesOf)) {
      if (ok && !notes.includes(body)) yield `"${body}" was reported as posted, and is not in GitLab.`;
    }
  },

  *"no limit is passed"({ sessions, modelCalls }) {
    for (const { id, depth, goal, entries } of sessions) {
      const used = {
        depth,
        children: sessions.filter(({ parentId }) => parentId === id).length,
        delegations: entries.filter(is("delegated")).length,
        modelCalls: goal.startsWith("spend") ? count(modelCalls, goal) : 0,
      };
      for (const [name, limit] of Object.entries(LIMITS)) {
        const value = used[name as keyof typeof LIMITS];
        if (value > limit) yield `Session ${id} has ${name} ${value}, over the limit of ${limit}.`;
      }
    }
    for (const goal of repeated(sessions.map((one) => one.goal))) yield `"${goal}" was started twice.`;
  },

  *"stops hold, endings reach descendants, and only an outage fails a request"({ breaches }) {
    yield* breaches;
  },

  *"no process ends by itself"({ crashes }) {
    yield* crashes;
  },
} satisfies Record<string, (evidence: Evidence) => Iterable<string>>;

/** The notes that a session asked for, and what it was told of each. */
export function writesOf({ entries }: Recorded): { body: string; ok: boolean; code?: string }[] {
  const results = entries.filter(is("result"));
  return entries.filter(is("reply")).flatMap(({ seq, calls }) =>
    calls.flatMap(({ name, args }, index) => {
      const result = results.find(({ call }) => call === `${seq}.${index}`);
      if (name !== "create_issue_note" || !result) return [];
      return [{ body: (args as { body: string }).body, ok: result.ok, code: result.code }];
    }),
  );
}

function replyOf(call: string): string | undefined {
  return call.split(".")[0];
}

function is<Kind extends Entry["kind"]>(kind: Kind): (entry: Entry) => entry is Entry<Kind> {
  return (entry): entry is Entry<Kind> => entry.kind === kind;
}

function count(all: readonly string[], one: string): number {
  return all.filter((other) => other === one).length;
}

function repeated(all: readonly string[]): Set<string> {
  return new Set(all.filter((one, index) => all.indexOf(one) !== index));
}
