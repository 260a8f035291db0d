import {
  type Aspect,
  type Evaluation,
  type EvaluationBudget,
  type Judgement,
  type Outcome,
  type RunResult,
  runsOf,
} from "./evaluation.js";
import { tokensIn } from "./spending.js";
import { type Spend, totalSpend } from "./usage.js";

/** How a figure varies over the repeats. */
export interface Spread {
  mean: number;
  min: number;
  max: number;
}

/** A figure is absent when nothing has it: `cost` if any call's price is unknown, and `score` without a judge. */
export type Measures = Partial<Record<"tokens" | "cost" | "ms" | "score", Spread>>;

/**
 * Past sessions are `same` or `different`, and flow tests `passed` or `failed`. A score that is too low fails either.
 * The worst verdict comes first.
 */
export const VERDICTS = ["failed", "different", "error", "pending", "passed", "same"] as const;
export type Verdict = (typeof VERDICTS)[number];

export interface RunReport extends Omit<RunResult, "original" | "originalJudgement"> {
  /** Counts from 1. */
  repeat: number;
  verdict: Verdict;
}

export interface CaseReport {
  /** Counts from 1. */
  number: number;
  name: string;
  /** The file of a flow test. */
  file?: string;
  /** The worst of its runs' verdicts. */
  verdict: Verdict;
  differences: Aspect[];
  original?: { sessionId: number; outcome?: Outcome; judgement?: Judgement };
  runs: RunReport[];
  before: Measures;
  after: Measures;
}

export interface EvaluationSummary extends Pick<Evaluation, "id" | "user" | "status" | "createdAt" | "repeat"> {
  /** What was changed. `agents` has entries such as `41@1.1.0`. */
  change: { model?: string; flow?: string; version?: string; agents: string[] };
  progress: { done: number; total: number };
  /** Set when only the command that started it, or `duet eval --resume`, can run it. */
  taskQueue?: string;
}

export interface EvaluationReport extends EvaluationSummary {
  /** It has finished, and every case is the same as its original or has passed. */
  passed: boolean;
  verdicts: Partial<Record<Verdict, number>>;
  ignore: readonly Aspect[];
  budget?: EvaluationBudget;
  /** Every score in the report is the opinion of these models. */
  judge?: { rubric: string; minScore?: number; models: string[]; spend: Spend };
  /** The sums over the cases, and the mean of their scores. Only cases that every repeat has measured are in them. */
  totals: { cases: number; before: Measures; after: Measures };
  /** All that the evaluation has used, with its judge and its unfinished runs. */
  spend: Spend;
  cases: CaseReport[];
  webUrl?: string;
  traceUrl?: string;
}

export function isGood(verdict: Verdict): boolean {
  return verdict === "same" || verdict === "passed";
}

export function summaryOf(evaluation: Evaluation, done: number): EvaluationSummary {
  const { id, user, status, createdAt, repeat, model, flow, version, agents, taskQueue } = evaluation;
  return {
    ...{ id, user, status, createdAt, repeat, taskQueue },
    change: { model, flow: flow?.file, version, agents: agents.map(({ itemId, label }) => `${itemId}@${label}`) },
    progress: { done, total: runsOf(evaluation) },
  };
}

/** `results` is by the number of the run. The cases of the `hidden` sessions are left out. */
export function reportOf(
  evaluation: Evaluation,
  results: ReadonlyMap<number, RunResult>,
  spend: Spend,
  hidden: ReadonlySet<number>,
): EvaluationReport {
  const { status, ignore, budget, judge } = evaluation;
  const all = evaluation.cases.map((_, index) => caseOf(evaluation, index, results));
  const cases = all.filter(({ original }) => !original || !hidden.has(original.sessionId));
  const verdicts: EvaluationReport["verdicts"] = {};
  for (const { verdict } of cases) verdicts[verdict] = (verdicts[verdict] ?? 0) + 1;
  const judgements = [...results.values()].flatMap((one) => [one.judgement ?? [], one.originalJudgement ?? []].flat());
  return {
    ...summaryOf(evaluation, results.size),
    passed: status === "finished" && all.every(({ verdict }) => isGood(verdict)),
    ...{ verdicts, ignore, budget },
    judge: judge && {
      rubric: judge.rubric,
      minScore: judge.minScore,
      models: [...new Set(judgements.flatMap(({ model }) => model ?? []))],
      spend: totalSpend(judgements.flatMap((one) => one.spend ?? [])),
    },
    totals: totalsOf(cases, evaluation.repeat),
    spend,
    cases,
  };
}

