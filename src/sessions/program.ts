import { includedAgents } from "../catalog/references.js";
import { type Resolution, resolveReferences } from "../catalog/resolver.js";
import type { Notice } from "../core/entries.js";
import type { Session, SessionSpec } from "../core/session.js";
import { DuetError } from "../errors.js";
import { agentFlow, bindIncludes } from "../flow/bind.js";
import type { AgentDefinition, Flow, IncludedAgent, Visibility } from "../flow/types.js";
import type { Version } from "../store/catalog.js";
import type { Identity } from "./authorize.js";
import type { Services } from "./services.js";

export type SkipReason = "feature_flag_disabled" | "beta_features_disabled";

/** A flow with what it includes, resolved for one session as things stand now. */
export interface Program {
  flow: Flow;
  agents: readonly IncludedAgent[];
  /** Why the flow runs without its catalog agents. */
  skipped?: SkipReason;
  /** The included flows, by item id. */
  flows: ReadonlyMap<number, Program>;
  warnings: readonly Omit<Notice, "kind">[];
}

type CompiledSubject = Pick<Program, "flow" | "warnings">;

/** The flow that a session runs, before anything is resolved. A catalog agent runs as a flow of one component. */
export async function compileSubject(
  services: Services,
  session: Pick<SessionSpec, "subject" | "catalog" | "evaluation">,
): Promise<CompiledSubject> {
  const { subject, catalog } = session;
  if (subject.from !== "catalog") return compile(services, subject.name, subject.source);
  const version = await services.store.catalog(catalog).versionById(subject.versionId);
  if (!version) throw new DuetError("unknown_version", `"${subject.name}" has no version ${subject.version}.`);
  if (!version.agent) return compile(services, subject.name, version.source);
  const agent = (await agentsTried(services, session)).get(subject.itemId) ?? version.agent;
  const flow = agentFlow({ ...agent, name: subject.name }, (tool) => services.tools.needsWorkspace(tool));
  return { flow, warnings: [] };
}

/** By item id, the agents that the session's evaluation runs in place of the versions that are pinned. */
async function agentsTried(
  { store }: Services,
  session: Pick<SessionSpec, "evaluation">,
): Promise<Map<number, AgentDefinition>> {
  const { agents = [] } = (await store.evaluations.of(session)) ?? {};
  return new Map(agents.map(({ itemId, agent }) => [itemId, agent]));
}

/** Resolves the session's flow with all that it includes. It throws if any included item, at any depth, is refused. */
export async function resolveProgram(services: Services, session: Session, identity: Identity): Promise<Program> {
  const tried = await agentsTried(services, session);
  const resolve = async (
    compiled: CompiledSubject,
    versionId: number | undefined,
    visibility: Visibility,
  ): Promise<Program> => {
    const { resolutions, skipped } = await resolveDependencies(services, session, identity, versionId, visibility);
    await auditRefusals(services, session, resolutions);
    const agents = includedAgents(resolutions).map((agent) =>
      agent.source === "ai-catalog" ? { ...agent, ...tried.get(agent.itemId), name: agent.name } : agent,
    );
    const flows = new Map<number, Program>();
    for (const resolution of resolutions) {
      if (resolution.refusal || resolution.item.type !== "flow") continue;
      const { item, version } = resolution;
      flows.set(item.id, await resolve(compile(services, item.name, version.source), version.id, item.visibility));
    }
    return { ...compiled, agents, skipped, flows };
  };
  const versionId = session.subject.from === "catalog" ? session.subject.versionId : undefined;
  return resolve(await compileSubject(services, session), versionId, identity.item?.visibility ?? "private");
}

/**
 * Resolves the dependencies that were saved with a flow version, for this session. A request cannot add any of its own.
 */
export async function resolveDependencies(
  { access, config, store }: Services,
  session: Session,
  { human, account }: Identity,
  versionId: Version["id"] | undefined,
  visibility: Visibility,
): Promise<{ resolutions: Resolution[]; skipped?: SkipReason }> {
  const catalog = store.catalog(session.catalog);
  const rows = versionId === undefined ? [] : await catalog.dependencies(versionId);
  const group = access.groupSettings(session.container.path);
  const gated = group.feature_preview ? undefined : "beta_features_disabled";
  const skipped = config.flags.ai_catalog_flow_agent_references ? gated : "feature_flag_disabled";
  const references = skipped ? rows.filter(({ itemType }) => itemType === "flow") : rows;
  const project = session.container.path;
  return {
    resolutions: await resolveReferences(catalog, {
      references,
      human,
      account,
      project,
      group,
      visibility,
      when: "run",
    }),
    skipped,
  };
}

export async function auditRefusals(
  services: Services,
  session: Session,
  resolutions: readonly Resolution[],
): Promise<void> {
  for (const { reference, refusal } of resolutions) {
    if (!refusal) continue;
    const details = { item_id: reference.itemId, version: reference.version, code: refusal.code };
    await services.store.audit.record({
      action: "reference_refused",
      user: session.user,
      sessionId: session.id,
      details,
    });
  }
}

export function bind({ flow, agents, skipped }: Program, workspaceAgents: readonly IncludedAgent[]): Flow {
  return bindIncludes(flow, [...agents, ...workspaceAgents], { skipCatalog: skipped !== undefined });
}

/** The program that runs inside the given SubFlowComponents. */
export function programAt(root: Program, scope: readonly string[]): Program {
  return scope.reduce((program, name) => {
    const component = program.flow.components.get(name);
    const inner = component?.type === "SubFlowComponent" ? program.flows.get(component.flow.itemId) : undefined;
    if (!inner) throw new DuetError("unknown_item", `${name} runs a flow that this session cannot resolve.`);
    return inner;
  }, root);
}

export function allPrograms(root: Program): Program[] {
  return [root, ...[...root.flows.values()].flatMap(allPrograms)];
}

/**
 * The checker's warnings that affect a run, and are therefore shown in the session. The others are only for the flow's
 * author.
 */
const SESSION_WARNINGS = new Set(["unknown_tool", "unsupported_tool", "invalid_tool_entry", "unknown_key"]);

function compile({ compiler }: Services, name: string, source: string): CompiledSubject {
  const { flow, problems } = compiler.flow(name, source);
  return {
    flow,
    warnings: problems.filter(({ code }) => SESSION_WARNINGS.has(code)).map(({ code, message }) => ({ code, message })),
  };
}
