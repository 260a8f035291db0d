import { ESCAPABLE, floatIn, floatText, isList, largeIntegerIn, quoted, type Value } from "../values.js";
import { Fault } from "./errors.js";
import { joined, spend, spendOnMatches, spendOnText } from "./limits.js";
import { codePoints } from "./strings.js";

/**
 * A Python value while a template renders: `bigint` is `int`, `number` is `float`, and `undefined` is Jinja's
 * undefined. None of them leads to a JavaScript property or function, which is why a template cannot run code.
 */
export type Data = undefined | null | boolean | bigint | number | string | Data[] | Tuple | Dict;
export type Dict = Map<Data, Data>;

export class Tuple {
  constructor(
    readonly items: Data[],
    /** Attribute names for the items. */
    readonly names: readonly string[] = [],
  ) {}
}

export function fromValue(value: Value | undefined): Data {
  spend(1);
  const number = floatIn(value);
  if (number !== undefined) return number;
  if (typeof value === "number") return BigInt(value);
  if (typeof value !== "object" || value === null) return value;
  const digits = largeIntegerIn(value);
  if (digits !== undefined) return BigInt(digits);
  if (isList(value)) return value.map(fromValue);
  return new Map(Object.entries(value).map(([key, item]) => [key, fromValue(item)]));
}

/** Names the value's type, for an error message. */
export function kindOf(data: Data): string {
  if (data === undefined) return "an undefined value";
  if (data === null) return "None";
  if (typeof data === "bigint") return "an integer";
  if (typeof data === "number") return "a float";
  if (typeof data !== "object") return `a ${typeof data}`;
  if (data instanceof Map) return "a map";
  return data instanceof Tuple ? "a tuple" : "a list";
}

export function expected(wanted: string, found: Data): Fault {
  return new Fault(`expected ${wanted}, but got ${kindOf(found)}`);
}

export function isTrue(data: Data): boolean {
  if (typeof data === "number") return data !== 0;
  return typeof data === "object" && data !== null ? lengthOf(data) > 0 : Boolean(data);
}

/** A boolean counts as an integer. */
export function numberIn(data: Data): bigint | number | undefined {
  if (typeof data === "boolean") return BigInt(data);
  return typeof data === "bigint" || typeof data === "number" ? data : undefined;
}

export function asNumber(data: Data): bigint | number {
  const number = numberIn(data);
  if (number === undefined) throw expected("a number", data);
  return number;
}

/** An integer to count or index with. */
export function asCount(data: Data): number {
  if (typeof numberIn(data) !== "bigint") throw expected("an integer", data);
  return Number(data);
}

export function asString(data: Data): string {
  if (typeof data !== "string") throw expected("a string", data);
  return str(data);
}

export function asDict(data: Data): Dict {
  if (!(data instanceof Map)) throw expected("a map", data);
  return data;
}

export function asKey(data: Data): Data {
  if (Array.isArray(data) || data instanceof Map) throw new Fault(`${kindOf(data)} cannot be a key`);
  if (data instanceof Tuple) for (const item of itemsOf(data)) asKey(item);
  if (typeof data === "string") spendOnText(data.length);
  return data;
}

/** The items of a list or tuple. */
export function listIn(data: Data): Data[] | undefined {
  if (data instanceof Tuple) return data.items;
  return Array.isArray(data) ? data : undefined;
}

export function isIterable(data: Data): boolean {
  return data === undefined || typeof data === "string" || (typeof data === "object" && data !== null);
}

export function lengthOf(data: Data): number {
  if (data === undefined) return 0;
  if (data instanceof Map) return data.size;
  const items = typeof data === "string" ? codePoints(str(data)) : listIn(data);
  if (items === undefined) throw expected("a list, map or string", data);
  return items.length;
}

/** What a loop over `data` visits, as a new list. */
export function itemsOf(data: Data): Data[] {
  spend(lengthOf(data));
  return [...(data instanceof Map ? data.keys() : typeof data === "string" ? data : (listIn(data) ?? []))];
}

export function pairsOf(dict: Dict): Tuple[] {
  spend(2 * dict.size);
  return Array.from(dict, (pair) => new Tuple(pair));
}

/** Python's `str`. It also charges the rendering's meter for one pass over the result. */
export function str(data: Data): string {
  if (data === undefined) return "";
  const text = typeof data === "string" ? data : repr(data);
  spendOnText(text.length);
  return text;
}

/** Python's `repr`. `entries` decides the order of a map's keys. */
export function repr(data: Data, entries: (dict: Dict) => Iterable<[Data, Data]> = (dict) => dict): string {
  if (data === undefined) return "Undefined";
  if (data === null) return "None";
  if (typeof data === "boolean") return data ? "True" : "False";
  if (typeof data === "bigint") return data.toString();
  if (typeof data === "number") return floatText(data);
  if (typeof data === "string") {
    spendOnMatches(str(data), ESCAPABLE);
    return quoted(data);
  }
  const show = (item: Data): string => repr(item, entries);
  if (data instanceof Map) return `{${joined(entries(data), ", ", ([key, item]) => `${show(key)}: ${show(item)}`)}}`;
  if (data instanceof Tuple) return `(${joined(data.items, ", ", show)}${data.items.length === 1 ? "," : ""})`;
  return `[${joined(data, ", ", show)}]`;
}
