import type { Call, SessionView, Transcript, Visit } from "../../client.js";
import { pendingCalls } from "../../core/transcript.js";
import type { Graph, GraphEdge, GraphNode } from "../../flow/graph.js";
import type { GraphProgress } from "../ui/graph.js";
import type { Tone } from "../ui/status.js";

const NODES_IN_SUMMARY = 20;

export function toneOf(visit: Visit, session: SessionView): Tone {
  const { left } = visit;
  if (left) return left.error ? "failed" : wasRefused(visit) ? "stopped" : "finished";
  return endOf(session) ?? (waitsForPerson(visit, session) ? "waiting" : "running");
}

/** A sign-off that was not given has ended without an error, but a tick beside it would read as approval. */
function wasRefused({ entered, events }: Visit): boolean {
  const answer = events.findLast((event) => event.kind === "request")?.answer?.event;
  return entered.type === "HumanInputComponent" && (answer === "reject" || answer === "modify");
}

/** Whether a visit asks a person, or can only wait for subagents or another session that do. */
function waitsForPerson(visit: Visit, session: SessionView): boolean {
  const { id, requests } = session;
  if (requests.some(({ sessionId, thread }) => sessionId === id && thread === visit.entered.thread)) return true;
  const calls = pendingCalls(visit);
  const subagents = calls.flatMap(({ subagent }) => (subagent && !subagent.left ? subagent : []));
  if (subagents.length > 0) return subagents.every((subagent) => waitsForPerson(subagent, session));
  return requests.some(({ sessionId }) => sessionId !== id) && calls.some(awaitsChild);
}

function awaitsChild({ name, args, started }: Call): boolean {
  return name === "start_flow" && started && typeof args === "object" && Boolean(args.wait);
}

function endOf({ status }: SessionView): Tone | undefined {
  return status === "finished" || status === "failed" || status === "stopped" ? status : undefined;
}

/**
 * Works out how far a session has come through its graph. The graph shows only the outermost flow, so an included flow
 * is one node, which takes the state of whatever runs inside it.
 */
export function progressOf({ nodes, edges }: Graph, transcript: Transcript, session: SessionView): GraphProgress {
  const tones = new Map<string, Tone>();
  const taken = new Set<GraphEdge>();
  const path: GraphNode[] = [];
  function reach(node: GraphNode | undefined, tone: Tone): void {
    if (!node) return;
    const edge = edges.find(({ kind, from, to }) => kind === "route" && from === path.at(-1)?.id && to === node.id);
    if (edge) taken.add(edge);
    tones.set(node.id, tone);
    path.push(node);
  }
  const named = (name: string): GraphNode | undefined => nodes.find(({ component }) => component === name);
  const terminal = (name?: string): GraphNode | undefined => nodes.find(({ kind }) => kind === name);

  const aborted = session.rejection ? "stopped" : "failed";
  reach(terminal("start"), "finished");
  for (const visit of transcript.visits) {
    const { entered, left } = visit;
    const node = named(entered.scope[0] ?? entered.component);
    if (entered.scope.length === 0 && !entered.returning) reach(node, "running");
    if (node)
      tones.set(node.id, left?.route === "abort" && entered.scope.length > 0 ? aborted : toneOf(visit, session));
    if (entered.scope.length > 0) continue;
    if (left?.route === "end") reach(terminal("end"), "finished");
    if (left?.route === "abort") reach(terminal("abort"), aborted);
  }

  for (const visit of transcript.calls.flatMap(({ subagent }) => subagent ?? [])) {
    const { scope, delegation, component, itemId } = visit.entered;
    const supervisor = scope.length === 0 ? named(delegation?.supervisor ?? "") : undefined;
    const team = nodes.filter(({ id }) =>
      edges.some((edge) => edge.kind === "delegation" && edge.from === supervisor?.id && edge.to === id),
    );
    // One node with no component and no item stands for all the agents of the workspace.
    const node =
      team.find((one) => one.component === component) ?? team.find((one) => !one.component && one.itemId === itemId);
    const isBusy = node && ["running", "waiting"].includes(tones.get(node.id) ?? "");
    if (node && !isBusy) tones.set(node.id, toneOf(visit, session));
  }

  const labels = path.slice(-NODES_IN_SUMMARY).map(({ label }) => label);
  return { tones, taken, summary: `Path taken: ${path.length > labels.length ? "…, " : ""}${labels.join(", ")}` };
}