function caseOf(evaluation: Evaluation, index: number, results: ReadonlyMap<number, RunResult>): CaseReport {
  const { cases, repeat, judge } = evaluation;
  const planned = cases[index] as Evaluation["cases"][number];
  const own = Array.from({ length: repeat }, (_, round) => results.get(round * cases.length + index));
  const runs = own.map((result, round): RunReport => {
    const { original: _, originalJudgement: __, ...rest } = result ?? { differences: [], failedChecks: [] };
    return { repeat: round + 1, verdict: verdictOf(result, "test" in planned, judge?.minScore), ...rest };
  });
  const original =
    "original" in planned
      ? {
          sessionId: planned.original,
          outcome: own.find((result) => result?.original)?.original,
          judgement: own[0]?.originalJudgement,
        }
      : undefined;
  return {
    number: index + 1,
    name: planned.name,
    file: "test" in planned ? planned.test.file : undefined,
    verdict: VERDICTS.find((verdict) => runs.some((run) => run.verdict === verdict)) ?? "pending",
    differences: [...new Set(runs.flatMap(({ differences }) => differences))],
    original,
    runs,
    before: measuresOf(original?.outcome ? [[original]] : []),
    after: measuresOf(runs.filter(isMeasured).map((run) => [run])),
  };
}

function verdictOf(result: RunResult | undefined, isTest: boolean, minScore: number | undefined): Verdict {
  if (!result) return "pending";
  if (result.error) return "error";
  const score = result.judgement?.score;
  if (result.failedChecks.length > 0 || (minScore && score !== undefined && score < minScore)) return "failed";
  if (result.differences.length > 0) return "different";
  if (minScore && score === undefined) return "error";
  return isTest ? "passed" : "same";
}

type Measured = Pick<RunResult, "outcome" | "judgement" | "error">;

function isMeasured({ outcome, error }: Measured): boolean {
  return outcome !== undefined && !error;
}

/** A flow test has no original, so where there are past sessions, the totals compare only those. */
function totalsOf(all: readonly CaseReport[], repeat: number): EvaluationReport["totals"] {
  const complete = all.filter(({ runs }) => runs.every(isMeasured));
  const compared = complete.filter(({ original }) => original?.outcome);
  const cases = compared.length > 0 ? compared : complete;
  const rounds = Array.from({ length: repeat }, (_, round) => cases.flatMap(({ runs }) => runs[round] ?? []));
  return {
    cases: cases.length,
    before: measuresOf([compared.flatMap(({ original }) => original ?? [])]),
    after: measuresOf(rounds),
  };
}

/** Each round's sessions are added up, and the spread is over the rounds. */
function measuresOf(rounds: readonly (readonly Measured[])[]): Measures {
  const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
  const figures = rounds
    .filter(({ length }) => length > 0)
    .map((round) => {
      const outcomes = round.flatMap(({ outcome }) => outcome ?? []);
      const spend = totalSpend(outcomes.map((outcome) => outcome.spend));
      const scores = round.flatMap(({ judgement }) => judgement?.score ?? []);
      return {
        tokens: tokensIn(spend),
        cost: (spend.pricedCalls ?? 0) === spend.modelCalls ? (spend.cost ?? 0) : undefined,
        ms: sum(outcomes.map(({ ms }) => ms)),
        score: scores.length > 0 ? sum(scores) / scores.length : undefined,
      };
    });
  const spread = (name: keyof Measures): Spread | undefined => {
    const values = figures.flatMap((one) => one[name] ?? []);
    if (values.length === 0 || (name === "cost" && values.length < figures.length)) return undefined;
    return { mean: sum(values) / values.length, min: Math.min(...values), max: Math.max(...values) };
  };
  return { tokens: spread("tokens"), cost: spread("cost"), ms: spread("ms"), score: spread("score") };
}
