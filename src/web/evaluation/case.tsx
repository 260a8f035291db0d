import type { VNode } from "preact";
import { ASPECTS, type Aspect, type Judgement, MAX_SCORE, type Outcome } from "../../core/evaluation.js";
import type { CaseReport, EvaluationReport, RunReport } from "../../core/evaluation-report.js";
import { aspectText } from "../../core/evaluation-text.js";
import { plain } from "../../core/text.js";
import { spendText } from "../../core/usage.js";
import { href } from "../router.js";
import { useFollowed } from "../session/follow.js";
import { TranscriptView } from "../session/transcript.js";
import { Code } from "../ui/code.js";
import { Icon } from "../ui/icon.js";
import { Pending, Problem } from "../ui/states.js";
import { duration } from "../ui/time.js";
import { capitalized, changeLabel, VerdictBadge } from "./verdict.js";

type Side = { title: string; sessionId?: number; outcome?: Outcome; judgement?: Judgement };

/** One run of a case. Without a `repeat`, it is the first that has the case's own verdict. */
export function CaseView(props: { report: EvaluationReport; one: CaseReport; repeat: number }): VNode {
  const { report, one, repeat } = props;
  const { runs, original } = one;
  const run = runs[repeat - 1] ?? (runs.find(({ verdict }) => verdict === one.verdict) as RunReport);
  const sides: Side[] = [...(original ? [{ title: "Original", ...original }] : []), { title: "New run", ...run }];
  const link = (query: object): string => href(`evaluations/${report.id}`, { ...query });
  const neighbour = (step: number): CaseReport | undefined => report.cases[report.cases.indexOf(one) + step];
  return (
    <>
      <div class="title">
        <div>
          <div class="named">
            <h1>{plain(one.name)}</h1>
            <VerdictBadge verdict={run.verdict} />
          </div>
          <p class="facts">
            <a href={link({})}>Evaluation #{report.id}</a>
            <span>{changeLabel(report)}</span>
            {one.file && <span>{plain(one.file)}</span>}
          </p>
        </div>
        <div class="actions">
          {Object.entries({ Previous: neighbour(-1), Next: neighbour(1) }).map(
            ([label, other]) =>
              other && (
                <a class="button" href={link({ case: other.number })}>
                  {label} case
                </a>
              ),
          )}
        </div>
      </div>
      {runs.length > 1 && (
        <nav class="repeats" aria-label="Repeats">
          {runs.map((other) => (
            <a
              href={link({ case: one.number, repeat: other.repeat })}
              aria-current={other === run ? "page" : undefined}
            >
              <VerdictBadge verdict={other.verdict} text={`Repeat ${other.repeat}: ${other.verdict}`} />
            </a>
          ))}
        </nav>
      )}
      <Problem failure={run.error && { message: run.error.message, isOutage: false }} />
      {run.failedChecks.map((check) => (
        <Code text={check.report} />
      ))}
      {run.outcome && <Comparison sides={sides} differences={run.differences} />}
      <div class="sides">
        {sides.map(({ title, sessionId }) => (
          <div class="stack">
            <h2>
              {title} {sessionId && <a href={href(`sessions/${sessionId}`)}>#{sessionId}</a>}
            </h2>
            {sessionId ? (
              <SideTranscript key={sessionId} id={sessionId} label={title} />
            ) : (
              <p class="hint">There is no result.</p>
            )}
          </div>
        ))}
      </div>
    </>
  );
}

function Comparison({ sides, differences }: { sides: Side[]; differences: readonly Aspect[] }): VNode {
  const row = (title: string, cell: (outcome: Outcome, side: Side) => VNode | string, differs = false): VNode => (
    <tr class={differs ? "waiting differs" : undefined}>
      <th scope="row">
        {title} {differs && <Icon name="alert" label="differs" />}
      </th>
      {sides.map((side) => (
        <td>{side.outcome && cell(side.outcome, side)}</td>
      ))}
    </tr>
  );
  const otherThan = (own: Outcome): Outcome => sides.find(({ outcome }) => outcome !== own)?.outcome ?? own;
  const aspects = ASPECTS.filter((aspect) => aspect !== "arguments" || differences.includes(aspect));
  return (
    <div class="card compared aspects">
      <table>
        <thead>
          <tr>
            <td />
            {sides.map(({ title }) => (
              <th scope="col">{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {aspects.map((aspect) =>
            row(
              capitalized(aspect),
              (outcome) => <div class="clamped">{plain(aspectText(aspect, outcome, otherThan(outcome)))}</div>,
              differences.includes(aspect),
            ),
          )}
          {row("Model", ({ models }) => plain(models.join(", ") || "none"))}
          {row("Used", ({ spend, ms }) => `${spendText(spend)}, ${duration(ms)}`)}
          {row("Reads", ({ reads }, { title }) =>
            title === "Original" ? "" : `${reads.recorded} recorded, ${reads.live} live`,
          )}
          {sides.some(({ judgement }) => judgement) &&
            row("Model's score", (_, { judgement }) => <Score {...judgement} />)}
        </tbody>
      </table>
    </div>
  );
}

function Score({ score, reason = "", model, error, sessionId }: Judgement): VNode {
  return (
    <>
      {score && (
        <strong>
          {score} of {MAX_SCORE}.{" "}
        </strong>
      )}
      {plain(error ? `No score: ${error.message}` : reason)}{" "}
      {sessionId && (
        <a class="hint" href={href(`sessions/${sessionId}`)}>
          Judged by {plain(model ?? "a model")}
        </a>
      )}
    </>
  );
}

function SideTranscript({ id, label }: { id: number; label: string }): VNode {
  const { session, transcript, drafts, failure } = useFollowed(id);
  if (session) return <TranscriptView transcript={transcript} drafts={drafts} session={session} label={label} />;
  return failure ? <Problem failure={failure} /> : <Pending />;
}
