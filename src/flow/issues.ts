import type { z } from "zod";
import { listOf, suggest } from "./nearest.js";
import type { Path } from "./yaml.js";

const KINDS: Readonly<Record<string, string>> = {
  string: "text",
  int: "a whole number",
  number: "a number",
  boolean: "true or false",
  array: "a list",
  tuple: "a list",
  object: "a mapping",
  record: "a mapping",
  null: "empty",
};

/**
 * Rewords one of zod's issues for someone who is editing YAML. The text completes a sentence that starts with the key.
 */
export function wordIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined && issue.code !== "custom") return "is missing";
  switch (issue.code) {
    case "invalid_type":
      if (isQuoted(issue.input, issue.expected)) return `must be ${kindName(issue.expected)}. Remove its quotes`;
      return `must be ${kindName(issue.expected)}, not ${describe(issue.input)}`;
    case "invalid_value":
      return cannotBe(issue.input, issue.values);
    case "invalid_union":
      return Array.isArray(issue.options)
        ? `must be ${listOf(issue.options.map(String), "or")}`
        : `cannot be ${describe(issue.input)}`;
    case "invalid_key":
      return issue.issues[0]?.message;
    case "too_small":
      if (issue.origin === "number") return `must be ${issue.inclusive ? "at least" : "more than"} ${issue.minimum}`;
      return issue.minimum === 1 ? "cannot be empty" : `needs at least ${issue.minimum} ${unit(issue.origin)}`;
    case "too_big":
      if (issue.origin === "number" || issue.origin === "int")
        return `must be ${issue.inclusive ? "at most" : "less than"} ${issue.maximum}`;
      return `can have at most ${issue.maximum} ${unit(issue.origin)}`;
    case "unrecognized_keys": {
      const known = Object.keys((issue.inst as z.ZodObject | undefined)?.shape ?? {});
      const [key = ""] = issue.keys;
      return `is not a known key.${suggest(key, known)}`;
    }
    default:
      return undefined;
  }
}

/** Whether the value is text that would be of the expected type without its quotes. */
function isQuoted(given: unknown, expected: string): boolean {
  if (typeof given !== "string") return false;
  if (expected === "boolean") return /^(true|false)$/.test(given);
  return expected === "number" && /^-?\d+(\.\d+)?$/.test(given);
}

export function cannotBe(given: unknown, values: readonly unknown[]): string {
  return `cannot be ${describe(given)}.${suggest(String(given), values.map(String))}`;
}

export function kindName(type: string): string {
  return KINDS[type] ?? type;
}

export function describe(value: unknown): string {
  if (value === null || value === "") return "empty";
  if (typeof value === "object") return Array.isArray(value) ? "a list" : "a mapping";
  const text = String(value);
  return `\`${text.length > 60 ? `${text.slice(0, 60)}…` : text}\``;
}

/** Makes a sentence such as "`components[0].name` is missing." */
export function sentence(path: Path, predicate: string): string {
  return `${subjectOf(path)} ${predicate}${/[.?]$/.test(predicate) ? "" : "."}`;
}

export function subjectOf(path: Path): string {
  const steps = path.map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step).slice(0, 60)}`));
  return path.length === 0 ? "The file" : `\`${steps.join("").replace(/^\./, "")}\``;
}

function unit(origin: string): string {
  return origin === "string" ? "characters" : "entries";
}
