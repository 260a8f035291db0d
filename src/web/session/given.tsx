/** What a session was started with. */
import type { VNode } from "preact";
import { givenInputs, goalHeading } from "../../api/reading.js";
import type { Outline, SessionView } from "../../client.js";
import { brief, plain } from "../../core/text.js";
import { Person } from "./notes.js";

/** The goal on one line. A default is marked, so that it is not taken for somebody's words. */
export function goalGist({ goal, goalIsDefault }: SessionView, length?: number): string {
  return `${goalIsDefault ? "Default goal: " : ""}${plain(brief(goal, length))}`;
}

/** The goal, and the values of the flow's declared inputs exactly as it got them. */
export function Given({ session, outline }: { session: SessionView; outline?: Outline }): VNode {
  const isMessage = session.subject.type === "agent" && !session.goalIsDefault;
  const inputs = givenInputs(outline);
  return (
    <>
      <Person heading={isMessage ? session.user : goalHeading(session)} text={session.goal} />
      {inputs.length > 0 && (
        <section class="said" aria-label="Inputs">
          <span class="label">Inputs</span>
          <dl class="values">
            {inputs.map(({ name, value }) => (
              <>
                <dt>{plain(name)}</dt>
                <dd>
                  <code>{plain(value)}</code>
                </dd>
              </>
            ))}
          </dl>
        </section>
      )}
    </>
  );
}
