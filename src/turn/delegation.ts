import { z } from "zod";
import type { CallRef, Delegated, EntryBody, Left, NewEntry, Result } from "../core/entries.js";
import type { ToolCall, ToolOffer } from "../core/model.js";
import type { TurnEnd } from "../core/protocol.js";
import type { Agent, Flow } from "../flow/types.js";
import type { ValueMap } from "../flow/values.js";
import { DELEGATE_TOOL } from "../tools/names.js";
import { integer } from "../tools/parameters.js";
import { failed } from "./calls.js";
import { callRef, type Exchange, type Thread } from "./thread.js";
import type { Turn } from "./turn.js";
import { enter } from "./visits.js";

type Delegating = Pick<Turn, "flow" | "journal" | "control">;

/**
 * The most subagents that one reply may start. It is far more than a model asks for on purpose, and far fewer than
 * Temporal lets one workflow run.
 */
const MAX_AT_ONCE = 100;

const argumentsSchema = z.object({
  subagent_name: z.string(),
  prompt: z.string().min(1),
  subsession_id: integer.nullish(),
});

export function delegationOffer(flow: Flow, supervisor: Agent): ToolOffer {
  const roster = supervisor.subagents.map((name) => `- ${name}: ${subagent(flow, name)?.description ?? ""}`);
  return {
    name: DELEGATE_TOOL,
    description:
      "Hand a task to a subagent and get its answer. Several calls in one reply run at the same time. " +
      "Do not mix them with calls to other tools.",
    parameters: {
      type: "object",
      properties: {
        subagent_name: { type: "string", enum: supervisor.subagents, description: roster.join("\n") },
        prompt: { type: "string", description: "The whole task. The subagent sees nothing else of this session." },
        description: { type: "string", description: "A label of three to five words." },
        subsession_id: {
          type: "integer",
          description: "Continue this earlier subsession. Leave it out to start a new one.",
        },
      },
      required: ["subagent_name", "prompt"],
    },
  };
}

/** Starts the reply's delegations or, once the workflow has run them all, turns their answers into results. */
export async function delegate(turn: Delegating, supervisor: Agent, exchange: Exchange): Promise<TurnEnd | undefined> {
  if (exchange.delegations.size === 0) {
    await begin(turn, supervisor, exchange);
    const to = [...exchange.delegations.values()].map((delegation) => delegation.to);
    if (to.length > 0) turn.control.did(`delegate to ${to.map(({ label }) => label.replace(/^.* › /, "")).join(", ")}`);
    return to.length > 0 ? { kind: "delegates", to } : undefined;
  }
  const delegations = [...exchange.delegations.values()];
  const threads = delegations.map(({ to }) => to.thread);
  const ends = await turn.journal.read({
    after: exchange.reply.seq,
    threads,
    kinds: ["left"],
  });
  const endOf = ({ to }: Delegated): Left | undefined =>
    ends.find(({ thread, visit }) => thread === to.thread && visit === to.visit);
  const running = delegations.filter((delegation) => !endOf(delegation));
  if (running.length > 0) return { kind: "delegates", to: running.map(({ to }) => to) };
  await turn.journal.append(
    delegations.map((delegation) => report(delegation, endOf(delegation))),
    { steps: delegations.length > 1 ? 2 : 1 },
  );
  return undefined;
}

export function delegationOutputs({ delegations }: Thread): ValueMap {
  if (delegations.length === 0) return {};
  return {
    delegation_count: delegations.length,
    max_subsession_id: highestSubsession(delegations),
    active_subsession: null,
    active_subagent_name: null,
  };
}

