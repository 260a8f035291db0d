import type { Outcome } from "../../core/evaluation.js";
import { type CaseReport, type EvaluationReport, isGood, type Measures } from "../../core/evaluation-report.js";
import {
  explanationOf,
  findingsText,
  judgeText,
  measureText,
  tallyText,
  verdictText,
} from "../../core/evaluation-text.js";
import { spendText } from "../../core/usage.js";
import { junitXml } from "../../testing/flow-tests/junit.js";
import { brief, counted, print, say, table } from "../output.js";

const LENGTH = { name: 32, terminal: 100, junit: 2000 };

export function printReport(report: EvaluationReport): void {
  const { id, cases, totals, judge, repeat, status, spend, webUrl } = report;
  const measures: (keyof Measures)[] = ["tokens", "cost", "ms", ...(judge ? (["score"] as const) : [])];
  const heading = [
    "CASE",
    "RESULT",
    "IN",
    "STATUS",
    "WRITES",
    "LIVE READS",
    "TOKENS",
    "COST",
    "TIME",
    ...(judge ? ["MODEL'S SCORE"] : []),
  ];
  const rows = cases.map((one) => [
    titleOf(one, LENGTH.name),
    verdictText(one),
    findingsText(one),
    sidesText(one, ({ status }) => status),
    sidesText(one, ({ writes }) => String(writes.length)),
    Math.max(...one.runs.map(({ outcome }) => outcome?.reads.live ?? 0)) || "",
    ...measures.map((name) => measureText(name, one)),
  ]);
  const total = [`Total of ${totals.cases}`, "", "", "", "", "", ...measures.map((name) => measureText(name, totals))];
  print(table([heading, ...rows, ...(totals.cases > 0 ? [total] : [])]));

  for (const one of cases) {
    const run = one.runs.find(({ verdict }) => verdict === one.verdict);
    if (!run || isGood(run.verdict) || run.verdict === "pending") continue;
    const lines = explanationOf(one, run, LENGTH.terminal).map((line) => `  ${line}`);
    print(["", `${titleOf(one)}${run.sessionId ? ` (run as session ${run.sessionId})` : ""}`, ...lines].join("\n"));
  }
  const notes = [
    `${status === "stopped" ? `Evaluation ${id} was stopped. ` : ""}${tallyText(report)}`,
    repeat > 1 && `A figure is the mean of ${counted(repeat, "repeat")}, with their range in brackets.`,
    judgeText(report),
    `The evaluation used ${spendText(spend)}.`,
    webUrl && `Both transcripts, side by side: ${webUrl}`,
  ];
  print(["", ...notes.filter(Boolean)].join("\n"));
}

/** A model that was named and then never asked would otherwise look like one that makes no difference. */
export function warnIfNotAsked({ change: { model }, cases }: EvaluationReport): void {
  const outcomes = cases.flatMap(({ runs }) => runs.flatMap(({ outcome }) => outcome ?? []));
  const asked = [...new Set(outcomes.flatMap(({ models }) => models))];
  if (model && asked.length > 0 && !asked.some((one) => one.toLowerCase() === model.toLowerCase()))
    say(`warning: ${model} answered in no run. ${asked.join(", ")} did: see model_tags in duet.yml.`);
}

/** A fact of the original and then of the runs, such as `finished → failed`. It is said once if they all agree. */
function sidesText({ original, runs }: CaseReport, factOf: (outcome: Outcome) => string): string {
  const after = [...new Set(runs.flatMap(({ outcome }) => (outcome ? factOf(outcome) : [])))].join("/");
  const before = original?.outcome && factOf(original.outcome);
  return before && before !== after ? `${before} → ${after}` : after;
}

/** One test case for each case. It fails with every run that was not good. */
export function junitOf({ cases, repeat }: EvaluationReport): string {
  const results = cases.map((one) => ({
    name: one.original ? titleOf(one) : one.name,
    file: one.file ?? "sessions",
    ms: Math.round(one.after.ms?.mean ?? 0),
    faults: one.runs
      .filter(({ verdict }) => !isGood(verdict))
      .map((run) => {
        const alone = { ...one, differences: run.differences, runs: [run] };
        const summary = [run.verdict === "pending" ? "not run" : run.verdict, findingsText(alone)].filter(Boolean);
        const message = `${repeat > 1 ? `Repeat ${run.repeat}: ` : ""}${summary.join(": ")}`;
        return { code: run.verdict, message, details: explanationOf(one, run, LENGTH.junit) };
      }),
  }));
  return junitXml(results, "duet eval");
}

function titleOf({ name, file, original }: CaseReport, length?: number): string {
  if (original) return `#${original.sessionId} ${brief(name, length)}`;
  return length ? brief(name, length) : `${file} › ${name}`;
}
