import { z } from "zod";
import { baseUrl, type Config } from "../config/index.js";
import type { Trigger } from "../config/schema.js";
import { DuetError, messageOf } from "../errors.js";
import { createGitLab, type GitLab } from "../gitlab/client.js";
import { GitLabError, ignoring } from "../gitlab/http.js";
import { pathOf } from "../gitlab/paths.js";
import { triggersIn } from "./match.js";

export const WEBHOOK_PATH = "/webhooks/gitlab";

export type Installed = { project: string } & (
  | { outcome: "created" | "updated" }
  | { outcome: "failed"; reason: string }
);

const project = z.object({ id: z.number(), path_with_namespace: z.string() });
const hook = z.object({ id: z.number(), url: z.string() });

/** The variables that triggers need and that are not set. */
export function missingForTriggers({ env }: Config): string[] {
  return ["GITLAB_URL", "GITLAB_TOKEN", "DUET_PUBLIC_URL", "DUET_WEBHOOK_SECRET"].filter((name) => !env[name]?.trim());
}

/** A header's value loses the white space around it, so the secret does too. */
export function webhookSecret({ env }: Config): string | undefined {
  return env.DUET_WEBHOOK_SECRET?.trim();
}

/** Gives each project of the group that a trigger covers one webhook to Duet. One that is there is brought up to date. */
export async function* installWebhooks(config: Config, group: string): AsyncGenerator<Installed> {
  const missing = missingForTriggers(config);
  if (missing.length > 0) throw new DuetError("invalid_config", `Set ${missing.join(" and ")} first.`);
  const gitlab = createGitLab({ url: config.gitlab?.url ?? "", token: config.gitlab?.token ?? "" });
  const query = { include_subgroups: true, with_shared: false, archived: false, simple: true };
  const projects = await gitlab
    .all(project, `${pathOf({ kind: "group", ref: group })}/projects`, { query })
    .catch(ignoring(404));
  if (!projects) throw new DuetError("group_not_found", `GitLab has no group "${group}" that GITLAB_TOKEN can see.`);

  const covered = projects
    .map(({ id, path_with_namespace: path }) => ({ id, path, triggers: triggersIn(config.triggers, path) }))
    .filter(({ triggers }) => triggers.length > 0)
    .sort((a, b) => a.path.localeCompare(b.path));
  if (covered.length === 0) {
    throw new DuetError("invalid_config", `No trigger in ${config.file ?? "duet.yml"} covers a project of ${group}.`);
  }
  for (const { id, path, triggers } of covered) {
    yield await install(gitlab, `/projects/${id}/hooks`, settingsFor(config, triggers)).then(
      (outcome): Installed => ({ project: path, outcome }),
      (error: unknown): Installed => ({ project: path, outcome: "failed", reason: explain(error) }),
    );
  }
}

function settingsFor(config: Config, triggers: readonly Trigger[]): { url: string } & Record<string, unknown> {
  const events = new Set(triggers.flatMap((trigger) => trigger.events));
  return {
    name: "Duet",
    url: `${baseUrl(config.env, "DUET_PUBLIC_URL")}${WEBHOOK_PATH}`,
    token: webhookSecret(config),
    push_events: false,
    // Whatever started a session, people answer it with comments.
    note_events: true,
    confidential_note_events: true,
    issues_events: events.has("assign"),
    confidential_issues_events: events.has("assign"),
    merge_requests_events: events.has("assign") || events.has("assign_reviewer") || events.has("merge_request"),
    pipeline_events: events.has("pipeline"),
  };
}

/** GitLab never shows a hook's secret, so there is no telling that an update is needless. */
async function install(gitlab: GitLab, path: string, body: { url: string }): Promise<"created" | "updated"> {
  const found = await gitlab.find(hook, path, ({ url }) => url === body.url);
  await gitlab.request(found ? { method: "PUT", path: `${path}/${found.id}`, body } : { method: "POST", path, body });
  return found ? "updated" : "created";
}

function explain(error: unknown): string {
  const status = error instanceof GitLabError ? error.status : undefined;
  if (status === 403) return "Run this command with the token of a Maintainer, with the api scope, as GITLAB_TOKEN.";
  if (status !== 422) return messageOf(error);
  return `${messageOf(error)} GitLab must be able to resolve DUET_PUBLIC_URL, and be allowed to call it.`;
}