async function begin(turn: Delegating, supervisor: Agent, { reply }: Exchange): Promise<void> {
  const isMixed = reply.calls.some(({ name }) => name !== DELEGATE_TOOL);
  const known: Delegated[] = [...turn.journal.thread.delegations];
  const entries: (EntryBody | NewEntry)[] = [];
  for (const [index, call] of reply.calls.entries()) {
    const ref = callRef(reply, index);
    const accepted = isMixed
      ? `Nothing ran: ${DELEGATE_TOOL} cannot share a reply with other tools. Send them in separate replies.`
      : index >= MAX_AT_ONCE
        ? `At most ${MAX_AT_ONCE} delegations can run at once.`
        : await accept(turn, supervisor, call, ref, known, reply.calls.length > 1);
    if (typeof accepted === "string") {
      entries.push(failed(ref, "delegation_refused", accepted));
    } else {
      known.push(accepted[0]);
      entries.push(...accepted);
    }
  }
  await turn.journal.append(entries);
}

/** The entries that begin one delegation, or the reason for refusing it. */
async function accept(
  turn: Delegating,
  supervisor: Agent,
  { args }: ToolCall,
  call: CallRef,
  known: readonly Delegated[],
  concurrent: boolean,
): Promise<string | [Delegated, ...NewEntry[]]> {
  const parsed = argumentsSchema.safeParse(args);
  if (!parsed.success) return `${DELEGATE_TOOL} needs the strings subagent_name and prompt.`;
  const { subagent_name: name, prompt, subsession_id: resumed } = parsed.data;
  const agent = supervisor.subagents.includes(name) ? subagent(turn.flow, name) : undefined;
  if (!agent) return `There is no subagent "${name}". Use one of: ${supervisor.subagents.join(", ")}.`;
  if (known.length >= (supervisor.maxDelegations ?? Infinity)) {
    return `You have used all ${supervisor.maxDelegations} delegations (max_delegations). Finish with what you have.`;
  }

  const own = known.filter(({ component }) => component === name);
  const earlier = resumed ? own.findLast(({ subsession }) => subsession === resumed) : undefined;
  if (resumed && !earlier) return `${name} has no subsession ${resumed}. Leave subsession_id out to start a new one.`;
  if (earlier && earlier.call.split(".")[0] === call.split(".")[0])
    return `Subsession ${resumed} already has a task in this reply.`;
  const subsession = earlier?.subsession ?? highestSubsession(known) + 1;
  const thread = earlier?.to.thread ?? `${turn.journal.visit.thread}__${name}__${subsession}`;
  const [first] = earlier ? await turn.journal.read({ threads: [thread], kinds: ["entered"], limit: 1 }) : [];
  const delegation = {
    ...(first?.delegation ?? {
      supervisor: supervisor.name,
      subsession,
      ordinal: new Set(own.map((one) => one.subsession)).size + 1,
      task: prompt,
    }),
    concurrent,
  };
  const { entry, position } = enter(agent, { thread, scope: turn.journal.visit.scope, visit: call, delegation });
  const followUp: NewEntry[] = earlier ? [{ thread, kind: "message", from: "supervisor", text: prompt }] : [];
  return [{ kind: "delegated", call, to: position, component: name, subsession }, entry, ...followUp];
}

function report({ call, component, subsession }: Delegated, left: Left | undefined): Result {
  const ok = Boolean(left?.answer);
  const [tag, content] = ok
    ? ["result", left?.answer]
    : ["error", left?.error?.message ?? "The subagent gave no answer."];
  const text = [
    "<delegation_result>",
    `  <subagent_name>${component}</subagent_name>`,
    `  <subsession_id>${subsession}</subsession_id>`,
    `  <status>${ok ? "completed" : "error"}</status>`,
    `  <${tag}>\n    ${content}\n  </${tag}>`,
    "</delegation_result>",
  ].join("\n");
  return { kind: "result", call, ok, text, code: left?.error?.code };
}

function subagent(flow: Flow, name: string): Agent | undefined {
  const component = flow.components.get(name);
  return component?.type === "AgentComponent" ? component : undefined;
}

function highestSubsession(delegations: readonly Delegated[]): number {
  return delegations.reduce((highest, { subsession }) => Math.max(highest, subsession), 0);
}
