import type { VNode } from "preact";
import { counted, plain } from "../../core/text.js";
import type { Transcript } from "../../core/transcript.js";
import { withheldCalls, withheldSummary } from "../../core/withheld.js";
import { Code } from "../ui/code.js";
import { Arguments } from "./arguments.js";

/** What a dry run would have written so far. */
export function WithheldWrites({ transcript }: { transcript: Transcript }): VNode {
  const calls = withheldCalls(transcript);
  return (
    <section class="card withheld stack" aria-label="What would have been written">
      <div>
        <h2>{calls.length > 0 ? `${counted(calls.length, "write")} not made` : "No writes to show"}</h2>
        <p class="hint">This is a dry run. Nothing outside it changes, and its files are thrown away.</p>
      </div>
      {calls.map(({ call, writes }) => (
        <div class="stack write" key={call.ref}>
          <p>
            <code>{plain(call.name)}</code> <span class="hint">{plain(withheldSummary(writes))}</span>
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
