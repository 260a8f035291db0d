/** The words and figures of an evaluation's report, which the terminal, JUnit and the page share. */
import { type Aspect, MAX_SCORE, type Outcome } from "./evaluation.js";
import {
  type CaseReport,
  type EvaluationReport,
  type EvaluationSummary,
  isGood,
  type Measures,
  type RunReport,
  type Verdict,
} from "./evaluation-report.js";
import { brief, counted } from "./text.js";
import { costText } from "./usage.js";

const FORMATS: Record<keyof Measures, (value: number) => string> = {
  tokens: (tokens) => Math.round(tokens).toLocaleString("en-US"),
  cost: (cost) => costText({ cost, modelCalls: 0, inputTokens: 0, outputTokens: 0 }) ?? "",
  ms: (ms) => `${(ms / 1000).toFixed(ms < 100_000 ? 1 : 0)}s`,
  score: (score) => score.toFixed(1),
};

/** Such as `1,200 → 1,350 (1,300–1,400)`: the original's figure, then the mean and the range of the runs. */
export function measureText(name: keyof Measures, { before, after }: Record<"before" | "after", Measures>): string {
  const sides = [before, after].flatMap(({ tokens, [name]: spread }) => {
    if (!tokens) return [];
    if (!spread) return [name === "cost" ? "unpriced" : "-"];
    const [mean, min, max] = [spread.mean, spread.min, spread.max].map(FORMATS[name]);
    return [min === max ? mean : `${mean} (${min}–${max})`];
  });
  if (!after.tokens) return "-";
  return sides.every((side) => side === "unpriced") ? "unpriced" : sides.join(" → ");
}

/** Empty if the cases run as they are. */
export function changeText({ change: { model, flow, version, agents } }: EvaluationSummary): string {
  const parts = [model && `model ${model}`, flow && `flow ${flow}`, version && `version ${version}`];
  return [...parts, ...agents.map((agent) => `agent ${agent}`)].filter(Boolean).join(", ") || "no change";
}

/** Such as `different in 2 of 3`, if the repeats disagree. */
export function verdictText({ verdict, runs }: CaseReport): string {
  const count = runs.filter((run) => run.verdict === verdict).length;
  return count === runs.length || isGood(verdict) ? verdict : `${verdict} in ${count} of ${runs.length}`;
}

/** What differs or has failed in any run of a case, in a word each. */
export function findingsText({ differences, runs }: CaseReport): string {
  const codes = runs.flatMap(({ failedChecks, error }) => [...failedChecks, ...(error ? [error] : [])]);
  const isLow = runs.some(({ verdict, failedChecks }) => verdict === "failed" && failedChecks.length === 0);
  return [...new Set([...differences, ...codes.map(({ code }) => code), ...(isLow ? ["score"] : [])])].join(", ");
}

export function tallyText({ cases, verdicts, status }: EvaluationReport): string {
  const order: Verdict[] = ["same", "different", "passed", "failed", "error", "pending"];
  const words: Partial<Record<Verdict, string>> = {
    error: "not compared",
    pending: status === "running" ? "pending" : "not run",
  };
  const parts = order.flatMap((verdict) =>
    verdicts[verdict] ? `${verdicts[verdict]} ${words[verdict] ?? verdict}` : [],
  );
  return `${counted(cases.length, "case")}${parts.length > 0 ? `: ${parts.join(", ")}` : ""}.`;
}

export function judgeText({ judge }: EvaluationReport): string | undefined {
  const who = judge?.models.length ? ` (${judge.models.join(", ")})` : "";
  return judge && `Scores, from 1 to ${MAX_SCORE}, are a model's judgement${who}. No person has checked them.`;
}

export function statusText({ status, error }: Outcome): string {
  return status === "failed" && error ? `failed (${error.code})` : status;
}

/** One aspect of an outcome. For `arguments`, only the writes that the `other` outcome lacks are shown. */
export function aspectText(aspect: Aspect, outcome: Outcome, other: Outcome): string {
  switch (aspect) {
    case "status":
      return outcome.error ? `${statusText(outcome)}: ${outcome.error.message}` : outcome.status;
    case "route":
      return outcome.route.join(" → ");
    case "writes":
      return outcome.writes.map(({ tool }) => tool).join(", ") || "none";
    case "arguments":
      return outcome.writes
        .filter((write) => !other.writes.some(({ tool, args }) => tool === write.tool && args === write.args))
        .map(({ tool, args }) => `${tool} ${args}`)
        .join("\n");
    case "answer":
      return outcome.answer ?? "none";
  }
}

/** Why a run is not good, in lines of at most about this length. */
export function explanationOf({ original }: CaseReport, run: RunReport, length: number): string[] {
  const { error, outcome, differences, failedChecks, judgement } = run;
  const before = original?.outcome;
  const compared = (aspect: Aspect): string[] => {
    if (!before || !outcome) return [];
    const [was, now] = [aspectText(aspect, before, outcome), aspectText(aspect, outcome, before)];
    // Two long texts often begin alike, so both are shown from a little before the point where they part.
    let same = 0;
    while (same < was.length && was[same] === now[same]) same++;
    const from = same > length / 2 ? same - length / 4 : 0;
    const part = (text: string): string => `${from > 0 ? "…" : ""}${brief(text.slice(from).toWellFormed(), length)}`;
    return [`${aspect.padEnd(9)}  was  ${part(was)}`, `${"".padEnd(9)}  now  ${part(now)}`];
  };
  return [
    ...(error ? [`${error.code}: ${error.message}`] : []),
    ...differences.flatMap(compared),
    ...failedChecks.flatMap(({ report }) => report.split("\n")),
    ...(judgement?.error ? [`The judge gave no score: ${judgement.error.message}`] : []),
    ...(judgement?.score ? [`A model scored it ${judgement.score}: ${brief(judgement.reason ?? "", 2 * length)}`] : []),
  ];
}
