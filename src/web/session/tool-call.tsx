import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { Call, Entry } from "../../client.js";
import { brief, pairs, plain } from "../../core/text.js";
import { Code, indentedJson } from "../ui/code.js";
import { Icon } from "../ui/icon.js";
import { TONE_ICONS, type Tone } from "../ui/status.js";
import { duration } from "../ui/time.js";
import { Arguments } from "./arguments.js";

/** Shows a call as one line, which opens to its arguments and its result. `pending` is its tone until it has a result. */
export function ToolCall({ call, pending }: { call: Call; pending: Tone }): VNode {
  const { result } = call;
  return (
    <FoldedRow
      name={call.name}
      gist={gistOf(call)}
      ms={result?.ms}
      tone={toneOf(call) ?? pending}
      replay={result?.details?.replay}
    >
      <Arguments name={call.name} args={call.args} details={result?.details ?? call.request?.preview} />
      {result && <Output title={result.ok ? "Result" : "Error"} text={result.text} />}
      {result?.output && !result.text.includes(result.output) && <Output title="Output" text={result.output} />}
    </FoldedRow>
  );
}

/** Shows the project's setup like a call. */
export function Setup({ setup, ended }: { setup: Entry<"setup">; ended: boolean }): VNode {
  const { status, image, output, ms } = setup;
  const tone = status === "running" && ended ? "stopped" : status;
  return (
    <FoldedRow name="setup" gist={image ? `in ${image}` : "with the worker's tools"} ms={ms} tone={tone}>
      <Output title="Output" text={output ?? "It is shown when setup ends."} />
    </FoldedRow>
  );
}

interface FoldedRowProps {
  name: string;
  gist: string;
  ms?: number;
  tone: Tone;
  /** In an evaluation, where the result came from. */
  replay?: "recorded" | "live";
  children: ComponentChildren;
}

function FoldedRow({ name, gist, ms, tone, replay, children }: FoldedRowProps): VNode {
  const [open, setOpen] = useState(false);
  return (
    <details class="call" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon name="chevron" />
        <code>{plain(brief(name))}</code>
        <span class="hint gist">{plain(gist)}</span>
        {replay && <span class={`badge ${replay === "live" ? "waiting" : "stopped"}`}>{replay}</span>}
        {ms !== undefined && <span class="hint took">{duration(ms)}</span>}
        <span class={`state ${tone}`}>
          <Icon name={TONE_ICONS[tone]} label={tone} />
        </span>
      </summary>
      {open && <div class="stack">{children}</div>}
    </details>
  );
}

function Output({ title, text }: { title: string; text: string }): VNode {
  return (
    <div>
      <span class="label">{title}</span>
      <Code text={indentedJson(text) ?? (text || "(empty)")} />
    </div>
  );
}

function toneOf({ result }: Call): Tone | undefined {
  if (result?.code === "rejected" || result?.code === "outcome_unknown") return "stopped";
  return result && (result.ok ? "finished" : "failed");
}

function gistOf({ args }: Call): string {
  if (typeof args === "string") return brief(args, 160);
  return brief(typeof args.file_path === "string" ? args.file_path : pairs(args, 60), 160);
}
