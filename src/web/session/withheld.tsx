import type { VNode } from "preact";
import { chainOf } from "../../api/reading.js";
import type { SessionView } from "../../client.js";
import { counted, plain } from "../../core/text.js";
import type { Transcript } from "../../core/transcript.js";
import { withheldCalls, withheldIn, withheldSummary } from "../../core/withheld.js";
import { useAccount } from "../account.js";
import { useLoad } from "../hooks.js";
import { href } from "../router.js";
import { Code } from "../ui/code.js";
import { Problem } from "../ui/states.js";
import { Arguments } from "./arguments.js";

/** What a dry run and the sessions that it started would have written so far. */
export function WithheldWrites({ transcript, session }: { transcript: Transcript; session: SessionView }): VNode {
  const { sessions } = useAccount();
  const { id, status, liveDescendants } = session;
  const { value: ofChildren = [], failure } = useLoad(
    async () => withheldIn(chainOf(await sessions.show(id)).slice(1), sessions),
    [id, status],
    liveDescendants > 0,
  );
  const calls = [...withheldCalls(transcript).map((one) => ({ ...one, sessionId: id })), ...ofChildren];
  return (
    <section class="card withheld stack" aria-label="What would have been written">
      <div>
        <h2>{calls.length > 0 ? `${counted(calls.length, "write")} not made` : "No writes to show"}</h2>
        <p class="hint">This is a dry run. Nothing outside it changes, and its files are thrown away.</p>
      </div>
      <Problem failure={failure?.isOutage ? undefined : failure} />
      {calls.map(({ call, writes, sessionId }) => (
        <div class="stack write" key={`${sessionId} ${call.ref}`}>
          <p>
            <code>{plain(call.name)}</code> <span class="hint">{plain(withheldSummary(writes))}</span>{" "}
            {sessionId !== id && <a href={href(`sessions/${sessionId}`)}>in #{sessionId}</a>}
          </p>
          {writes.some(({ text }) => text) ? (
            writes.map(({ text }) => text && <Code text={text} />)
          ) : (
            <Arguments name={call.name} args={call.args} details={call.result?.details} />
          )}
        </div>
      ))}
    </section>
  );
}
