import { z } from "zod";
import { DuetError, messageOf } from "../errors.js";
import { sentence, wordIssue } from "../flow/issues.js";
import { excessIn, MAX_ENTRIES } from "../flow/json-bounds.js";
import { shortList } from "../flow/short-list.js";
import type { HttpContext } from "./context.js";

const MAX_PROBLEMS = 5;

/**
 * Values in a query or a form are always text, so this schema and the next ones accept text as well as the value
 * itself.
 */
export const integer = (least = 1, most = 2 ** 31 - 1): z.ZodType<number> =>
  z.preprocess(fromDigits, z.int().min(least).max(most));

export const flag: z.ZodType<boolean> = z.preprocess(
  (value) => (typeof value === "string" ? (z.stringbool().safeParse(value).data ?? value) : value),
  z.boolean(),
);

export const list = <Item>(item: z.ZodType<Item>): z.ZodType<Item[]> =>
  z.preprocess((value) => (typeof value === "string" ? value.split(",").filter(Boolean) : value), shortList(item));

/**
 * The schema of an id. It accepts any whole number, so that an id beyond the database's range is "not found" and not
 * "invalid".
 */
export const id = integer(0, Number.MAX_SAFE_INTEGER);

export const name = z
  .string()
  .min(1)
  .max(1024)
  .refine((text) => !/\p{Cc}/u.test(text), "cannot hold control characters");

/** An id or a full path. */
export const placeRef = z.union([z.int(), name]);

/**
 * Collects a request's parameters from its query, its body and its path. If a name occurs in several, the later source
 * wins.
 */
export async function paramsOf({ req }: HttpContext): Promise<Record<string, unknown>> {
  const text = (await req.text()).trim();
  // curl gives anything after --data the content type of a form, so a body with that type may still be JSON.
  const isForm = req.header("content-type")?.includes("x-www-form-urlencoded") && !/^[{[]/.test(text);
  const body = isForm || !text ? parseForm(text) : parseObject(text, "The body");
  return { ...fromForm(new URL(req.url).searchParams), ...body, ...req.param() };
}

/** A null counts as an absent key, as it does in GitLab's API and in protobuf's JSON. */
export function withoutNulls(value: unknown): unknown {
  return isObject(value) ? Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null)) : value;
}

export function parseObject(text: string, what: string): Record<string, unknown> {
  const excess = excessIn(text);
  if (excess) throw invalid(`${what} ${excess}.`);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw invalid(`${what} is not JSON: ${messageOf(error)}`);
  }
  if (!isObject(value)) throw invalid(`${what} must be a JSON object.`);
  return value;
}

export function check<Output>(schema: z.ZodType<Output>, given: unknown): Output {
  const { success, data, error } = schema.safeParse(withoutNulls(given), { error: wordIssue });
  if (success) return data;
  const problems = error.issues.slice(0, MAX_PROBLEMS).map((issue) => {
    const path = issue.code === "unrecognized_keys" ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path;
    return path.length > 0 ? sentence(path, issue.message) : issue.message;
  });
  throw invalid(problems.join(" "));
}

export function invalid(message: string): DuetError {
  return new DuetError("invalid_parameters", message);
}

function parseForm(text: string): Record<string, unknown> {
  if (text.split("&", MAX_ENTRIES + 1).length > MAX_ENTRIES) throw invalid("The form has more than 10,000 fields.");
  return fromForm(new URLSearchParams(text));
}

function fromForm(form: URLSearchParams): Record<string, unknown> {
  const fields = new Map<string, string | string[]>();
  for (const [key, value] of form) {
    const field = key.replace(/\[\]$/, "");
    const earlier = fields.get(field);
    if (Array.isArray(earlier)) earlier.push(value);
    else fields.set(field, earlier !== undefined ? [earlier, value] : field === key ? value : [value]);
  }
  return Object.fromEntries(fields);
}

function fromDigits(value: unknown): unknown {
  return typeof value === "string" && /^\s*\d+\s*$/.test(value) ? Number(value) : value;
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export const givenInputs = z
  .record(z.string(), z.record(z.string(), z.unknown()))
  .describe(
    'The inputs that the flow declares, as {"category": {"field": value}}. ' +
      "A value that is not a string may be given as JSON text, which keeps a large number exact.",
  );
