import { DuetError, messageOf } from "../errors.js";
import { MAX_DEPTH } from "./json-bounds.js";

/** What a flow's state holds: JSON in which, as in Python, `3` and `3.0` are different values. */
export type Value = null | boolean | number | string | WholeFloat | LargeInteger | readonly Value[] | ValueMap;

export interface ValueMap {
  readonly [key: string]: Value;
}

const FLOAT = "$duet.float";

/**
 * A float with no fraction, such as `3.0`. It is plain JSON, so that the journal can store it. Outside data of the same
 * shape does no harm, since it is only read as that number.
 */
type WholeFloat = { readonly [FLOAT]: number };

const INTEGER = "$duet.integer";

/** An integer that a `number` would round, such as a 64-bit id. It is kept as its digits. */
type LargeInteger = { readonly [INTEGER]: string };

/** Longer numbers are not kept exactly, because converting digits takes more than linear time. */
const LARGE_DIGITS = /^-?[1-9]\d{15,299}$/;

/** The value of a Python float. */
export function float(number: number): Value {
  return Number.isInteger(number) ? { [FLOAT]: number } : number;
}

/** The number in a value that is a float, and undefined for every other value, integers included. */
export function floatIn(value: Value | undefined): number | undefined {
  if (typeof value === "number") return Number.isInteger(value) ? undefined : value;
  if (typeof value !== "object" || value === null || !(FLOAT in value)) return undefined;
  const number = value[FLOAT];
  return typeof number === "number" && Object.keys(value).length === 1 ? number : undefined;
}

/** The digits of an integer past 2^53, and undefined for every other value. */
export function largeIntegerIn(value: Value | undefined): string | undefined {
  if (typeof value !== "object" || value === null || !(INTEGER in value)) return undefined;
  const digits = value[INTEGER];
  return typeof digits === "string" && LARGE_DIGITS.test(digits) && Object.keys(value).length === 1
    ? digits
    : undefined;
}

export function isList(value: Value | undefined): value is readonly Value[] {
  return Array.isArray(value);
}

export function isMap(value: Value | undefined): value is ValueMap {
  return (
    typeof value === "object" &&
    value !== null &&
    !isList(value) &&
    (floatIn(value) ?? largeIntegerIn(value)) === undefined
  );
}

/** Looks at the map's own keys only: `constructor` and `__proto__` are names like any other. */
export function valueAt(map: ValueMap, key: string): Value | undefined {
  return Object.hasOwn(map, key) ? map[key] : undefined;
}

/** A map merges into a map key by key; anything else replaces what was there. Neither argument is changed. */
export function merge(base: ValueMap, update: ValueMap): ValueMap {
  const merged = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(update)) {
    const old = merged.get(key);
    merged.set(key, isMap(old) && isMap(value) ? merge(old, value) : value);
  }
  return Object.fromEntries(merged);
}

/** Ordinary JSON, for tools and people: `3.0` becomes `3`. By default an integer past 2^53 becomes its digits, as text. */
export function toPlain(value: Value, large: (digits: string) => unknown = String): unknown {
  if (isList(value)) return value.map((item) => toPlain(item, large));
  if (isMap(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, toPlain(item, large)]));
  const digits = largeIntegerIn(value);
  return digits === undefined ? (floatIn(value) ?? value) : large(digits);
}

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*|[[\]{}]/g;

/** Like `JSON.parse`, but `3.0` stays a float and a large integer keeps its digits. Throws `bad_json`. */
export function parseJson(text: string): Value {
  try {
    // The text is parsed unchanged first, so that an error's position refers to the caller's text.
    JSON.parse(text);
  } catch (error) {
    throw new DuetError("bad_json", `The text is not JSON: ${messageOf(error)}`);
  }
  let depth = 0;
  const marked = text.replace(JSON_TOKEN, (token) => {
    if (token === "]" || token === "}") depth--;
    else if ((token === "[" || token === "{") && ++depth > MAX_DEPTH) {
      throw new DuetError("bad_json", `The JSON is nested more than ${MAX_DEPTH} levels deep.`);
    }
    if (LARGE_DIGITS.test(token) && !Number.isSafeInteger(Number(token))) return `{"${INTEGER}":"${token}"}`;
    return /^-?\d+[.eE]/.test(token) && Number.isInteger(Number(token)) ? `{"${FLOAT}":${token}}` : token;
  });
  return JSON.parse(marked);
}

/** The value as JSON text, which `parseJson` reads back unchanged. */
export function toJson(value: Value): string {
  if (isList(value)) return `[${value.map(toJson).join(", ")}]`;
  if (!isMap(value)) return typeof value === "object" && value !== null ? notation(value) : JSON.stringify(value);
  const members = Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}: ${toJson(item)}`);
  return `{${members.join(", ")}}`;
}

/** Python's `str`: what a router compares and a template prints. */
export function toText(value: Value): string {
  return typeof value === "string" ? value : notation(value);
}

function notation(value: Value): string {
  if (value === null || value === undefined) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value === "string") return quoted(value);
  if (isList(value)) return `[${value.map(notation).join(", ")}]`;
  const number = floatIn(value);
  if (number !== undefined) return floatText(number);
  if (typeof value === "number") return BigInt(value).toString();
  const digits = largeIntegerIn(value);
  if (digits !== undefined) return digits;
  const pairs = Object.entries(value).map(([key, item]) => `${quoted(key)}: ${notation(item)}`);
  return `{${pairs.join(", ")}}`;
}

/** A float as Python writes it: `3.0`, `1e-05`, `1e+16`. */
export function floatText(number: number): string {
  if (Number.isNaN(number)) return "nan";
  if (number < 0 || Object.is(number, -0)) return `-${floatText(-number)}`;
  if (number === Number.POSITIVE_INFINITY) return "inf";
  if (number >= 1e16 || (number > 0 && number < 1e-4)) return number.toExponential().replace(/(?<=e.)\d$/, "0$&");
  return Number.isInteger(number) ? `${number}.0` : String(number);
}

const ESCAPES: Readonly<Record<string, string>> = { "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** The characters that `quoted` may escape. */
export const ESCAPABLE = /(?! )[\\'\p{C}\p{Z}]/gu;

/** A string as Python writes it inside a list or map. */
export function quoted(text: string): string {
  const quote = text.includes("'") && !text.includes('"') ? '"' : "'";
  const escaped = text.replace(ESCAPABLE, (character) => {
    if (character === "'") return quote === "'" ? "\\'" : "'";
    return ESCAPES[character] ?? codePointEscape(character.codePointAt(0) ?? 0);
  });
  return quote + escaped + quote;
}

function codePointEscape(code: number): string {
  const hex = code.toString(16);
  if (code <= 0xff) return `\\x${hex.padStart(2, "0")}`;
  return code <= 0xffff ? `\\u${hex.padStart(4, "0")}` : `\\U${hex.padStart(8, "0")}`;
}

/** For messages: "a string", "a list". */
export function kindOf(value: Value): string {
  if (value === null) return "null";
  if (isList(value)) return "a list";
  if (isMap(value)) return "a map";
  return typeof value === "object" ? "a number" : `a ${typeof value}`;
}
