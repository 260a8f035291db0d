/**
 * RE2's time is linear in the text, but it is multiplied by the size of the pattern, and `.{0,999}` is a large one. So
 * whatever matches an outside pattern against outside text runs under this watchdog.
 */
import { createContext, Script } from "node:vm";
import { DuetError } from "../errors.js";
import { re2 } from "./re2.js";

const LIMIT_MS = 3000;
/** The process serves others whenever a filter has run for this long. */
const SLICE_MS = 20;

const CALL = new Script("work()");
let context: { work?: () => unknown } | undefined;

/**
 * Runs synchronous work. If that takes too long, the result is that of `otherwise`, which by default refuses the tool
 * call. The work is cut off wherever it stands, so it must not change anything that outlives it.
 */
export function watched<Result>(work: () => Result, otherwise: () => Result = refuse): Result {
  // The engine is loaded first, so that it is never left half loaded.
  re2();
  context ??= createContext({});
  context.work = work;
  try {
    return CALL.runInContext(context, { timeout: LIMIT_MS });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    return otherwise();
  } finally {
    context.work = undefined;
  }
}

function refuse(): never {
  throw new DuetError(
    "invalid_arguments",
    `Matching took over ${LIMIT_MS / 1000} s. Use a simpler pattern, or search less.`,
  );
}

/** Like `filter`, for a test that matches a pattern. It works in short slices, each of which is watched. */
export async function watchedFilter<Item>(
  items: readonly Item[],
  test: (item: Item) => boolean,
  signal?: AbortSignal,
): Promise<Item[]> {
  const kept: Item[] = [];
  for (let next = 0; next < items.length; ) {
    const until = performance.now() + SLICE_MS;
    watched(() => {
      do {
        const item = items[next++] as Item;
        if (test(item)) kept.push(item);
      } while (next < items.length && performance.now() < until);
    });
    if (performance.now() >= until) await new Promise(setImmediate);
    signal?.throwIfAborted();
  }
  return kept;
}
