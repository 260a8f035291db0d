/** The short rows of a transcript: what people said and did, and what Duet remarks. */
import type { VNode } from "preact";
import { DECISIONS, inDoubt, retryWording } from "../../api/reading.js";
import type { Call, Entry } from "../../client.js";
import { plain } from "../../core/text.js";
import type { Retry } from "../../core/transcript.js";
import { Icon, type IconName } from "../ui/icon.js";
import type { Tone } from "../ui/status.js";

export function Decision({ event, text, by }: Entry<"answer">): VNode {
  const heading = event === "response" ? (by ?? "Reply") : `${DECISIONS[event]}${by ? ` (${by})` : ""}`;
  if (text) return <Person heading={heading} text={text} />;
  const decided = `${DECISIONS[event]}${by ? ` by ${by}` : ""}`;
  if (event === "approve") return <Note text={decided} tone="finished" icon="check" />;
  return <Note text={decided} tone="stopped" icon="cross" />;
}

/** What a person typed is shown exactly. As Markdown, it could lose characters that the model did get. */
export function Person({ heading, text }: { heading: string; text: string }): VNode {
  return (
    <div class="said">
      <span class="label">{plain(heading)}</span>
      <p class="typed">{plain(text)}</p>
    </div>
  );
}

export function Retried({ retry }: { retry: Retry }): VNode {
  const { ended, retried } = retryWording(retry);
  return (
    <div class="retried">
      <Note text={ended} tone={retry.status} icon={retry.status === "failed" ? "alert" : "stop"} />
      <Doubts calls={retry.interrupted} />
      <Note text={retried} tone="running" icon="retry" />
    </div>
  );
}

/** The writes that the session's ending left without a result. */
export function Doubts({ calls }: { calls: readonly Call[] }): VNode {
  return (
    <>
      {calls.map((call) => (
        <Note key={call.ref} text={inDoubt(call)} tone="waiting" />
      ))}
    </>
  );
}

export function Note({ text, tone, icon = "alert" }: { text: string; tone: Tone; icon?: IconName }): VNode {
  return (
    <p class={`note ${tone}`}>
      <Icon name={icon} /> <span>{plain(text)}</span>
    </p>
  );
}

export function Working({ text }: { text: string }): VNode {
  return <Note text={text} tone="stopped" icon="spinner" />;
}
