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
  .refine(({ tokens, cost }) => tokens !== undefined || cost !== undefined, "needs `tokens` or `cost`");

export type QuotaSetting = z.output<typeof quotaSetting>;
