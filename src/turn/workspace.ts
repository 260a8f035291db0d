import { SHARED } from "../core/entries.js";
import type { Withheld } from "../core/tool-details.js";
import { workplaceOf } from "../core/workplace.js";
import { classify } from "../error-codes.js";
import { codeOf, DuetError } from "../errors.js";
import type { Flow, IncludedAgent } from "../flow/types.js";
import { AGENTS_DIRECTORY, checkWorkspaceAgents, parseWorkspaceAgent } from "../flow/workspace-agent.js";
import { branchAddress } from "../gitlab/dry-run/index.js";
import type { DryRun } from "../workspace/dry-run.js";
import { type CheckoutRequest, directoryWorkspace } from "../workspace/index.js";
import type { Workspace } from "../workspace/workspace.js";
import { gitSideOf } from "./checkout-request.js";
import { clientWorkspace } from "./connected-client.js";
import { ownServices, projectEnvironment, runsCommands } from "./environment.js";
import { exclusionsFor, withExclusions } from "./exclusions.js";
import type { SessionAccess } from "./session-access.js";

const MAX_WORKSPACE_AGENTS = 10;

const opened = new WeakMap<SessionAccess, Promise<Workspace>>();
const withheldPushes = new WeakMap<SessionAccess, Withheld[]>();

/**
 * The session's workspace. It is opened at first use, so that a flow which touches no file never waits for a checkout.
 */
export function workspaceFor(access: SessionAccess): Promise<Workspace> {
  const workspace = opened.get(access) ?? open(access);
  opened.set(access, workspace);
  workspace.catch(() => opened.delete(access));
  return workspace;
}

/** Each kind of workplace has one provider. */
async function open(access: SessionAccess): Promise<Workspace> {
  const { session, host } = access;
  const place = workplaceOf(session);
  switch (place.kind) {
    case "none":
      throw new DuetError("no_checkout", place.reason);
    case "client":
      return withExclusions(clientWorkspace(access), await exclusionsFor(access));
    case "directory": {
      const { sandbox } = access.services.config;
      const options = { sandbox, hidden: host.hidden, ...(await localRules(access)) };
      // The sessions of a chain share the person's directory, so dry ones share one copy of it.
      if (options.dryRun) return host.checkouts.openCopy(session.rootId, place.path, options);
      return directoryWorkspace(place.path, { ...options, confined: session.evaluation !== undefined });
    }
    case "checkout": {
      const asked = [projectEnvironment(access, place), localRules(access), gitSideOf(access, place)] as const;
      const [project, rules, gitSide] = await Promise.all(asked);
      return host.checkouts.open({
        ...{ sessionId: session.id, project, ...rules, ...gitSide },
        startAt: session.evaluation && session.checkedOut,
        onStart: (checkedOut) => access.services.store.sessions.amend(session, { checkedOut }),
      });
    }
  }
}

/** What both kinds of workspace on the worker's own disk need. */
async function localRules(
  access: SessionAccess,
): Promise<Pick<CheckoutRequest, "exclusions" | "ownServices" | "signal" | "notify" | "dryRun">> {
  return {
    exclusions: await exclusionsFor(access),
    ownServices: await ownServices(access),
    signal: access.signal,
    notify: (message) => void access.journal.warn("workspace", message).catch(() => {}),
    dryRun: access.session.dryRun ? dryRunOf(access) : undefined,
  };
}

function dryRunOf(access: SessionAccess): DryRun {
  const { container } = access.session;
  return {
    defaultBranch: container.kind === "project" ? container.defaultBranch : undefined,
    withhold({ branch, commit, summary, log, pushed }) {
      const effects = { [branchAddress(container.path, branch)]: { name: branch, commit, base: null, pushed } };
      withheldPushes.set(access, [...takeWithheldPushes(access), { summary, text: log, effects }]);
    },
  };
}

/** The pushes that a dry run's workspace has withheld since this was last called. */
export function takeWithheldPushes(access: SessionAccess): Withheld[] {
  const pushes = withheldPushes.get(access) ?? [];
  withheldPushes.delete(access);
  return pushes;
}

/** Rejects only with an error that ends the turn. The tool meets any other again, and reports it to the model. */
export async function setUpFor(access: SessionAccess, tool: string): Promise<void> {
  const { image, setupScript = [] } = access.session.projectSetup?.config ?? {};
  if (!runsCommands(access, tool) || (image === undefined && setupScript.length === 0)) return;
  try {
    await (await workspaceFor(access)).setUp?.();
  } catch (error) {
    if (!(error instanceof DuetError) || classify(error.code).inSession !== "reported") throw error;
  }
}

/**
 * The agents in the repository's `.agents/agents`. A connected client sends them. Otherwise they are read from the
 * files only once, so that a session cannot rewrite its own subagents.
 */
export async function workspaceAgents(access: SessionAccess, flow: Flow): Promise<readonly IncludedAgent[]> {
  const { session, services } = access;
  const { shared } = access.journal;
  if (!flow.includes.some(({ source }) => source === "workspace")) return [];
  if (
    !services.config.flags.dap_workspace_agents ||
    !services.access.groupSettings(session.container.path).feature_preview
  ) {
    await access.journal.warn(
      "workspace_agents_skipped",
      "The flow runs without workspace agents: they are turned off here.",
    );
    return [];
  }
  if (session.client) return session.client.workspaceAgents;
  if (shared.workspaceAgents) return shared.workspaceAgents;
  const agents = await readAgents(access);
  checkWorkspaceAgents(agents, services.tools.signatures);
  await access.journal.append([{ thread: SHARED, kind: "workspace_agents", agents }]);
  return agents;
}

async function readAgents(access: SessionAccess): Promise<IncludedAgent[]> {
  const orNothing = (error: unknown): undefined => {
    if (codeOf(error) !== "no_checkout" && classify(codeOf(error)).kind !== "not_found") throw error;
    return undefined;
  };
  const workspace = await workspaceFor(access).catch(orNothing);
  const listing = await workspace?.listDir(AGENTS_DIRECTORY).catch(orNothing);
  const names = (listing?.split("\n") ?? []).filter((name) => /\.md$/i.test(name)).sort();
  if (names.length > MAX_WORKSPACE_AGENTS) {
    await access.journal.warn(
      "workspace_agent_skipped",
      `Only the first ${MAX_WORKSPACE_AGENTS} files of ${AGENTS_DIRECTORY} are read.`,
    );
  }
  const agents: IncludedAgent[] = [];
  for (const name of workspace ? names.slice(0, MAX_WORKSPACE_AGENTS) : []) {
    const parsed = await workspace?.readFile(`${AGENTS_DIRECTORY}/${name}`).then(
      (text) => parseWorkspaceAgent(name, text),
      (error: Error) => ({ skipped: error.message }),
    );
    if (parsed && "agent" in parsed) agents.push(parsed.agent);
    else
      await access.journal.warn("workspace_agent_skipped", `Skipped ${AGENTS_DIRECTORY}/${name}: ${parsed?.skipped}`);
  }
  return agents;
}
