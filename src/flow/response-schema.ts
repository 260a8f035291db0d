import { z } from "zod";
import { DuetError, messageOf } from "../errors.js";
import { re2 } from "./re2.js";
import { float, isMap, parseJson, toPlain, type Value, type ValueMap, valueAt } from "./values.js";
import { watched } from "./watchdog.js";

/** The tool with which an agent gives a structured answer. */
export interface ResponseSchema {
  toolName: string;
  description: string;
  /** The JSON Schema that the model sees: only the keywords that `parse` enforces. */
  parameters: Record<string, unknown>;
  /** The keys of every answer. */
  fields: readonly string[];
  /** Checks an answer. The error is worded for the model. */
  parse(args: unknown): { value: ValueMap } | { error: string };
}

const MAX_DEPTH = 10;
const MAX_PATTERN_LENGTH = 1000;

const count = z.int().nonnegative().optional();
const bound = z.number().optional();
const keywords = z.object({
  type: z.enum(["string", "integer", "number", "boolean", "array", "object"]).optional(),
  description: z.string().optional(),
  properties: z.custom<ValueMap>((value) => isMap(value as Value), "Expected a map of names to schemas").optional(),
  required: z.array(z.string()).optional(),
  items: z.unknown().optional(),
  enum: z.array(z.custom<Value>()).min(1).optional(),
  const: z.custom<Value>().optional(),
  default: z.custom<Value>().optional(),
  examples: z.array(z.unknown()).optional(),
  minimum: bound,
  maximum: bound,
  exclusiveMinimum: bound,
  exclusiveMaximum: bound,
  multipleOf: z.number().positive().optional(),
  minLength: count,
  maxLength: count,
  pattern: z.string().max(MAX_PATTERN_LENGTH).optional(),
  minItems: count,
  maxItems: count,
});
type Keywords = z.infer<typeof keywords>;

interface Compiled {
  shown: Keywords;
  reader: z.ZodType<Value>;
}

/** Where in a definition we are, for messages and the nesting limit. */
interface Place {
  id: string;
  path: readonly string[];
  depth: number;
}

/** `definition` is a JSON Schema, as a map or as JSON text. Throws `bad_response_schema`. */
export function compileResponseSchema(id: string, definition: unknown): ResponseSchema {
  const place: Place = { id, path: [], depth: 0 };
  const root = typeof definition === "string" ? fromText(definition, place) : definition;
  const heading = z.object({ type: z.literal("object"), title: z.unknown().optional() }).safeParse(root);
  if (!heading.success) throw refusal(place, "its root must be a map with `type: object`.");
  const { title } = heading.data;
  const { shown, reader } = compile(root, place);
  const { description, ...parameters } = shown;
  return {
    toolName: typeof title === "string" && title !== "" ? title : id,
    description:
      `Call this tool, with no other call in the same reply, to give your final answer and finish. ${description ?? ""}`.trim(),
    parameters: { properties: {}, ...parameters },
    fields: Object.keys(shown.properties ?? {}),
    parse(args) {
      const result = watched(
        () => reader.safeParse(args),
        () => undefined,
      );
      if (!result) return { error: "The answer is too long to check against the schema. Shorten it and call again." };
      if (result.success) return { value: shown.properties ? (result.data as ValueMap) : {} };
      return {
        error: `The answer does not fit the schema. Correct it and call again.\n${z.prettifyError(result.error)}`,
      };
    },
  };
}

function fromText(text: string, place: Place): unknown {
  try {
    return toPlain(parseJson(text));
  } catch (error) {
    throw refusal(place, messageOf(error));
  }
}

function compile(definition: unknown, place: Place): Compiled {
  if (place.depth > MAX_DEPTH) throw refusal(place, `it is nested more than ${MAX_DEPTH} levels deep.`);
  const parsed = keywords.safeParse(definition);
  if (!parsed.success) {
    const [issue] = parsed.error.issues;
    throw refusal({ ...place, path: [...place.path, ...(issue?.path.map(String) ?? [])] }, `${issue?.message}.`);
  }
  const shown = parsed.data;
  const choices = shown.const === undefined ? shown.enum : [shown.const];
  if (choices) return { shown, reader: choiceReader(choices) };
  switch (shown.type) {
    case "object":
      return compileObject(shown, place);
    case "array":
      return compileArray(shown, place);
    case "integer":
    case "number":
      return { shown, reader: numberReader(shown) };
    case "boolean":
      return {
        shown,
        reader: z.union([z.boolean(), z.stringbool(), z.literal([0, 1]).transform(Boolean)], "Expected true or false"),
      };
    default:
      return { shown: { ...shown, type: "string" }, reader: stringReader(shown, place) };
  }
}

