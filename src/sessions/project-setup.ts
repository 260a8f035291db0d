import { z } from "zod";
import type { Config } from "../config/index.js";
import { decodeText } from "../config/yaml-file.js";
import type { Container, Project } from "../core/directory.js";
import type { ProjectSetup, SessionSpec } from "../core/session.js";
import type { Token } from "../core/token.js";
import { type Checkout, workplaceOf } from "../core/workplace.js";
import { DuetError } from "../errors.js";
import { AGENT_CONFIG_PATH, checkAgentConfig, NO_AGENT_CONFIG, NOT_HONOURED } from "../flow/agent-config.js";
import type { Problem } from "../flow/problems.js";
import { YamlError } from "../flow/yaml.js";
import { createGitLab, type GitLab } from "../gitlab/client.js";
import { ignoring } from "../gitlab/http.js";
import { pathOf, segment } from "../gitlab/paths.js";
import { type DefaultBranchFile, readDefaultBranchFile } from "../workspace/default-branch.js";

/** How long a start waits for the file. After that, the turn that first needs the checkout reads it. */
const START_WAIT_MS = 5000;
const MAX_REASON_LENGTH = 2000;
const MAX_NOTICES = 10;

/** Whether the repository is on the configured GitLab, which is the only place that its tokens may be sent to. */
export function isOnGitLab({ gitlab }: Config, container: Container): boolean {
  return Boolean(gitlab && container.kind === "project" && container.repository?.startsWith(`${gitlab.url}/`));
}

/** Rejects if the project's file is invalid. A repository that is slow or out of reach does not stop the start. */
export async function setupAtStart(
  config: Config,
  spec: SessionSpec,
  token: Token | undefined,
): Promise<ProjectSetup | undefined> {
  const place = workplaceOf(spec);
  if (place.kind !== "checkout") return undefined;
  const signal = AbortSignal.timeout(START_WAIT_MS);
  const file = await fetchFile(config, place, token, signal).catch((error: unknown) => {
    if (!(error instanceof DuetError) && !signal.aborted) throw error;
    return undefined;
  });
  return file && setupOf(file);
}

/** Reads `agent-config.yml` from the default branch, so that a merge request cannot choose its own image or network. */
export async function readProjectSetup(
  config: Config,
  checkout: Checkout,
  token: Token | undefined,
  signal: AbortSignal,
): Promise<ProjectSetup> {
  return setupOf(await fetchFile(config, checkout, token, signal));
}

/** GitLab is asked through its API, so that a server need not clone a project in order to admit a session. */
async function fetchFile(
  config: Config,
  { project, url }: Checkout,
  ownToken: Token | undefined,
  signal: AbortSignal,
): Promise<DefaultBranchFile> {
  const { gitlab, dataDir } = config;
  const token = isOnGitLab(config, project) ? (ownToken ?? gitlab?.token) : undefined;
  // GitLab answers 403 to a token whose scopes allow git and not the API.
  const answer =
    gitlab && token
      ? await askGitLab(createGitLab({ url: gitlab.url, token, signal }), project).catch(ignoring(403))
      : undefined;
  return answer ?? readDefaultBranchFile(dataDir, { url, token }, AGENT_CONFIG_PATH, signal);
}

async function askGitLab(gitlab: GitLab, project: Project): Promise<DefaultBranchFile> {
  const repository = `${pathOf({ kind: "project", ref: project.path })}/repository`;
  // The branch's own name would be ambiguous if someone pushed a tag of the same name. An empty repository gives 404.
  const head = await gitlab
    .get(z.object({ id: z.string() }), `${repository}/commits/HEAD`, { query: { stats: false } })
    .catch(ignoring(404));
  if (!head) return {};
  const file = await gitlab
    .get(z.object({ content: z.string() }), `${repository}/files/${segment(AGENT_CONFIG_PATH)}`, {
      query: { ref: head.id },
    })
    .catch(ignoring(404));
  return { commit: head.id, content: file && Buffer.from(file.content, "base64") };
}

function setupOf({ commit, content }: DefaultBranchFile): ProjectSetup {
  if (!content) return { commit, config: NO_AGENT_CONFIG, notices: [] };
  const { config, problems } = checkAgentConfig(textOf(content));
  if (!config)
    throw invalid(
      problems
        .filter(({ severity }) => severity === "error")
        .map(located)
        .join("\n"),
    );
  const notices = problems.filter(({ code }) => code === NOT_HONOURED).map(located);
  return { commit, config, notices: notices.slice(0, MAX_NOTICES) };
}

function textOf(content: Buffer): string {
  try {
    return decodeText(content);
  } catch (error) {
    throw error instanceof YamlError ? invalid(located({ ...error.position, message: error.message })) : error;
  }
}

function located({ line, column, message }: Pick<Problem, "line" | "column" | "message">): string {
  return `${AGENT_CONFIG_PATH}:${line}:${column}: ${message}`;
}

function invalid(reasons: string): DuetError {
  const shown = reasons.length > MAX_REASON_LENGTH ? `${reasons.slice(0, MAX_REASON_LENGTH).toWellFormed()}…` : reasons;
  return new DuetError(
    "invalid_agent_config",
    `The agent configuration on the project's default branch is not valid. \`duet validate\` checks it.\n${shown}`,
  );
}
