import { stringify } from "yaml";

type Fields = Record<string, unknown>;

/** An AgentComponent with its prompt in place. By default it is given the goal. */
export function agent(name: string, fields: Fields = {}): Fields {
  return {
    name,
    type: "AgentComponent",
    inputs: ["context:goal"],
    toolset: [],
    system: `You are ${name}.`,
    user: "{{ goal }}",
    ...fields,
  };
}

export function human(name: string, sendsResponseTo: string, fields: Fields = {}): Fields {
  return {
    name,
    type: "HumanInputComponent",
    sends_response_to: sendsResponseTo,
    message_template: "Go on?",
    ...fields,
  };
}

export function reference(id: number, version = "1.0.0", type = "agent"): Fields {
  return { source: "ai-catalog", item_type: type, item_id: String(id), version };
}

/** A bare flow. Without `routers`, its top-level components run in order. It needs no checkout unless it says so. */
export function definition(components: Fields[], fields: Fields = {}): Fields {
  const subagents = components.flatMap((one) => (one.subagents as Fields[] | undefined) ?? []).map(({ name }) => name);
  const names = components.map(({ name }) => name).filter((name) => !subagents.includes(name));
  return {
    version: "v1",
    environment: "ambient",
    coding_environment: "none",
    components: components.map(({ system, user: _, ...one }) =>
      system === undefined ? one : { prompt_id: one.name, ...one },
    ),
    prompts: components
      .filter(({ system }) => system !== undefined)
      .map(({ name, system, user }) => ({
        prompt_id: name,
        name,
        unit_primitives: [],
        prompt_template: { system, user },
      })),
    routers: names.map((from, index) => ({ from, to: names[index + 1] ?? "end" })),
    flow: { entry_point: names[0] },
    ...fields,
  };
}

export function yaml(value: unknown): string {
  return stringify(value, { version: "1.1", aliasDuplicateObjects: false });
}

export function flow(components: Fields[], fields?: Fields): string {
  return yaml(definition(components, fields));
}

/** A catalog file for the acceptance organization's acme/app. */
export function flowItem(id: number, content: Fields, fields: Fields = {}): string {
  const place = { project: "acme/app", enabled_in: ["acme/app"] };
  return yaml({
    id,
    version: "1.0.0",
    ...place,
    name: `Flow ${id}`,
    description: `Does job ${id}.`,
    definition: content,
    ...fields,
  });
}

export function agentItem(id: number, name: string, fields: Fields = {}): string {
  return yaml({
    id,
    version: "1.0.0",
    project: "acme/app",
    name,
    description: `Is ${name}.`,
    system_prompt: `You are ${name}.`,
    tools: [],
    ...fields,
  });
}

/** Script steps. */
export const delegate = (subagent_name: string, prompt = "Do your part.") => ({
  delegate_task: { subagent_name, prompt },
});
export const startFlow = (item_id: number, goal = "A part", wait?: boolean) => ({
  start_flow: { flow: { name: "catalog_flow", item_id, goal }, wait },
});
