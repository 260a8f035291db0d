import { z } from "zod";

/** The most entries in a list that a request gives, such as its context or its tools. */
export const MAX_LIST_LENGTH = 1000;

/** A list whose length is checked first. `z.array().max()` alone would check every entry, and keep each complaint. */
export function shortList<Item>(item: z.ZodType<Item>, maximum = MAX_LIST_LENGTH): z.ZodType<Item[]> {
  return z.preprocess((value, check) => {
    if (Array.isArray(value) && value.length > maximum) check.addIssue(`can have at most ${maximum} entries`);
    return value;
  }, z.array(item).max(maximum));
}
