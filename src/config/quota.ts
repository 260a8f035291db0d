import { z } from "zod";
import { PERIODS, QUOTA_HOLDERS } from "../core/quotas.js";
import { count, fullPath, word } from "./values.js";

export const quotaSetting = z
  .strictObject({
    per: word(...QUOTA_HOLDERS),
    period: word(...PERIODS),
    tokens: count.optional(),
    /** In US dollars. */
    cost: z.number().positive().optional(),
    /** The percentage of the limit from which people are warned. */
    warn_at: z.number().min(1, "must be a percentage from 1 to 100").max(100).default(80),
    /** The usernames or paths that each have this quota. Default: every user, project or top-level group. */
    only: z.array(fullPath).min(1).optional(),
    except: z.array(fullPath).default([]),
  })
  .refine(({ tokens, cost }) => tokens !== undefined || cost !== undefined, "needs `tokens` or `cost`")
  // A name of the wrong kind would match nothing, and so leave its holder without the quota, or without the exception.
  .superRefine(({ per, only, except }, context) => {
    for (const [key, names = []] of Object.entries({ only, except })) {
      for (const [index, name] of names.entries()) {
        const wanted = misfit(per, name, key === "except" && !only);
        if (wanted) context.addIssue({ code: "custom", path: [key, index], message: `must be ${wanted}` });
      }
    }
  });

/** What the name should have been, if it cannot be that of a holder of the quota. */
function misfit(per: (typeof QUOTA_HOLDERS)[number], name: string, isTopLevel: boolean): string | undefined {
  const isNested = name.includes("/");
  if (per === "user") return isNested ? "a username, since the quota is per user" : undefined;
  if (per === "project") return isNested ? undefined : "a project's full path, since the quota is per project";
  return isNested && isTopLevel ? "a top-level group, since only those have this quota" : undefined;
}

export type QuotaSetting = z.output<typeof quotaSetting>;
