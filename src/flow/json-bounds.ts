/**
 * The bounds on JSON that comes from outside. A few megabytes can hold millions of values, which take a gigabyte once
 * they are parsed and checked, or nesting that overflows the stack of whatever walks it.
 */
export const MAX_DEPTH = 200;
/** The most entries in one list or object. */
export const MAX_ENTRIES = 10_000;
/** A webhook's payload of the largest size, such as a pipeline with thousands of jobs, has fewer values than this. */
const MAX_VALUES = 250_000;

/**
 * Says which bound a JSON text is past, in words that follow the text's name, or gives undefined. It builds no value,
 * and does not check the syntax.
 */
export function excessIn(json: string, maxEntries = MAX_ENTRIES): string | undefined {
  /** For each list or object that is open, its entries so far. */
  const open: number[] = [];
  let values = 0;
  let inString = false;
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') inString = !inString;
    else if (inString) at += character === "\\" ? 1 : 0;
    else if (character === "]" || character === "}") open.pop();
    else if (character === "[" || character === "{" || character === ",") {
      const entries = character === "," ? (open.pop() ?? 0) + 1 : 1;
      if (open.push(entries) > MAX_DEPTH) return `is nested too deeply: the limit is ${MAX_DEPTH} levels`;
      if (entries > maxEntries)
        return `has a list or an object with more than ${maxEntries.toLocaleString("en")} entries`;
      if (++values > MAX_VALUES) return "has more than 250,000 values";
    }
  }
  return undefined;
}
