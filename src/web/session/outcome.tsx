import type { VNode } from "preact";
import { rejectionText } from "../../api/reading.js";
import type { SessionView, Transcript } from "../../client.js";
import { plain } from "../../core/text.js";
import { Icon } from "../ui/icon.js";
import { duration } from "../ui/time.js";
import { Doubts } from "./notes.js";

/** Says how a session has ended. */
export function Outcome({ transcript, session }: { transcript: Transcript; session: SessionView }): VNode | null {
  const { status, error, rejection, createdAt, updatedAt } = session;
  if (status === "finished") {
    return (
      <p class="banner finished">
        <Icon name="check" />
        Finished after {duration(updatedAt - createdAt)}.
      </p>
    );
  }
  if (rejection) {
    return (
      <p class="banner stopped">
        <Icon name="cross" />
        {plain(rejectionText(rejection))}
      </p>
    );
  }
  if (status !== "failed" && status !== "stopped") return null;
  return (
    <>
      <section class={`banner ${status}`} aria-label="Reason">
        <Icon name={status === "failed" ? "alert" : "stop"} />
        <div>
          <strong>{status === "failed" ? "The session failed" : "The session was stopped"}</strong>
          {error && status === "failed" && <code>{error.code}</code>}
          {error && <p>{plain(error.message)}</p>}
        </div>
      </section>
      <Doubts calls={transcript.writesUnderWay} />
    </>
  );
}
