import type { Call, Entry, Recording, Status } from "../../client.js";
import { Transcript } from "../../core/transcript.js";
import type { ScriptStep } from "../../models/scripted-model.js";
import { findTool } from "../../tools/registry.js";
import type { PersonAnswer, ScriptedResult, ScriptsInput } from "./format.js";

/** The scripts that make a session happen again: all that its models, its tools and its people said. */
export function transcribe({ session, entries, children }: Recording): ScriptsInput {
  const transcript = new Transcript(entries);
  const started = childrenByCall(transcript.calls, children);
  const interrupt = session.status === "failed" && session.error ? session.error : "stop";
  return withoutEmpty({
    agents: replies(transcript, started),
    tools: toolResults(transcript.calls, started),
    answers: answers(transcript),
    interrupt: session.status === "finished" || isWaiting(session.status) ? undefined : interrupt,
    children: started.map((child) => (child ? transcribe(child) : {})),
  });
}

export function isWaiting(status: Status): boolean {
  return status.endsWith("_required");
}

export function withoutEmpty<Keys extends object>(keys: Keys): Partial<Keys> {
  const isEmpty = (value: unknown): boolean =>
    typeof value === "object" ? Object.keys({ ...value }).length === 0 : value === undefined;
  return Object.fromEntries(Object.entries(keys).filter(([, value]) => !isEmpty(value))) as Partial<Keys>;
}

/** The child of each `start_flow` call that the case will make again. A call that still waits may not have one yet. */
function childrenByCall(calls: readonly Call[], children: readonly Recording[]): (Recording | undefined)[] {
  const starts = calls.filter(({ name, started, result }) => name === "start_flow" && started && result?.ok !== false);
  return starts.flatMap(({ ref, result }) => {
    const child = children.find(({ startedBy }) => startedBy === ref);
    return child || !result ? [child] : [];
  });
}

/** In a case, a session knows its children as 1, 2 and so on. */
function renumbered({ name, args }: Call, started: readonly (Recording | undefined)[]): Call["args"] {
  if (name !== "wait_for_flow" || typeof args !== "object") return args;
  const index = started.findIndex((child) => child?.session.id === Number(args.workflow_id));
  return index < 0 ? args : { workflow_id: index + 1 };
}

/**
 * The script of model replies. Each agent's replies are under its name or, if several threads have that name, under the
 * thread's.
 */
function replies(
  transcript: Transcript,
  started: readonly (Recording | undefined)[],
): Record<string, (ScriptStep | string)[]> {
  const { visits, calls: all } = transcript;
  const everyVisit = [...visits, ...all.flatMap(({ subagent }) => subagent ?? [])];
  const agentOf = new Map(everyVisit.map(({ entered }) => [entered.thread, entered.agent]));
  const names = [...agentOf.values()];
  const agents = new Map<string, (ScriptStep | string)[]>();
  for (const { thread, model, text, calls, rejected } of transcript.replies) {
    if (model === undefined) continue;
    // A script cannot play a reply that its provider spoiled, and the reply after it is the one that counted.
    if (rejected === "blank" || rejected === "no_answer" || rejected === "malformed_call") continue;
    const agent = agentOf.get(thread) ?? thread;
    const key = names.indexOf(agent) === names.lastIndexOf(agent) ? agent : thread;
    const made = calls.map((call) => ({ [call.name]: renumbered(call, started) }));
    const reply: ScriptStep = {
      ...((text || made.length === 0) && { say: text }),
      ...(made.length > 1 ? { calls: made } : made[0] && { call: made[0] }),
      ...(rejected === "cut_off" && { cut_off: true }),
      ...(JSON.stringify([text, made]).includes("{{") && { literal: true }),
    };
    const script = agents.get(key) ?? [];
    agents.set(key, script);
    script.push(Object.keys(reply).join() === "say" ? text : reply);
  }
  return Object.fromEntries(agents);
}

/** Every tool that reaches outside the engine is scripted, so that no command runs and no file or GitLab is needed. */
function toolResults(
  calls: readonly Call[],
  started: readonly (Recording | undefined)[],
): Record<string, ScriptedResult[]> {
  const tools = new Map<string, ScriptedResult[]>();
  for (const call of calls.filter(reachesOutside)) {
    const { name, agent, result, started: began } = call;
    const results = tools.get(name) ?? [];
    tools.set(name, results);
    const waitsForChild = name === "wait_for_flow" || (name === "start_flow" && began);
    const which = { agent, args: renumbered(call, started) };
    if (waitsForChild && result?.ok !== false) results.push({ ...which, run: true });
    else if (result && began) results.push({ ...which, ...outcomeOf(result) });
  }
  return Object.fromEntries(
    [...tools].map(([name, results]) => [
      name,
      // A read keeps its arguments, so that in an evaluation a model that reads something else is not given this.
      results.length === 1
        ? results.map(({ agent, args, ...rest }) => (isRead(name) ? { args, ...rest } : rest))
        : results,
    ]),
  );
}

/**
 * Whether a call's result depends on anything outside the engine. A tool that Duet does not have belongs to an MCP
 * server or a client, unless the engine answered the call itself.
 */
function reachesOutside({ name, started, result }: Call): boolean {
  const tool = findTool(name);
  if (tool) return tool.privilege !== undefined;
  return started || result?.code === "rejected" || (!result && name !== "delegate_task");
}

function isRead(tool: string): boolean {
  return findTool(tool)?.effect === "read" && tool !== "wait_for_flow";
}

function outcomeOf({ ok, text, code, output }: Entry<"result">): ScriptedResult {
  if (ok) return { result: text };
  return { error: output ? text.slice(0, -output.length).trimEnd() : text, code, output };
}

function answers({ requests }: Transcript): PersonAnswer[] {
  const given = requests.flatMap(({ agent, tool, answer }) => (answer ? [{ to: agent, tool, ...answer }] : []));
  return given
    .sort((a, b) => a.seq - b.seq)
    .map(({ to, tool, event, text, remember }) => {
      const decision = event === "approve" ? "approve" : "reject";
      const said = text && event !== "approve" && event !== "reject" ? { reply: text } : ({ decision } as const);
      return { ...said, remember: remember || undefined, to, tool: tool?.name, args: tool?.args };
    });
}
