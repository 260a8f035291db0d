import type { Config } from "../config/index.js";
import { type ContextEnvelope, readAdditionalContext } from "../flow/additional-context.js";
import type { Flow, IncludedAgent } from "../flow/types.js";
import { merge, type ValueMap } from "../flow/values.js";
import { sessionUrl } from "../session/links.js";
import type { Entry } from "../store/entries.js";
import type { Session } from "../store/session-types.js";
import type { Task } from "../tools/tool.js";

/** What every thread of a session sees, rebuilt from the journal's shared entries. */
export class SharedState {
  /** GitLab's `status` field, which only a few components write. */
  status = "Not Started";
  plan: readonly Task[] = [];
  readonly remembered = new Set<string>();
  readonly warned = new Set<string>();
  workspaceAgents: readonly IncludedAgent[] | undefined;
  /** The newest additional context. */
  envelopes: readonly ContextEnvelope[];
  #platform: ValueMap;
  readonly #written = new Map<string, ValueMap>();

  constructor(
    config: Config,
    session: Session,
    private readonly root: Flow,
  ) {
    this.envelopes = session.context;
    this.#platform = { ...platformContext(config, session), inputs: this.#inputs(session.context) };
  }

  apply(entry: Entry): void {
    switch (entry.kind) {
      case "context": {
        const key = entry.scope.join("/");
        this.#written.set(key, merge(this.#written.get(key) ?? {}, entry.writes));
        break;
      }
      case "additional_context":
        this.envelopes = entry.envelopes;
        this.#platform = merge(this.#platform, { inputs: this.#inputs(entry.envelopes) });
        break;
      case "flow_status":
        this.status = entry.status;
        break;
      case "plan":
        this.plan = entry.tasks;
        break;
      case "remembered":
        this.remembered.add(entry.fingerprint);
        break;
      case "notice":
        this.warned.add(entry.message);
        break;
      case "workspace_agents":
        this.workspaceAgents = entry.agents;
        break;
    }
  }

  /** An included flow sees the platform's keys and its own components' outputs, not its caller's. */
  context(scope: readonly string[]): ValueMap {
    return merge(this.#platform, this.#written.get(scope.join("/")) ?? {});
  }

  #inputs(envelopes: readonly ContextEnvelope[]): ValueMap {
    return readAdditionalContext(this.root.contextCategories, envelopes).inputs;
  }
}

function platformContext(config: Config, session: Session): ValueMap {
  const { container } = session;
  const project = container.kind === "project" ? container : undefined;
  const namespacePath = project ? project.path.replace(/\/[^/]*$/, "") : container.path;
  return {
    goal: session.goal,
    project_id: project?.id ?? null,
    project_path: project?.path ?? null,
    project_http_url_to_repo: project?.repository ?? null,
    project_default_branch: project?.defaultBranch ?? null,
    namespace: {
      id: project ? (project.namespaceId ?? null) : container.id,
      name: namespacePath.replace(/.*\//, ""),
      description: "",
      web_url: config.gitlab ? `${config.gitlab.url}/${namespacePath}` : null,
    },
    workflow_id: String(session.id),
    session_url: sessionUrl(config, session.id) ?? null,
    current_date: new Date(session.createdAt).toISOString().slice(0, 10),
    gitlab_instance_type: config.gitlab
      ? config.gitlab.url === "https://gitlab.com"
        ? "GitLab.com (SaaS)"
        : "Self-Managed"
      : "Unknown",
    gitlab_instance_url: config.gitlab?.url ?? "Unknown",
    gitlab_instance_version: "Unknown",
  };
}
