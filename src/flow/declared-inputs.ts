/** The inputs that a flow declares in `flow.inputs`: which of them it needs, and how values given by name reach it. */
import minVersion from "semver/ranges/min-version.js";
import { DuetError } from "../errors.js";
import {
  type ContextEnvelope,
  RESOURCE_CONTEXT,
  STANDARD_CONTEXT,
  TEXT_CATEGORIES,
  versionRange,
} from "./additional-context.js";
import { suggest } from "./nearest.js";
import type { Component, ContextCategory, Flow, Input } from "./types.js";
import { isMap, type ValueMap, valueAt } from "./values.js";

/**
 * Values by category and field. For a field of any type but `string`, text is read as JSON, which is how a form or a
 * command line gives a number without rounding it.
 */
export type GivenInputs = Readonly<Record<string, Readonly<Record<string, unknown>>>>;

/** The categories whose fields a starter fills in. Duet supplies the others, or they hold plain text. */
export function askedCategories({ contextCategories }: Flow): ContextCategory[] {
  return contextCategories.filter(
    ({ category }) => category !== STANDARD_CONTEXT && category !== RESOURCE_CONTEXT && !TEXT_CATEGORIES.has(category),
  );
}

/**
 * By category, the fields without which one of the components or their routers would fail. A category that they read is
 * listed even if it needs no field.
 */
export function neededFields(flow: Flow, components: Iterable<Component>): Map<string, Set<string>> {
  const declared = new Map(askedCategories(flow).map(({ category, fields }) => [category, fields]));
  const needed = new Map<string, Set<string>>();
  for (const input of [...components].flatMap((component) => inputsOf(flow, component))) {
    if (input.kind === "literal" || input.optional || input.key.target !== "context") continue;
    const [root, category = "", field] = input.key.path;
    const fields = root === "inputs" ? declared.get(category) : undefined;
    if (!fields) continue;
    const names = needed.get(category) ?? new Set();
    for (const [name, { optional }] of fields) if (!optional || name === field) names.add(name);
    needed.set(category, names);
  }
  return needed;
}

function inputsOf(flow: Flow, component: Component): Input[] {
  const router = flow.routers.get(component.name);
  return [...component.inputs, ...(router?.kind === "condition" ? [router.input] : [])];
}

/** An empty map for each category that the flow reads and needs no field of, so that leaving it out does no harm. */
export function emptyInputs(flow: Flow): ValueMap {
  const needed = [...neededFields(flow, flow.components.values())];
  return Object.fromEntries(needed.flatMap(([category, names]) => (names.size === 0 ? [[category, {}]] : [])));
}

/**
 * Throws `missing_input` if the flow is certain to fail for want of an input. A flow that reads an input only on some
 * of its paths may start without it. `advice` ends the message.
 */
export function requireInputs(flow: Flow, inputs: ValueMap, advice = ""): void {
  const needed = neededFields(flow, certainToRun(flow));
  const missing = askedCategories(flow).flatMap(({ category, fields }) => {
    const given = valueAt(inputs, category);
    return [...fields]
      .filter(([name]) => needed.get(category)?.has(name) && !(isMap(given) && Object.hasOwn(given, name)))
      .map(([name, { type, description }]) => `${category}.${name} (${type}${description ? `: ${description}` : ""})`);
  });
  if (missing.length > 0) {
    throw new DuetError("missing_input", `The flow needs inputs that were not given: ${missing.join(", ")}.${advice}`);
  }
}

/**
 * The components that every run reaches before a router has a choice, or a person is asked and can send more context.
 * Steps are left out, because a flow goes on after a step that could not read its inputs.
 */
function certainToRun({ entryPoint, components, routers }: Flow): Component[] {
  const names = new Set([entryPoint]);
  for (const name of names) {
    const router = routers.get(name);
    if (router?.kind === "always" && components.get(name)?.type !== "HumanInputComponent") names.add(router.to);
  }
  return [...names]
    .flatMap((name) => components.get(name) ?? [])
    .filter(({ type }) => type !== "DeterministicStepComponent");
}

/** Turns values into additional context, each category in a version that the flow takes. Throws `bad_context`. */
export function envelopesOf(flow: Flow, given: GivenInputs): ContextEnvelope[] {
  return Object.entries(given).map(([category, values]) => {
    const declared = flow.contextCategories.findLast((one) => one.category === category);
    if (!declared) {
      const known = askedCategories(flow).map((one) => one.category);
      throw new DuetError("bad_context", `The flow declares no inputs named "${category}".${suggest(category, known)}`);
    }
    const members = Object.entries(values).flatMap(([name, value]) => {
      const type = declared.fields.get(name)?.type;
      if (!type) {
        const advice = suggest(name, declared.fields.keys());
        throw new DuetError("bad_context", `The inputs "${category}" have no field "${name}".${advice}`);
      }
      if (value === undefined) return [];
      const isWritten = type !== "string" && typeof value === "string" && isJson(value);
      return `${JSON.stringify(name)}:${isWritten ? value : JSON.stringify(value)}`;
    });
    const version = minVersion(versionRange(declared))?.version;
    return { category, content: `{${members.join(",")}}`, version };
  });
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
