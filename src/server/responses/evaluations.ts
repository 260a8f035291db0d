import { z } from "zod";
import { ASPECTS, type FailedCheck, type Judgement, type Outcome } from "../../core/evaluation.js";
import type {
  CaseReport,
  EvaluationReport,
  EvaluationSummary,
  Measures,
  RunReport,
} from "../../core/evaluation-report.js";
import { VERDICTS } from "../../core/evaluation-report.js";
import { type Fields, failure, texts, time } from "./fields.js";
import { spend } from "./sessions.js";

const text = z.string();
const aspects = z.array(z.enum(ASPECTS));
const verdict = z.enum(VERDICTS);

const outcome = z
  .object({
    status: z.enum(["finished", "failed", "stopped", "waiting"]),
    error: failure.optional(),
    route: texts,
    writes: z.array(z.object({ tool: text, args: text.describe("JSON, which is cut if it is very long.") })),
    answer: text.optional(),
    models: texts,
    spend,
    ms: z.number().describe("The time spent in model calls and tools."),
    reads: z.object({ recorded: z.int(), live: z.int() }),
  } satisfies Fields<Outcome>)
  .meta({ id: "Outcome" });

const judgement = z
  .object({
    sessionId: z.int().optional(),
    model: text.optional(),
    score: z.number().optional().describe("The opinion of `model`."),
    reason: text.optional(),
    error: failure.optional(),
    spend: spend.optional(),
  } satisfies Fields<Judgement>)
  .meta({ id: "Judgement" });

const spread = z.object({ mean: z.number(), min: z.number(), max: z.number() }).meta({ id: "Spread" }).optional();
const measures = z
  .object({ tokens: spread, cost: spread, ms: spread, score: spread } satisfies Fields<Measures>)
  .meta({ id: "Measures" });

const run = z.object({
  repeat: z.int(),
  verdict,
  sessionId: z.int().optional(),
  error: failure.optional().describe("Why the run gives no comparison."),
  outcome: outcome.optional(),
  differences: aspects,
  failedChecks: z.array(z.object({ code: text, message: text, report: text } satisfies Fields<FailedCheck>)),
  judgement: judgement.optional(),
} satisfies Fields<RunReport>);

const oneCase = z.object({
  number: z.int(),
  name: text,
  file: text.optional().describe("The file of a flow test."),
  verdict,
  differences: aspects,
  original: z.object({ sessionId: z.int(), outcome: outcome.optional(), judgement: judgement.optional() }).optional(),
  runs: z.array(run),
  before: measures,
  after: measures,
} satisfies Fields<CaseReport>);

const summaryFields = {
  id: z.int(),
  user: text,
  status: z.enum(["running", "finished", "stopped"]),
  createdAt: time,
  repeat: z.int(),
  change: z.object({ model: text.optional(), flow: text.optional(), version: text.optional(), agents: texts }),
  progress: z.object({ done: z.int(), total: z.int() }),
  taskQueue: text.optional().describe("Set when only `duet eval` on one machine can run it."),
} satisfies Fields<EvaluationSummary>;

export const evaluationSummary = z.object(summaryFields).meta({ id: "EvaluationSummary" });

export const evaluationReport = z
  .object({
    ...summaryFields,
    passed: z.boolean(),
    verdicts: z.partialRecord(verdict, z.int()).describe("How many cases have each verdict."),
    ignore: aspects,
    budget: z.object({ tokens: z.number().optional(), cost: z.number().optional() }).optional(),
    judge: z.object({ rubric: text, minScore: z.int().optional(), models: texts, spend }).optional(),
    totals: z.object({ cases: z.int(), before: measures, after: measures }),
    spend: spend.describe("All that the evaluation has used."),
    cases: z.array(oneCase),
    webUrl: text.optional(),
    traceUrl: text.optional(),
  } satisfies Fields<EvaluationReport>)
  .meta({ id: "EvaluationReport" });
