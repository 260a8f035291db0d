import compare from "semver/functions/compare.js";
import satisfies from "semver/functions/satisfies.js";
import { z } from "zod";
import { DuetError, messageOf } from "../errors.js";
import { excessIn } from "./json-bounds.js";
import { shortList } from "./short-list.js";
import type { ContextCategory } from "./types.js";
import {
  floatIn,
  isList,
  isMap,
  kindOf,
  largeIntegerIn,
  parseJson,
  type Value,
  type ValueMap,
  valueAt,
} from "./values.js";

/** One item of the additional context that a session is started or resumed with. */
export interface ContextEnvelope {
  category: string;
  /** JSON text, except in the categories that hold plain text. */
  content: string;
  id?: string;
  version?: string;
}

const metadata = z.preprocess((value, check) => {
  if (typeof value !== "string") return value;
  const excess = excessIn(value);
  if (excess) {
    check.addIssue(excess);
    return z.NEVER;
  }
  try {
    return JSON.parse(value.trim() || "null");
  } catch {
    check.addIssue({ code: "custom", message: "Expected an object, or JSON text that holds one" });
    return z.NEVER;
  }
}, z.object({ version: z.string().nullish() }).nullish());

/**
 * Parses an envelope in Duet's own form, or in one of GitLab's wire forms: with `metadata.version`, or with capitalised
 * keys.
 */
export const contextEnvelope: z.ZodType<ContextEnvelope> = z.preprocess(
  (value) =>
    typeof value === "object" && value !== null && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).map(([key, field]) => [key.toLowerCase(), field]))
      : value,
  z
    .object({
      category: z.string().min(1),
      content: z.string().nullish(),
      id: z.string().nullish(),
      version: z.string().nullish(),
      metadata: metadata.optional(),
    })
    .transform(({ category, content, id, ...rest }): ContextEnvelope => {
      const version = rest.version ?? rest.metadata?.version;
      return { category, content: content ?? "", ...(id ? { id } : {}), ...(version ? { version } : {}) };
    }),
);

export const contextList: z.ZodType<ContextEnvelope[]> = shortList(contextEnvelope);

/** A flow need not declare these categories, and their content is never parsed as JSON. */
export const TEXT_CATEGORIES: ReadonlySet<string> = new Set([
  "user_rule",
  "os_information",
  "shell_information",
  "agent_user_environment",
]);

/** Duet supplies these categories itself to a flow that declares them, whoever starts the session. */
export const STANDARD_CONTEXT = "agent_platform_standard_context";
export const RESOURCE_CONTEXT = "agent_platform_resource_context";

const SKILLS = { id: "agent-skills-instructions", category: "workspace_agent_skills" };

/** Builds the value of `context:inputs` from the envelopes. Throws `bad_context`. */
export function readAdditionalContext(
  declared: readonly ContextCategory[],
  envelopes: readonly ContextEnvelope[],
): { inputs: ValueMap; warnings: string[] } {
  const sent = new Map<string, ContextEnvelope[]>();
  for (const envelope of envelopes) {
    const isSkills = envelope.id === SKILLS.id && TEXT_CATEGORIES.has(envelope.category);
    const category = isSkills ? SKILLS.category : envelope.category;
    const group = sent.get(category) ?? [];
    group.push(envelope);
    sent.set(category, group);
  }

  const inputs = new Map<string, Value>();
  const warnings: string[] = [];
  for (const [category, group] of sent) {
    const declaration = declared.findLast((candidate) => candidate.category === category);
    if (TEXT_CATEGORIES.has(category) || category === SKILLS.category) {
      inputs.set(category, group.map(({ content }) => content).join("\n"));
    } else if (declaration) {
      inputs.set(category, readContent(declaration, newest(declaration, group)));
    } else {
      warnings.push(`The additional context "${category}" was dropped: the flow does not declare it in flow.inputs.`);
    }
  }
  return { inputs: Object.fromEntries(inputs), warnings };
}

/** GitLab writes version constraints as Python does, with commas between bounds and `==` for an exact version. */
export function versionRange({ versionConstraint }: ContextCategory): string {
  return versionConstraint.replaceAll(",", " ").replaceAll("==", "=");
}

function newest(declaration: ContextCategory, group: readonly ContextEnvelope[]): string {
  const { category, versionConstraint } = declaration;
  const range = versionRange(declaration);
  const versioned = group.map(({ content, version = "1.0.0" }) => ({ content, version }));
  const best = versioned
    .filter(({ version }) => satisfies(version, range))
    .sort((a, b) => compare(a.version, b.version))
    .at(-1);
  if (best) return best.content;
  const versions = versioned.map(({ version }) => version).join(", ");
  throw refusal(category, `has version ${versions}, but the flow takes ${versionConstraint}.`);
}

function readContent({ category, fields }: ContextCategory, content: string): ValueMap {
  if (content.trim() === "") throw refusal(category, "is empty. It must be a JSON object.");
  const excess = excessIn(content);
  if (excess) throw refusal(category, `${excess}.`);
  let value: Value;
  try {
    value = parseJson(content.replace(/^\uFEFF/, ""));
  } catch (error) {
    throw refusal(category, `cannot be read. ${messageOf(error)}`);
  }
  if (!isMap(value)) throw refusal(category, `must be a JSON object, not ${kindOf(value)}.`);

  const problems: string[] = [];
  for (const [name, { type, optional }] of fields) {
    const field = valueAt(value, name);
    if (field === undefined) {
      if (!optional) problems.push(`"${name}" is missing`);
    } else if (!hasType(field, type) && !(optional && field === null)) {
      problems.push(`"${name}" must be of type ${type}, not ${kindOf(field)}`);
    }
  }
  if (problems.length > 0) throw refusal(category, `does not fit the flow's input_schema: ${problems.join("; ")}.`);
  return value;
}

function hasType(value: Value, type: string): boolean {
  if (largeIntegerIn(value) !== undefined) return type === "integer" || type === "number";
  switch (type) {
    case "array":
      return isList(value);
    case "object":
      return isMap(value);
    case "null":
      return value === null;
    case "integer":
      return Number.isInteger(floatIn(value) ?? value);
    default:
      return typeof (floatIn(value) ?? value) === type;
  }
}

function refusal(category: string, problem: string): DuetError {
  return new DuetError("bad_context", `The additional context "${category}" ${problem}`);
}
