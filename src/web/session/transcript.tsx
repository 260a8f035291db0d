import { type ComponentChildren, Fragment, type VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { UNFINISHED } from "../../api/reading.js";
import type { Call, Draft, Entry, Outline, SessionView, Transcript, Visit } from "../../client.js";
import { ENDED } from "../../core/protocol.js";
import { counted, plain } from "../../core/text.js";
import { pendingCalls, repeatsReply, taskOf } from "../../core/transcript.js";
import { Icon, type IconName } from "../ui/icon.js";
import { Markdown } from "../ui/markdown.js";
import { TONE_ICONS, type Tone } from "../ui/status.js";
import { duration } from "../ui/time.js";
import { Given } from "./given.js";
import { Decision, Note, Retried, Working } from "./notes.js";
import { toneOf } from "./progress.js";
import { Setup, ToolCall } from "./tool-call.js";

/** How much of a long list is drawn when the page opens. */
const TAIL = 100;

const TYPE_ICONS: Record<Entry<"entered">["type"], IconName> = {
  AgentComponent: "agent",
  OneOffComponent: "agent",
  DeterministicStepComponent: "step",
  HumanInputComponent: "person",
  SubFlowComponent: "flow",
};

interface Live {
  session: SessionView;
  drafts: readonly Draft[];
}

type Item = Visit["events"][number] | Call;

export function TranscriptView({
  transcript,
  outline,
  label = "Transcript",
  ...live
}: Live & { transcript: Transcript; outline?: Outline; label?: string }): VNode {
  const { session } = live;
  const { visits, notices, retries } = transcript;
  const early = [...notices, ...retries].filter(({ seq }) => seq < (visits[0]?.entered.seq ?? Infinity));
  return (
    <section class="stack transcript" aria-label={label}>
      <Given session={session} outline={outline} />
      {early
        .toSorted((a, b) => a.seq - b.seq)
        .map((item) => (
          <Row key={item.seq} item={item} pending="stopped" />
        ))}
      <Tail items={visits} noun="visit" draw={(visit) => <VisitBlock visit={visit} {...live} />} />
      {visits.length === 0 && !ENDED.includes(session.status) && <Working text="Waiting for a worker…" />}
    </section>
  );
}

/** Draws the last items of a long list, and all that arrive later. An item that has been drawn is never removed. */
function Tail<One>({ items, noun, draw }: { items: readonly One[]; noun: string; draw(item: One): VNode }): VNode {
  const [start, setStart] = useState(Math.max(0, items.length - TAIL));
  return (
    <>
      {start > 0 && (
        <button type="button" class="earlier" onClick={() => setStart(0)}>
          Show {counted(start, `earlier ${noun}`)}
        </button>
      )}
      {items.slice(start).map((item, index) => (
        <Fragment key={start + index}>{draw(item)}</Fragment>
      ))}
    </>
  );
}

function VisitBlock({ visit, ...live }: Live & { visit: Visit }): VNode | null {
  const { entered, left, name } = visit;
  // An open question is shown further down, in the card that takes its answer.
  if (
    entered.type === "HumanInputComponent" &&
    itemsOf(visit).length === 0 &&
    toneOf(visit, live.session) === "waiting"
  )
    return null;
  return (
    <article class="visit">
      <header>
        <span class="avatar">
          <Icon name={TYPE_ICONS[entered.type]} />
        </span>
        <h2>{plain(name)}</h2>
        {left?.route && (
          <span class="hint route">
            <Icon name="arrow" label="then" /> {plain(left.route)}
          </span>
        )}
        {left && <span class="hint took">{duration(left.at - entered.at)}</span>}
      </header>
      <Items visit={visit} {...live} />
    </article>
  );
}

function Subagent({ task, visit, ...live }: Live & { task: string; visit: Visit }): VNode {
  const { entered, left, name } = visit;
  const tone = toneOf(visit, live.session);
  return (
    <details class="subagent" open>
      <summary>
        <Icon name="chevron" />
        <strong>{plain(name)}</strong>
        <span class="hint">subagent</span>
        {left && <span class="hint took">{duration(left.at - entered.at)}</span>}
        <span class={`state ${tone}`}>
          <Icon name={TONE_ICONS[tone]} label={tone} />
        </span>
      </summary>
      <div class="task">
        <Markdown text={task} />
      </div>
      <Items visit={visit} {...live} />
    </details>
  );
}

function Items({ visit, ...live }: Live & { visit: Visit }): VNode {
  const { entered, left } = visit;
  const tone = toneOf(visit, live.session);
  const isRunning = tone === "running";
  const draft = isRunning ? live.drafts.find(({ thread }) => thread === entered.thread)?.text.trim() : undefined;
  const isCalling = pendingCalls(visit).some(({ subagent }) => !subagent?.left);
  // An included flow's answer is already shown inside that flow.
  const answer = entered.returning ? undefined : left?.answer?.trim();
  const draw = (item: Item): VNode =>
    item.kind === "call" && item.subagent ? (
      <Subagent task={taskOf(item)} visit={item.subagent} {...live} />
    ) : (
      <Row item={item} pending={isRunning || tone === "waiting" ? tone : "stopped"} />
    );
  return (
    <div class="items">
      <Tail items={itemsOf(visit)} noun="step" draw={draw} />
      {answer && !repeatsReply(visit, answer) && <Markdown text={answer} />}
      {draft && <Markdown text={draft} />}
      {isRunning && !isCalling && <Working text={draft ? "Writing…" : "Working…"} />}
      {left?.error && <Note text={left.error.message} tone="failed" />}
    </div>
  );
}

/** The events of a visit that get a row, with each reply's calls after it. */
function itemsOf({ events }: Visit): Item[] {
  return events.flatMap((event): Item[] => {
    if (event.kind === "reply" && !event.rejected) return event.text.trim() ? [event, ...event.calls] : event.calls;
    if (event.kind === "request") return event.answer ? [event] : [];
    if (event.kind === "compacted") return event.summarized ? [event] : [];
    // A model's failure is shown later anyway, as the reason why the subagent or the session failed.
    return event.kind === "notice" && event.code === "model_failed" ? [] : [event];
  });
}

/** `pending` is the tone of a call or a setup that has not ended. */
function Row({ item, pending }: { item: Item; pending: Tone }): ComponentChildren {
  // The transcript updates a call in place, so a row is drawn again only when one of these parts has arrived.
  const { result, request } = item.kind === "call" ? item : {};
  const status = item.kind === "setup" && item.status;
  return useMemo(() => {
    switch (item.kind) {
      case "setup":
        return <Setup setup={item} ended={pending === "stopped"} />;
      case "reply":
        if (!item.rejected) return <Markdown text={item.text.trim()} />;
        return <Note text={`A reply was not accepted: ${item.rejected.replaceAll("_", " ")}.`} tone="waiting" />;
      case "unfinished":
        return (
          <>
            <Markdown text={item.text.trim()} />
            <Note text={UNFINISHED} tone="stopped" />
          </>
        );
      case "retried":
        return <Retried retry={item} />;
      case "notice":
        return <Note text={item.message} tone="waiting" />;
      case "compacted":
        return <Note text="Summarised the earlier conversation." tone="stopped" />;
      case "call":
        // The call that gives a structured answer is left out, because the answer itself follows.
        if (item.outcome === "final_answer") return null;
        return (
          <>
            <ToolCall call={item} pending={pending} />
            {request?.answer && <Decision {...request.answer} />}
            {result?.code === "outcome_unknown" && (
              <Note text={`It is unknown whether ${item.name} took effect.`} tone="waiting" />
            )}
          </>
        );
      case "request":
        return (
          <>
            {!item.repeatsReply && <Markdown text={item.text} />}
            {item.answer && <Decision {...item.answer} />}
          </>
        );
    }
  }, [item, result, request, request?.answer, status, pending]);
}
