import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { EvaluationReport, Measures } from "../../core/evaluation-report.js";
import { findingsText, judgeText, measureText, tallyText, verdictText } from "../../core/evaluation-text.js";
import { counted, plain } from "../../core/text.js";
import { spendText } from "../../core/usage.js";
import { useAccount } from "../account.js";
import { useAction, useLoad, useTitle } from "../hooks.js";
import { href } from "../router.js";
import { Icon } from "../ui/icon.js";
import { Pending, Problem, Stale } from "../ui/states.js";
import { Ago } from "../ui/time.js";
import { CaseView } from "./case.js";
import { changeLabel, StateBadge, VerdictBadge } from "./verdict.js";

const HEADINGS: Record<keyof Measures, string> = { tokens: "Tokens", cost: "Cost", ms: "Time", score: "Model's score" };

/** The table of an evaluation's cases or, with `?case=`, one of them beside its original. */
export function EvaluationPage({ id, query }: { id: number; query: URLSearchParams }): VNode {
  const { evaluations } = useAccount();
  const [live, setLive] = useState(true);
  const { value: report, failure } = useLoad(() => evaluations.report(id), [id], live);
  useEffect(() => setLive((report?.status ?? "running") === "running"), [report?.status]);
  useTitle(`Evaluation #${id}`);
  if (!report) return <Pending failure={failure} />;
  const wanted = query.get("case");
  const chosen = report.cases.find(({ number }) => String(number) === wanted);
  if (wanted && !chosen)
    return <Pending failure={{ message: `Evaluation ${id} has no case ${wanted}.`, isOutage: false }} />;
  return (
    <div class="page stack evaluation">
      <Stale failure={failure} />
      {chosen ? (
        <CaseView report={report} one={chosen} repeat={Number(query.get("repeat"))} />
      ) : (
        <Overview report={report} />
      )}
    </div>
  );
}

function Overview({ report }: { report: EvaluationReport }): VNode {
  const { evaluations } = useAccount();
  const action = useAction();
  const { id, status, progress, repeat, ignore, spend, traceUrl } = report;
  const notes = [
    report.cases.some(({ original }) => original) && "An arrow leads from the original's figure to the new one.",
    repeat > 1 && `A figure is the mean of ${counted(repeat, "repeat")}, with their range in brackets.`,
    ignore.length > 0 && `Differences in ${ignore.join(", ")} do not count.`,
    judgeText(report),
    `The evaluation has used ${spendText(spend)}.`,
  ];
  return (
    <>
      <div class="title">
        <div>
          <div class="named">
            <h1>
              Evaluation <span class="hint">#{id}</span>
            </h1>
            <span role="status">
              <StateBadge evaluation={report} />
            </span>
          </div>
          <p class="facts">
            <span>{changeLabel(report)}</span>
            <span>{report.user}</span>
            <Ago at={report.createdAt} />
            <a href={href("evaluations")}>All evaluations</a>
          </p>
        </div>
        <div class="actions">
          {traceUrl && (
            <a class="button" href={traceUrl} target="_blank" rel="noreferrer" title="Open in Temporal's Web UI">
              <Icon name="external" /> Trace
            </a>
          )}
          {status === "running" && (
            <button type="button" aria-disabled={action.busy} onClick={() => action.run(() => evaluations.stop(id))}>
              <Icon name="stop" /> Stop
            </button>
          )}
        </div>
      </div>
      <Problem failure={action.failure} />
      {status === "running" ? (
        <label class="progress">
          <progress value={progress.done} max={progress.total} />
          {progress.done} of {counted(progress.total, "run")}
        </label>
      ) : (
        <p class={`banner ${report.passed ? "finished" : "waiting"}`}>
          <Icon name={report.passed ? "check" : "alert"} /> {tallyText(report)}
        </p>
      )}
      <Cases report={report} />
      <p class="hint">{plain(notes.filter(Boolean).join(" "))}</p>
    </>
  );
}

function Cases({ report: { id, cases, totals, judge } }: { report: EvaluationReport }): VNode {
  const measures: (keyof Measures)[] = ["tokens", "cost", "ms", ...(judge ? (["score"] as const) : [])];
  const figures = (of: Parameters<typeof measureText>[1]): VNode[] =>
    measures.map((name) => <td class="figure">{measureText(name, of)}</td>);
  return (
    <div class="card compared">
      <table>
        <thead>
          <tr>
            <th scope="col">Case</th>
            <th scope="col">Result</th>
            {measures.map((name) => (
              <th scope="col" class="figure">
                {HEADINGS[name]}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {cases.map((one) => {
            const liveReads = Math.max(...one.runs.map(({ outcome }) => outcome?.reads.live ?? 0));
            const findings = [findingsText(one), liveReads > 0 && counted(liveReads, "live read")].filter(Boolean);
            return (
              <tr key={one.number}>
                <th scope="row">
                  <a href={href(`evaluations/${id}`, { case: one.number })}>{plain(one.name)}</a>{" "}
                  <span class="hint">{one.original ? `#${one.original.sessionId}` : plain(one.file ?? "")}</span>
                </th>
                <td>
                  <VerdictBadge verdict={one.verdict} text={verdictText(one)} />{" "}
                  <span class="hint">{findings.join("; ")}</span>
                </td>
                {figures(one)}
              </tr>
            );
          })}
        </tbody>
        {totals.cases > 0 && (
          <tfoot>
            <tr>
              <th scope="row" colSpan={2}>
                Total of {counted(totals.cases, "case")}
              </th>
              {figures(totals)}
            </tr>
          </tfoot>
        )}
      </table>
    </div>
  );
}
