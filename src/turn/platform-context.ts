import type { Config } from "../config/index.js";
import type { Session } from "../core/session.js";
import { RESOURCE_CONTEXT, STANDARD_CONTEXT } from "../flow/additional-context.js";
import { emptyInputs } from "../flow/declared-inputs.js";
import type { ValueMap } from "../flow/values.js";
import type { Identity } from "../sessions/authorize.js";
import { allPrograms, type Program } from "../sessions/program.js";

export interface Setting {
  config: Config;
  session: Session;
  sessionUrl: string | undefined;
  identity: Identity;
  program: Program;
}

/** Whether any input or router can read `context:session_url`. Finding that address may take a read of the store. */
export function readsSessionUrl(program: Program): boolean {
  return allPrograms(program)
    .flatMap(({ flow }) => [
      ...[...flow.components.values()].flatMap(({ inputs }) => inputs),
      ...[...flow.routers.values()].flatMap((router) => (router.kind === "condition" ? router.input : [])),
    ])
    .flatMap((input) => (input.kind === "key" ? input.key : []))
    .some(({ target, path }) => target === "context" && (path.length === 0 || path[0] === "session_url"));
}

/** What a flow finds under `context:` before any component has run or any additional context is read. */
export function platformContext(setting: Setting): ValueMap {
  const { config, session, program } = setting;
  const { container } = session;
  const project = container.kind === "project" ? container : undefined;
  const namespacePath = project ? project.path.replace(/\/[^/]*$/, "") : container.path;
  const url = config.gitlab?.url;
  const declared = allPrograms(program).flatMap(({ flow }) => flow.contextCategories.map(({ category }) => category));
  return {
    goal: session.goal,
    project_id: project?.id ?? null,
    project_path: project?.path ?? null,
    project_http_url_to_repo: project?.repository ?? null,
    project_default_branch: project?.defaultBranch ?? null,
    namespace: {
      id: project ? (project.namespaceId ?? null) : container.id,
      name: namespacePath.replace(/^.*\//, ""),
      description: "",
      web_url: url ? `${url}/${namespacePath}` : null,
    },
    workflow_id: String(session.id),
    session_url: setting.sessionUrl ?? null,
    current_date: new Date(session.createdAt).toISOString().slice(0, 10),
    gitlab_instance_type: url === "https://gitlab.com" ? "GitLab.com (SaaS)" : url ? "Self-Managed" : "Unknown",
    gitlab_instance_url: url ?? "Unknown",
    gitlab_instance_version: "Unknown",
    inputs: {
      ...emptyInputs(program.flow),
      ...(declared.includes(STANDARD_CONTEXT) && { [STANDARD_CONTEXT]: standardContext(setting) }),
      ...(declared.includes(RESOURCE_CONTEXT) && { [RESOURCE_CONTEXT]: resourceContext(setting) }),
    },
  };
}

function standardContext({ session: { container, branch }, identity: { user, account } }: Setting): ValueMap {
  // If the default branch is not known, `HEAD` is used, which both git and GitLab understand.
  const primary = (container.kind === "project" && container.defaultBranch) || "HEAD";
  return {
    primary_branch: primary,
    workload_branch: branch ?? primary,
    session_owner_id: String(user.id),
    service_account_name: account ? "duet" : user.username,
  };
}

/** As on GitLab, a field that does not apply is empty. */
function resourceContext({ config, session: { container, resource } }: Setting): ValueMap {
  const isIssue = resource?.type === "issue";
  const path = isIssue ? "issues" : "merge_requests";
  const id = resource ? String(resource.iid) : "";
  const url = resource && config.gitlab ? `${config.gitlab.url}/${container.path}/-/${path}/${id}` : "";
  return {
    resource_type: isIssue ? "work_item" : (resource?.type ?? ""),
    resource_id: id,
    resource_web_url: url,
    pipeline_id: "",
    pipeline_web_url: "",
    pipeline_source_branch: "",
    merge_request_id: isIssue ? "" : id,
    merge_request_diff_sha: "",
    merge_request_web_url: isIssue ? "" : url,
    work_item_id: isIssue ? id : "",
    work_item_web_url: isIssue ? url : "",
  };
}
