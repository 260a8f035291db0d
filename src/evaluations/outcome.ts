import { isDeepStrictEqual } from "node:util";
import type { Entry } from "../core/entries.js";
import { ASPECTS, type Aspect, type Outcome } from "../core/evaluation.js";
import { ENDED } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import { type Call, Transcript, type Visit } from "../core/transcript.js";
import { spendOf, totalSpend } from "../core/usage.js";
import type { Store } from "../store/index.js";
import { findTool } from "../tools/registry.js";
import { printOf, startedBy } from "../turn/replay.js";

const MAX_LENGTH = { answer: 8000, args: 2000 };

/** An outcome, with the uncut facts that two of them are compared by. */
export interface Observed {
  outcome: Outcome;
  facts: Record<Aspect, unknown>;
  /** How long each call took, by its fingerprint. */
  durations: ReadonlyMap<string, number>;
}

interface Read {
  session: Session;
  entries: Entry[];
  transcript: Transcript;
}

/** Reads what a session and the children of its calls have done. `original` is what it replayed. */
export async function observe(store: Store, root: Session, original?: Observed): Promise<Observed> {
  const chain = await readChain(store, root);
  const entries = chain.flatMap((one) => one.entries);
  const calls = chain.flatMap(({ transcript }) => transcript.calls);
  const writes = chain.flatMap(writesOf);
  const replies = entries.filter((entry) => entry.kind === "reply" || entry.kind === "compacted");
  const timeOf = (call: Call): number =>
    (call.result?.details?.replay === "recorded" && original?.durations.get(printOf(call))) || (call.result?.ms ?? 0);
  const times = [...calls.map(timeOf), ...replies.map((entry) => (entry.kind === "reply" && entry.ms) || 0)];
  const intents = new Set(chain.flatMap(intendedCalls));
  const reads = (how: "recorded" | "live"): number =>
    calls.filter((call) => call.result?.details?.replay === how && !intents.has(call)).length;

  const isWaiting = chain.some(({ transcript }) => transcript.requests.some(({ answer }) => !answer));
  const gaveUp = root.status === "stopped" || root.error?.code === "wait_expired" || !ENDED.includes(root.status);
  const status =
    isWaiting && gaveUp ? "waiting" : root.status === "finished" || root.status === "failed" ? root.status : "stopped";
  const route = chain.flatMap(({ session, transcript }) => [
    ...(session === root ? [] : [`child ${session.subject.name}`]),
    ...routeOf(transcript),
  ]);
  return {
    outcome: {
      status,
      error: root.error,
      route,
      writes: writes.map(({ name, args }) => ({ tool: name, args: cut(JSON.stringify(args), MAX_LENGTH.args) })),
      answer: root.answer && cut(root.answer, MAX_LENGTH.answer),
      models: [...new Set(replies.flatMap(({ model }) => model ?? []))],
      spend: totalSpend(replies.flatMap(({ usage }) => (usage ? spendOf(usage) : []))),
      ms: times.reduce((sum, ms) => sum + ms, 0),
      reads: { recorded: reads("recorded"), live: reads("live") },
    },
    facts: {
      status: [status, status === "failed" && root.error?.code],
      route,
      // Subagents write side by side, so the order of the writes says nothing.
      writes: writes.map(({ name }) => name).sort(),
      arguments: writes.map(printOf).sort(),
      answer: root.answer?.trim(),
    },
    durations: new Map(calls.map((call) => [printOf(call), call.result?.ms ?? 0])),
  };
}

export function differencesOf(before: Observed, after: Observed, ignore: readonly Aspect[]): Aspect[] {
  const all = ASPECTS.filter((aspect) => !isDeepStrictEqual(before.facts[aspect], after.facts[aspect]));
  // Other writes always have other arguments, which is not worth saying twice.
  return all.filter((aspect) => !ignore.includes(aspect) && !(aspect === "arguments" && all.includes("writes")));
}

async function readChain(store: Store, session: Session): Promise<Read[]> {
  const entries = await store.journal.read(session.id);
  const transcript = new Transcript(entries);
  const chain = [{ session, entries, transcript }];
  for (const child of await startedBy(store, session.id, transcript)) chain.push(...(await readChain(store, child)));
  return chain;
}

/** The components in the order of their visits, each followed by its subagents, and then `end` or `abort`. */
function routeOf({ visits }: Transcript): string[] {
  const subagents = ({ events }: Visit): string[] =>
    events
      .flatMap((event) => (event.kind === "reply" ? event.calls : []))
      .flatMap(({ subagent }) => (subagent ? `subagent ${subagent.entered.agent}` : []));
  const steps = visits.flatMap((visit) => {
    const { scope, component, agent, chat, returning } = visit.entered;
    return returning ? [] : [[...scope, chat ? agent : component].join(" › "), ...subagents(visit)];
  });
  return [...steps, visits.at(-1)?.left?.route ?? []].flat();
}

/** The calls whose tools declare that they write, which are those that have an intent in the journal. */
function intendedCalls({ entries, transcript }: Read): Call[] {
  const intents = new Set(entries.flatMap((entry) => (entry.kind === "intent" ? entry.call : [])));
  return transcript.calls.filter(({ ref }) => intents.has(ref));
}

/** The writes that succeeded. Most commands only look around, so a command counts only if it pushes. */
function writesOf(read: Read): Call[] {
  return intendedCalls(read).filter(({ name, args, outcome }) => {
    const privilege = findTool(name)?.privilege;
    if (outcome !== "ok") return false;
    if (privilege === "use_git") return typeof args === "object" && /^\s*push\b/.test(String(args.command));
    return privilege !== "run_commands" || /\bgit\b.*\bpush\b/.test(JSON.stringify(args));
  });
}

export function cut(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}… [cut]` : text;
}
