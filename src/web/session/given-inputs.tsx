import type { VNode } from "preact";
import { givenInputs } from "../../api/reading.js";
import { plain } from "../../core/text.js";
import { useAccount } from "../account.js";
import { useLoad } from "../hooks.js";

/** The values that a flow was started with for its declared inputs, exactly as it got them. */
export function GivenInputs({ sessionId }: { sessionId: number }): VNode | null {
  const { sessions } = useAccount();
  const { value: outline } = useLoad(() => sessions.outline(sessionId), [sessionId]);
  const given = givenInputs(outline);
  if (given.length === 0) return null;
  return (
    <section class="said" aria-label="Inputs">
      <span class="label">Inputs</span>
      <dl class="values">
        {given.map(({ name, value }) => (
          <>
            <dt>{plain(name)}</dt>
            <dd>
              <code>{plain(value)}</code>
            </dd>
          </>
        ))}
      </dl>
    </section>
  );
}
