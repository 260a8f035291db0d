import { z } from "zod";
import { ASPECTS, MAX_CONCURRENCY, MAX_RUNS, MAX_SCORE } from "../../core/evaluation.js";
import { shortList } from "../../flow/short-list.js";
import { name } from "../params.js";
import { evaluationReport, evaluationSummary } from "../responses/evaluations.js";
import { route } from "../route.js";
import { BASE, nothing, one } from "./common.js";

const runs = z.int().min(1).max(MAX_RUNS);

const start = z.strictObject({
  sessions: shortList(z.int(), MAX_RUNS).optional().describe("The ids of past sessions."),
  of: name.optional().describe("Adds the latest sessions of this catalog id, foundational reference or name."),
  last: runs.optional().describe("How many of them. Default: 20."),
  project: name.optional().describe("Only those of this project."),
  model: name.optional().describe("Only for the operator."),
  version: name.optional().describe("Another version of each session's catalog item."),
  agents: shortList(z.strictObject({ itemId: z.int(), version: name }), 100)
    .optional()
    .describe("Catalog agents to run in these versions, whichever a flow pins."),
  approveNew: z.boolean().optional().describe("Approves tool calls that nobody was asked about in the original."),
  repeat: runs.optional(),
  concurrency: z.int().min(1).max(MAX_CONCURRENCY).optional(),
  budget: z.strictObject({ tokens: z.int().positive().optional(), cost: z.number().positive().optional() }).optional(),
  judge: z
    .strictObject({
      rubric: z.string(),
      model: name.optional().describe("Only for the operator."),
      minScore: z.int().min(1).max(MAX_SCORE).optional(),
    })
    .optional(),
  ignore: shortList(z.enum(ASPECTS)).optional(),
});

export const EVALUATION_ROUTES = [
  route({
    name: "startEvaluation",
    method: "POST",
    path: `${BASE}/evaluations`,
    summary: "Run past sessions again, dry, and compare each with its original",
    params: start,
    starts: true,
    returns: { status: 201, description: "The evaluation, which has just begun.", schema: evaluationSummary },
    handle: (options, { evaluations }) => evaluations.start(options),
  }),
  route({
    name: "listEvaluations",
    method: "GET",
    path: `${BASE}/evaluations`,
    summary: "List the caller's evaluations or, for an admin, everyone's",
    params: nothing,
    returns: { description: "The newest 50.", schema: z.array(evaluationSummary) },
    handle: (_, { evaluations }) => evaluations.list(),
  }),
  route({
    name: "getEvaluation",
    method: "GET",
    path: `${BASE}/evaluations/:id`,
    summary: "Get how far an evaluation is",
    params: one,
    returns: { description: "Its status and progress.", schema: evaluationSummary },
    handle: ({ id }, { evaluations }) => evaluations.progress(id),
  }),
  route({
    name: "getEvaluationReport",
    method: "GET",
    path: `${BASE}/evaluations/:id/report`,
    summary: "Get an evaluation's results so far",
    params: one,
    returns: { description: "Each case with its runs, and the totals.", schema: evaluationReport },
    handle: ({ id }, { evaluations }) => evaluations.report(id),
  }),
  route({
    name: "stopEvaluation",
    method: "POST",
    path: `${BASE}/evaluations/:id/stop`,
    summary: "Stop an evaluation and its sessions",
    params: one,
    returns: { description: "Its status and progress.", schema: evaluationSummary },
    handle: ({ id }, { evaluations }) => evaluations.stop(id),
  }),
];
