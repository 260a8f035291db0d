import { z } from "zod";
import { boolean, integer, text } from "./parameters.js";
import { defineTool, type Tool } from "./tool.js";

const getSessionContext = defineTool({
  name: "get_session_context",
  catalogId: 58,
  description: "Get the goal, status, answer and recent activity of another of the user's sessions in this project.",
  privilege: "read_only_gitlab",
  effect: "read",
  input: z.object({ session_id: integer }),
  run: async ({ session_id }, { describeSession }) => JSON.stringify(await describeSession(session_id)),
});

const getPreviousSessionContext = defineTool({
  name: "get_previous_session_context",
  description: getSessionContext.description,
  privilege: "read_only_gitlab",
  effect: "read",
  duetOnly: true,
  input: z.object({ previous_session_id: integer }),
  run: ({ previous_session_id }, context) => getSessionContext.run({ session_id: previous_session_id }, context),
});

const FALSE_POSITIVE_CONFIDENCE = 0.6;

const likelyFalsePositive = z.object({
  vulnerability: z.object({ latestFlag: z.object({ confidenceScore: z.number().min(FALSE_POSITIVE_CONFIDENCE) }) }),
});

const evaluateFalsePositive = defineTool({
  name: "evaluate_vuln_fp_status",
  description:
    "Answer skip_false_positive if a vulnerability is flagged as a likely false positive, else proceed_with_fix.",
  privilege: "read_only_gitlab",
  effect: "read",
  input: z.object({ vulnerability_json: text.describe("The result of get_vulnerability_details") }),
  async run({ vulnerability_json }) {
    try {
      likelyFalsePositive.parse(JSON.parse(vulnerability_json));
      return "skip_false_positive";
    } catch {
      return "proceed_with_fix";
    }
  },
});

/** A tool whose result is its own arguments, for the client that shows the session to act on. */
function echo<Input>(tool: Omit<Tool<Input>, "effect" | "run">): Tool {
  return defineTool({ ...tool, effect: "read", run: async (input) => JSON.stringify(input) });
}

const names = z.array(text).default([]);

const distinctNames = z.array(text).transform((given) => [...new Set(given.flatMap((name) => name.trim() || []))]);

const namesByBoundary = z
  .object({ namespace: distinctNames.optional(), user: distinctNames.optional(), global: distinctNames.optional() })
  .default({});

const clientTools = [
  echo({
    name: "clarification_question",
    description:
      "Offer the user a choice. It does not wait: end your reply after it, and their answer is the next message.",
    input: z.object({
      question: text,
      options: z
        .array(z.object({ id: text, label: text, description: text, recommended: boolean.default(false) }))
        .min(2)
        .max(3),
    }),
  }),
  echo({
    name: "update_form_fields",
    description: "Tick and untick fields of a form that the user has open.",
    privilege: "read_write_gitlab",
    input: z.object({ form_id: text, select: names, clear: names }),
  }),
  echo({
    name: "update_form_permissions",
    description: "Tick and untick permissions in the access token form that the user has open.",
    privilege: "read_write_gitlab",
    input: z.object({ select: names, clear: names }),
  }),
  echo({
    name: "set_form_permissions",
    description: "Tick and untick permissions, by boundary, in the access token form that the user has open.",
    privilege: "read_write_gitlab",
    input: z.object({ select: namesByBoundary, clear: namesByBoundary }),
  }),
];

/** Tools that need neither GitLab nor files. */
export const sessionTools: readonly Tool[] = [
  getSessionContext,
  getPreviousSessionContext,
  evaluateFalsePositive,
  ...clientTools,
];
