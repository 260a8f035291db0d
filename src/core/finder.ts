import { re2 } from "../flow/re2.js";
import { watched } from "../flow/watchdog.js";

/** Where a line first matches, or -1. */
export type Find = (line: string) => number;

/** Compiles a regular expression for searching lines. Throws if RE2 does not accept it. */
export function finderOf(pattern: string, caseSensitive = false): Find {
  const RE2JS = re2();
  const wanted = watched(() => RE2JS.compile(pattern, caseSensitive ? 0 : RE2JS.CASE_INSENSITIVE));
  return (line) => {
    // Telling whether a line matches is much quicker than telling where.
    const matcher = wanted.test(line) ? wanted.matcher(line) : undefined;
    return matcher?.find() ? matcher.start() : -1;
  };
}
