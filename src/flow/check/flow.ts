import validRange from "semver/ranges/valid.js";
import type { ContextCategory, Flow, ItemMetadata } from "../types.js";
import { checkComponent, type PlacedComponent, type RestOfFlow } from "./components.js";
import { flowSchema, type Written } from "./flow-schema.js";
import { Includes } from "./includes.js";
import { PLATFORM_KEYS } from "./inputs.js";
import type { CheckOptions } from "./options.js";
import { MAIN_OUTPUT } from "./outputs.js";
import { checkPaths } from "./paths.js";
import { checkPrompts } from "./prompts.js";
import { entriesOf, read, sound } from "./read.js";
import type { Place } from "./report.js";
import { checkResponseSchemas } from "./response-schemas.js";
import { checkRouting, checkSubagents, ENDINGS, type Routing } from "./routing.js";

/** The time that `semver` takes to read a range grows faster than its length. */
const MAX_RANGE_LENGTH = 1000;

const GITLAB_MAX_BYTES = 40 * 1024;
const MAX_COMPONENTS = 500;

/** Checks a flow. The result is complete only if no error was reported. */
export function checkFlow(
  definition: unknown,
  place: Place,
  metadata: ItemMetadata,
  options: CheckOptions,
): Flow | undefined {
  const bytes = place.document.bytesOf(place.path);
  if (bytes > GITLAB_MAX_BYTES)
    place.gitlabRefuses("flow_too_large", `The flow is ${bytes} bytes. GitLab saves at most ${GITLAB_MAX_BYTES}.`);
  const written = read(flowSchema, definition, place);
  if (!written?.components) return undefined;
  const list = place.at("components");
  if (written.components.length === 0) return list.error("invalid_value", "A flow needs at least one component.");
  if (written.components.length > MAX_COMPONENTS)
    return list.error("flow_too_large", `A flow can have at most ${MAX_COMPONENTS} components.`);

  const { environment = "ambient", coding_environment: codingEnvironment = "full" } = written;
  const names = checkNames(written.components, list);
  const listed = sound(written.components).flatMap((one) => ("subagents" in one ? sound(one.subagents) : []));
  const rest: RestOfFlow = {
    options,
    outputs: names,
    prompts: checkPrompts(written.prompts, place.at("prompts"), options),
    schemas: checkResponseSchemas(written.response_schemas, place.at("response_schemas")),
    includes: new Includes(written.include, place.at("include"), metadata, options),
    subagents: new Set(sound(listed.map((entry) => ("name" in entry ? entry.name : undefined)))),
    isChat: environment === "chat-partial",
  };
  const placed = sound(entriesOf(written.components, list).map(([one, at]) => checkComponent(one, at, rest)));
  const components = new Map(placed.map((one) => [one.component.name, one]));
  rest.includes.reportUnused();

  const supervisors = checkSubagents(written.components, list, components, names);
  const routing = rest.isChat ? checkChat(written, place, placed) : checkRouting(written, place, names, supervisors);
  const categories = checkCategories(written.flow?.inputs, place.at("flow", "inputs"));
  checkPaths({ ...routing, components, names, categories });
  return {
    environment,
    codingEnvironment,
    entryPoint: routing.entryPoint ?? "",
    components: new Map(placed.map(({ component }) => [component.name, component])),
    routers: new Map([...routing.routers].map(([from, { router }]) => [from, router])),
    includes: rest.includes.all,
    contextCategories: categories,
  };
}

/** Checks the components' names, and maps each to its main output. A component with other faults is still listed. */
function checkNames(components: NonNullable<Written<"flow">["components"]>, list: Place): Map<string, string> {
  const names = new Map<string, string>();
  for (const [index, component] of components.entries()) {
    const place = list.at(index, "name");
    const name = component ? component.name : place.text;
    if (name === undefined) continue;
    const plain = name.replace(/\W+/g, "_");
    if (names.has(name)) place.error("duplicate_name", `Another component is named \`${name}\`.`);
    else if (ENDINGS.includes(name))
      place.error("invalid_name", `\`${name}\` is a built-in target. Choose another name.`);
    else if (/[:.#/\p{Cc}]/u.test(name))
      place.error("invalid_name", `No key could address a name with :, ., # or /. Write \`${plain}\`.`);
    else if (plain !== name)
      place.gitlabRefuses("invalid_name", `GitLab takes only letters, digits and _ in a name. Write \`${plain}\`.`);
    else if (PLATFORM_KEYS.has(name))
      place.warn("shadowed_key", `This component's outputs overwrite the platform's \`context:${name}\`. Rename it.`);
    names.set(name, MAIN_OUTPUT[component?.type ?? "AgentComponent"]);
  }
  return names;
}

/** A `chat-partial` flow is one agent in a chat, with no graph. */
function checkChat(written: Written<"flow">, place: Place, placed: readonly PlacedComponent[]): Routing {
  const [first] = placed;
  if (written.components?.length !== 1 || (first && first.component.type !== "AgentComponent")) {
    place.at("components").error("invalid_chat", "A `chat-partial` flow has exactly one component, an AgentComponent.");
  }
  if ((written.prompts?.length ?? 0) > 1)
    place.at("prompts").error("invalid_chat", "A `chat-partial` flow has at most one prompt.");
  return { entryPoint: first?.component.name, routers: new Map(), supervisors: new Map(), intact: false };
}

function checkCategories(written: NonNullable<Written<"flow">["flow"]>["inputs"], place: Place): ContextCategory[] {
  return entriesOf(written, place).map(
    ([{ category = "", version_constraint: constraint = "^1.0.0", input_schema: schema = {} }, at]) => {
      if (constraint.length > MAX_RANGE_LENGTH || !validRange(constraint))
        at.at("version_constraint").error("invalid_value", `\`${constraint}\` is not a version range such as ^1.0.0.`);
      const fields = Object.entries(schema).map(
        ([name, { type = "string", optional = false, description } = {}]) =>
          [name, { type, optional, description }] as const,
      );
      return { category, versionConstraint: constraint, fields: new Map(fields) };
    },
  );
}