function compileObject(shown: Keywords, place: Place): Compiled {
  const anyMap = z.custom<ValueMap>((value) => isMap(value as Value), "Expected an object");
  if (!shown.properties) return { shown, reader: anyMap };
  const required = new Set(shown.required);
  const fields = Object.entries(shown.properties).map(([name, definition]) => ({
    name,
    ...compile(definition, inside(place, "properties", name)),
  }));
  // This does not use z.object, which drops a field named `__proto__` and finds one named `constructor` in every
  // answer.
  const reader = anyMap.transform((given, check): ValueMap => {
    const entries = fields.map(({ name, shown: field, reader }): [string, Value] => {
      const value = valueAt(given, name);
      if (!required.has(name) && (value === undefined || value === null))
        return [name, value === null ? null : defaultOf(field)];
      const result = reader.safeParse(value);
      for (const { message, path } of result.error?.issues ?? []) {
        check.addIssue({ code: "custom", message: value === undefined ? "Required" : message, path: [name, ...path] });
      }
      return [name, result.data ?? null];
    });
    return Object.fromEntries(entries);
  });
  const properties = Object.fromEntries(fields.map((field) => [field.name, field.shown as ValueMap]));
  return { shown: { ...shown, properties }, reader };
}

function defaultOf({ type, default: value = null }: Keywords): Value {
  return type === "number" && typeof value === "number" ? float(value) : value;
}

function compileArray(shown: Keywords, place: Place): Compiled {
  const items = shown.items === undefined ? undefined : compile(shown.items, inside(place, "items"));
  let reader = z.array(items?.reader ?? z.custom<Value>());
  if (shown.minItems !== undefined) reader = reader.min(shown.minItems);
  if (shown.maxItems !== undefined) reader = reader.max(shown.maxItems);
  return { shown: { ...shown, items: items?.shown ?? {} }, reader };
}

function choiceReader(choices: readonly Value[]): z.ZodType<Value> {
  const allowed = new Set(choices.map((choice) => JSON.stringify(choice)));
  return z.custom<Value>((value) => allowed.has(JSON.stringify(value)), `Expected one of ${[...allowed].join(", ")}`);
}

function numberReader({
  type,
  minimum,
  maximum,
  exclusiveMinimum,
  exclusiveMaximum,
  multipleOf,
}: Keywords): z.ZodType<Value> {
  let number = type === "integer" ? z.number().int() : z.number();
  if (minimum !== undefined) number = number.gte(minimum);
  if (maximum !== undefined) number = number.lte(maximum);
  if (exclusiveMinimum !== undefined) number = number.gt(exclusiveMinimum);
  if (exclusiveMaximum !== undefined) number = number.lt(exclusiveMaximum);
  if (multipleOf !== undefined) number = number.multipleOf(multipleOf);
  const loose = z.preprocess(
    (value) => (typeof value === "string" && /^[-+]?[\d.]+(e[-+]?\d+)?$/i.test(value.trim()) ? Number(value) : value),
    number,
  );
  return type === "integer" ? loose : loose.transform(float);
}

function stringReader({ minLength = 0, maxLength = Infinity, pattern }: Keywords, place: Place): z.ZodType<Value> {
  // JSON Schema counts code points, not UTF-16 units.
  const reader = z
    .string()
    .refine((text) => [...text].length >= minLength, `Expected at least ${minLength} characters`)
    .refine((text) => [...text].length <= maxLength, `Expected at most ${maxLength} characters`);
  return pattern === undefined
    ? reader
    : reader.refine(matcher(pattern, place), `Expected text that matches ${pattern}`);
}

function matcher(pattern: string, place: Place): (text: string) => boolean {
  const RE2JS = re2();
  try {
    const compiled = RE2JS.compile(RE2JS.translateRegExp(pattern));
    return (text) => compiled.matcher(text).find();
  } catch (error) {
    throw refusal(inside(place, "pattern"), `${messageOf(error)}. Patterns cannot use lookaround or backreferences.`);
  }
}

function inside({ id, path, depth }: Place, ...keys: string[]): Place {
  return { id, path: [...path, ...keys], depth: depth + 1 };
}

function refusal({ id, path }: Place, problem: string): DuetError {
  const where = path.length > 0 ? ` at ${path.join(".")}` : "";
  return new DuetError("bad_response_schema", `The response schema "${id}" is not valid${where}: ${problem}`);
}
