import type { Entry, Task } from "../core/entries.js";
import { type ContextEnvelope, readAdditionalContext } from "../flow/additional-context.js";
import type { IncludedAgent } from "../flow/types.js";
import { merge, type ValueMap } from "../flow/values.js";
import { platformContext, type Setting } from "./platform-context.js";

/** What every thread of a session sees, rebuilt from the journal's shared entries. */
export class SharedState {
  /** GitLab's `status` field, which only a few components write. */
  status = "Not Started";
  plan: readonly Task[] = [];
  readonly remembered = new Set<string>();
  readonly warned = new Set<string>();
  readonly reached: Entry<"reached">[] = [];
  /** The runs of the project's setup that have succeeded. */
  readonly setups: Entry<"setup">[] = [];
  workspaceAgents: readonly IncludedAgent[] | undefined;
  instructions: Entry<"instructions"> | undefined;
  /** The newest additional context. */
  envelopes: readonly ContextEnvelope[] = [];
  #platform: ValueMap;
  readonly #written = new Map<string, ValueMap>();

  constructor(private readonly setting: Setting) {
    this.#platform = platformContext(setting);
    this.#receive(setting.session.context);
  }

  apply(entry: Entry): void {
    switch (entry.kind) {
      case "context": {
        const key = entry.scope.join("/");
        this.#written.set(key, merge(this.#written.get(key) ?? {}, entry.writes));
        break;
      }
      case "additional_context":
        this.#receive(entry.envelopes);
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
      case "reached":
        this.reached.push(entry);
        break;
      case "setup":
        if (entry.status === "finished") this.setups.push(entry);
        break;
      case "notice":
        this.warned.add(entry.message);
        break;
      case "workspace_agents":
        this.workspaceAgents = entry.agents;
        break;
      case "instructions":
        this.instructions ??= entry;
        break;
    }
  }

  /** An included flow sees the platform's keys and its own components' outputs, not its caller's. */
  context(scope: readonly string[]): ValueMap {
    return merge(this.#withInstructions(), this.#written.get(scope.join("/")) ?? {});
  }

  /** The repository's texts follow those that the session was sent. Neither replaces the other. */
  #withInstructions(): ValueMap {
    if (!this.instructions) return this.#platform;
    const sent = this.#platform.inputs as ValueMap;
    const own = { user_rule: this.instructions.rules, workspace_agent_skills: this.instructions.skills };
    const joined = Object.entries(own).map(([name, text]) => [name, [sent[name], text].filter(Boolean).join("\n")]);
    return merge(this.#platform, { inputs: Object.fromEntries(joined) });
  }

  #receive(envelopes: readonly ContextEnvelope[]): void {
    const { inputs } = readAdditionalContext(this.setting.program.flow.contextCategories, envelopes);
    this.envelopes = envelopes;
    this.#platform = merge(this.#platform, { inputs });
  }
}
