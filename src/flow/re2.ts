import { createRequire } from "node:module";
import type { RE2JS } from "re2js";

/**
 * The engine for every pattern that comes from outside. It never backtracks, so it matches in linear time. It
 * is loaded at its first use, because most commands never need it.
 */
export function re2(): typeof RE2JS {
  return createRequire(import.meta.url)("re2js").RE2JS;
}
