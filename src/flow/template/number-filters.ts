import { type Callable, callable, simple } from "./callable.js";
import { asCount, asNumber, type Data, expected, isTrue, numberIn, str } from "./data.js";
import { Fault } from "./errors.js";
import { fixed, truncated } from "./format.js";
import { MAX_DIGITS } from "./limits.js";
import { strip } from "./strings.js";

const DECIMAL = /^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?$/;
const PREFIXES = new Map(Object.entries({ "0b": 2, "0o": 8, "0x": 16 }));

export const NUMBER_FILTERS: Readonly<Record<string, Callable>> = {
  abs: simple((value) => {
    const number = asNumber(value);
    if (typeof number === "number") return Math.abs(number);
    return number < 0 ? -number : number;
  }),

  float: callable({ default: 0 }, (value, args) => toFloat(value) ?? args.default),

  int: callable({ default: 0n, base: 10n }, (value, args) => {
    const exact = typeof value === "string" ? integerIn(value, Number(numberIn(args.base))) : numberIn(value);
    const number = exact ?? toFloat(value);
    return typeof number === "bigint" || (number !== undefined && Number.isFinite(number))
      ? truncated(number)
      : args.default;
  }),

  round: callable({ precision: 0n, method: "common" }, (value, { precision, method }) => {
    const [number, decimals] = [asNumber(value), asCount(precision)];
    const scale = Number(`1e${decimals}`);
    if (method === "ceil" || method === "floor") return Number(truncated(Math[method](Number(number) * scale))) / scale;
    if (method !== "common") throw new Fault("the method must be common, ceil or floor");
    if (decimals >= 0) return typeof number === "bigint" ? number : Number(fixed(number, decimals));
    const rounded = Number(`${fixed(Number(number) / Number(`1e${-decimals}`), 0)}e${-decimals}`);
    return typeof number === "bigint" ? truncated(rounded) : rounded;
  }),

  filesizeformat: callable({ binary: false }, (value, { binary }) => {
    const bytes = toFloat(value);
    if (bytes === undefined) throw expected("a number", value);
    const base = isTrue(binary) ? 1024 : 1000;
    if (bytes < base) return bytes === 1 ? "1 Byte" : `${truncated(bytes)} Bytes`;
    const prefixes = isTrue(binary) ? ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "Zi", "Yi"] : [..."kMGTPEZY"];
    let power = 1;
    while (power < prefixes.length && bytes >= base ** (power + 1)) power++;
    return `${fixed((base * bytes) / base ** (power + 1), 1)} ${prefixes[power - 1]}B`;
  }),
};

/** A number as Python reads it from text: in any case, between spaces, with `_` between digits. */
function numeral(text: string): string {
  return strip(str(text))
    .toLowerCase()
    .replace(/(?<=[\da-f])_(?=[\da-f])/g, "");
}

function toFloat(value: Data): number | undefined {
  if (value === undefined) throw expected("a number or a string", value);
  if (typeof value !== "string") return numberIn(value) === undefined ? undefined : Number(value);
  const text = numeral(value);
  if (/^[-+]?(inf|infinity|nan)$/.test(text)) return Number(text.replace(/inf.*/, "Infinity"));
  return DECIMAL.test(text) ? Number(text) : undefined;
}

function integerIn(text: string, givenBase: number): bigint | undefined {
  const signed = numeral(text);
  const unsigned = signed.replace(/^[-+]/, "");
  const prefixBase = PREFIXES.get(unsigned.slice(0, 2));
  const base = givenBase === 0 ? (prefixBase ?? 10) : givenBase;
  const digits = prefixBase === base ? unsigned.slice(2) : unsigned;
  if (digits === "" || digits.length > MAX_DIGITS) return undefined;
  let integer = 0n;
  for (const character of digits) {
    const digit = Number.parseInt(character, base);
    if (Number.isNaN(digit) || !Number.isInteger(base)) return undefined;
    integer = integer * BigInt(base) + BigInt(digit);
  }
  return signed.startsWith("-") ? -integer : integer;
}
