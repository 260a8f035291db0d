import type { VNode } from "preact";
import type { EvaluationSummary, Verdict } from "../../core/evaluation-report.js";
import { changeText } from "../../core/evaluation-text.js";
import { plain } from "../../core/text.js";
import { Icon, type IconName } from "../ui/icon.js";
import type { Tone } from "../ui/status.js";

const LOOKS: Record<Verdict, [Tone, IconName]> = {
  same: ["finished", "check"],
  passed: ["finished", "check"],
  different: ["waiting", "alert"],
  failed: ["failed", "cross"],
  error: ["failed", "alert"],
  pending: ["stopped", "clock"],
};

export function VerdictBadge({ verdict, text = verdict }: { verdict: Verdict; text?: string }): VNode {
  const [tone, icon] = LOOKS[verdict];
  return (
    <span class={`badge ${tone}`}>
      <Icon name={icon} />
      {capitalized(text)}
    </span>
  );
}

/** This says whether the evaluation is over, and not how it came out. */
export function StateBadge({ evaluation: { status } }: { evaluation: EvaluationSummary }): VNode {
  return (
    <span class={`badge ${status === "running" ? "running" : "stopped"}`}>
      <Icon name={({ running: "spinner", finished: "check", stopped: "stop" } as const)[status]} />
      {capitalized(status)}
    </span>
  );
}

export function changeLabel(evaluation: EvaluationSummary): string {
  return plain(capitalized(changeText(evaluation) || "the cases as they are"));
}

export function capitalized(text: string): string {
  return text.replace(/^./, (initial) => initial.toUpperCase());
}
