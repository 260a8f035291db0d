import type { Config } from "../config/index.js";
import type { Project } from "../core/directory.js";
import { type SetupStep, SHARED } from "../core/entries.js";
import { grants } from "../core/privileges.js";
import { maskSecrets } from "../core/redact.js";
import { withoutEscapes } from "../core/text.js";
import { type Checkout, workplaceOf } from "../core/workplace.js";
import { AGENT_CONFIG_PATH, type AgentConfig } from "../flow/agent-config.js";
import { findSessionUrl } from "../sessions/links.js";
import type { ProjectEnvironment } from "../workspace/environment.js";
import { networkPolicy } from "../workspace/network/policy.js";
import { podmanStatus } from "../workspace/podman.js";
import { sandboxStatus } from "../workspace/sandbox.js";
import { projectSetup } from "./project-setup.js";
import type { SessionAccess } from "./session-access.js";

/** How much of setup's output goes into Temporal's trace. The journal has all of it. */
const TRACED_LINES = 5;
const MAX_SCRIPT_SHOWN = 2000;
const MAX_NAMES_SHOWN = 30;
const POSTGRES_PORT = 5432;

/** The project's image, setup, cache and network, with a listener that shows setup as a step of the session. */
export async function projectEnvironment(access: SessionAccess, checkout: Checkout): Promise<ProjectEnvironment> {
  const { config, commit } = await projectSetup(access, checkout);
  const variables = projectVariables(access.services.config, checkout.project);
  return { config, commit, variables, onSetup: (step) => showSetup(access, step) };
}

async function showSetup({ journal, control }: SessionAccess, step: SetupStep): Promise<void> {
  const output = step.output && maskSecrets(withoutEscapes(step.output), journal.secrets).toWellFormed();
  await journal.append([{ thread: SHARED, ...step, output }]);
  if (step.status === "running") return control.doing("setup");
  control.did(`setup: ${step.status}, ${step.ms} ms`);
  for (const line of output?.split("\n").slice(-TRACED_LINES) ?? []) control.did(`  ${journal.redact(line)}`);
}

/** The URLs of Temporal, the store and Duet's own servers, which no command may reach. */
export async function ownServices({ host, services, session }: SessionAccess): Promise<string[]> {
  const store = URL.parse(services.config.env.DUET_DATABASE_URL ?? "");
  const urls = [
    ...host.temporalUrls,
    store && `http://${store.hostname || "localhost"}:${store.port || POSTGRES_PORT}`,
    await findSessionUrl(services, session.id),
    host.telemetry.metricsUrl,
  ];
  return urls.filter((url): url is string => URL.canParse(url ?? ""));
}

/** Whether a tool runs commands in the session's workspace, and the session may use it. */
export function runsCommands({ services, session }: SessionAccess, name: string): boolean {
  const { tools } = services;
  return (
    tools.find(name)?.privilege === "run_commands" &&
    tools.needsWorkspace(name) &&
    grants(session.privileges, "run_commands")
  );
}

function projectVariables({ gitlab }: Config, { id, path, defaultBranch }: Project): Record<string, string> {
  const slash = path.lastIndexOf("/");
  return {
    CI_PROJECT_ID: String(id),
    CI_PROJECT_NAME: path.slice(slash + 1),
    CI_PROJECT_NAMESPACE: path.slice(0, slash),
    CI_PROJECT_PATH: path,
    GITLAB_PROJECT_PATH: path,
    ...(defaultBranch && { CI_DEFAULT_BRANCH: defaultBranch }),
    ...(gitlab && { GITLAB_BASE_URL: gitlab.url, CI_PROJECT_URL: `${gitlab.url}/${path}` }),
  };
}

/**
 * Tells an agent what Duet knows about its commands. It knows nothing about those of a connected client. The text
 * changes as seldom as it can, since each change costs the provider's cache of the whole conversation.
 */
export async function describeCommands({ session, services, journal }: SessionAccess): Promise<string | undefined> {
  const sandbox = session.dryRun ? { ...services.config.sandbox, network: false } : services.config.sandbox;
  const { kind } = workplaceOf(session);
  const project = kind === "checkout" ? session.projectSetup?.config : undefined;
  if (kind !== "directory" && !project) return undefined;
  const isConfined = sandbox.enabled && (await sandboxStatus()).available;
  const inImage = isConfined && project?.image !== undefined && (await podmanStatus()).reason === undefined;
  const place = inImage
    ? `Your commands run as root in a container of the image ${project.image}. What they install lasts for the session.`
    : `Your commands use the host's tools${isConfined ? ", and cannot install system packages" : ""}.`;
  return [
    place,
    isConfined ? describeNetwork(sandbox, project) : "They have the host's network.",
    ...(project ? describeSetup(project, journal.shared.setups) : []),
  ].join("\n");
}

function describeNetwork(sandbox: Config["sandbox"], project: AgentConfig | undefined): string {
  if (sandbox.network) return "They have the host's network.";
  const { listed, added, recommended, deniedByOperator, deniedByProject } = networkPolicy(
    sandbox,
    project?.networkPolicy,
  );
  const hosts = [...(recommended ? ["the common public package registries and code hosts"] : []), ...listed, ...added];
  if (sandbox.network === false || hosts.length === 0) return "They have no network, so they cannot download anything.";
  const denied = [...deniedByOperator, ...deniedByProject];
  const except = denied.length > 0 ? ` Never: ${some(denied)}.` : "";
  return `Through an HTTP proxy that is already set, they can reach only these hosts: ${some(hosts)}.${except}`;
}

function describeSetup({ setupScript }: AgentConfig, finished: readonly SetupStep[]): string[] {
  if (setupScript.length === 0) {
    return [`The project has no setup_script in ${AGENT_CONFIG_PATH}, so its dependencies are not installed.`];
  }
  const script = setupScript.map(({ command }) => command.trim()).join("\n");
  const { made = [], undone = [] } = finished.at(-1) ?? {};
  // A merge request chooses these names, so they are quoted and kept short.
  const quoted = (paths: readonly string[]): string =>
    some(paths.map((path) => JSON.stringify(path.slice(0, 80).toWellFormed())));
  return [
    "Before your first command, Duet runs this setup on the files that the session started with. Do not repeat it: what " +
      "it installs and exports is there for your commands.",
    `<setup>\n${script.length > MAX_SCRIPT_SHOWN ? `${script.slice(0, MAX_SCRIPT_SHOWN).toWellFormed()}…` : script}\n</setup>`,
    ...(made.length > 0
      ? [`Git ignores the files that setup made, unless you add them with --force: ${quoted(made)}.`]
      : []),
    ...(undone.length > 0 ? [`Its changes to these committed files were undone: ${quoted(undone)}.`] : []),
    ...(finished.length > 1
      ? ["Setup has had to run again, so whatever your own commands installed before that is gone."]
      : []),
  ];
}

function some(names: readonly string[]): string {
  const more = names.length - MAX_NAMES_SHOWN;
  return names.slice(0, MAX_NAMES_SHOWN).join(", ") + (more > 0 ? ` and ${more} more` : "");
}
