import { z } from "zod";
import { DuetError, messageOf } from "../errors.js";
import { sentence, wordIssue } from "../flow/issues.js";
import type { HttpContext } from "./context.js";

const MAX_PROBLEMS = 5;

/** A query or a form has only text, so these take a value's text as well as the value. */
export const integer = (least = 1, most = 2 ** 31 - 1): z.ZodType<number> =>
  z.preprocess(fromDigits, z.int().min(least).max(most));

export const flag: z.ZodType<boolean> = z.preprocess(
  (value) => (typeof value === "string" ? (z.stringbool().safeParse(value).data ?? value) : value),
  z.boolean(),
);

export const list = <Item>(item: z.ZodType<Item>): z.ZodType<Item[]> =>
  z.preprocess((value) => (typeof value === "string" ? value.split(",").filter(Boolean) : value), z.array(item));

/** An id that may match nothing: one that is out of range is not found, like any other. */
export const id = integer(0, Number.MAX_SAFE_INTEGER);

export const name = z
  .string()
  .min(1)
  .max(1024)
  .refine((text) => !/\p{Cc}/u.test(text), "cannot hold control characters");

/** An id or a full path. */
export const placeRef = z.union([z.int(), name]);

/** A request's parameters, from its query, its body and its path. Of two with one name, the later counts. */
export async function gather({ req }: HttpContext): Promise<Record<string, unknown>> {
  const text = (await req.text()).trim();
  // curl labels whatever follows --data a form.
  const isForm = req.header("content-type")?.includes("x-www-form-urlencoded") && !/^[{[]/.test(text);
  const body = isForm || !text ? fromForm(new URLSearchParams(text)) : parseObject(text, "The body");
  return { ...fromForm(new URL(req.url).searchParams), ...body, ...req.param() };
}

/** A null counts as an absent key, as it does in GitLab's API and in protobuf's JSON. */
export function withoutNulls(value: unknown): unknown {
  return isObject(value) ? Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null)) : value;
}

export function parseObject(text: string, what: string): Record<string, unknown> {
  let value: unknown;
  try {
    value = JSON.parse(text);
    // Parsing takes any depth, but whatever is kept has to be written again.
    JSON.stringify(value);
  } catch (error) {
    throw invalid(
      error instanceof RangeError ? `${what} is nested too deeply.` : `${what} is not JSON: ${messageOf(error)}`,
    );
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
