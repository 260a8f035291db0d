import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { isChatTurn } from "../../api/reading.js";
import type { ApprovalAnswer, OpenRequest, SessionView } from "../../client.js";
import { plain } from "../../core/text.js";
import { useAccount } from "../account.js";
import { useAction, useDraft } from "../hooks.js";
import { href } from "../router.js";
import { Field, Form } from "../ui/form.js";
import { Icon } from "../ui/icon.js";
import { Markdown } from "../ui/markdown.js";
import { Problem } from "../ui/states.js";
import { Arguments } from "./arguments.js";

/**
 * Shows an open request and takes its answer. The answer names the request's id, so it cannot settle a request that the
 * person has not seen.
 */
export function RequestCard({ session, request }: { session: SessionView; request: OpenRequest }): VNode {
  const { sessions } = useAccount();
  const { requestId, kind, tool } = request;
  const { run, busy, failure } = useAction();
  const [text = "", setText] = useDraft(requestId);
  const [isWriting, setWriting] = useState(kind === "input" || text !== "");
  const card = useRef<HTMLElement>(null);
  const isChat = isChatTurn(session, request);

  // The card takes the focus only if nothing else has it. The focus never goes to a button, where a stray key could
  // approve.
  useLayoutEffect(() => {
    if (!document.activeElement?.matches("body, main")) return;
    (card.current?.querySelector("textarea") ?? card.current)?.focus({ preventScroll: true });
  }, [isWriting]);

  const decide = (answer: ApprovalAnswer): Promise<unknown> => sessions.approval(session.id, { ...answer, requestId });
  async function send(): Promise<void> {
    if (!text.trim()) return;
    await (kind === "input"
      ? sessions.input(session.id, { requestId, text })
      : decide({ approved: false, message: text }));
    setText(undefined);
  }
  const choice = (label: string, answer: ApprovalAnswer, style?: string): VNode => (
    <button type="button" class={style} aria-disabled={busy} onClick={() => run(() => decide(answer))}>
      {label}
    </button>
  );

  return (
    <section
      ref={card}
      class={`card stack request ${isChat ? "" : "asking"}`}
      tabIndex={-1}
      aria-label={`Request ${requestId}`}
    >
      {!isChat && <Asker session={session} request={request} />}
      {!isChat && (tool ? <Arguments {...tool} details={request.preview} /> : <Markdown text={request.text} />)}
      <Problem failure={failure} />
      {isWriting ? (
        <Form class="stack" onSubmit={() => run(send)}>
          <Field label={kind === "input" ? "Your reply" : "What should change?"}>
            <textarea rows={3} required value={text} onInput={(event) => setText(event.currentTarget.value)} />
          </Field>
          <div class="actions">
            <button type="submit" class="primary" aria-disabled={busy}>
              Send
            </button>
            {kind !== "input" && (
              <button type="button" onClick={() => setWriting(false)}>
                Cancel
              </button>
            )}
            <span class="hint shortcut">Ctrl or ⌘ + Enter sends</span>
          </div>
        </Form>
      ) : (
        <div class="actions">
          {choice("Approve", { approved: true }, "primary")}
          {tool && choice("Always allow this call", { approved: true, remember: true })}
          <button type="button" onClick={() => setWriting(true)}>
            Ask for a change
          </button>
          {choice("Reject", { approved: false }, "danger")}
        </div>
      )}
    </section>
  );
}

function Asker({ session, request }: { session: SessionView; request: OpenRequest }): VNode {
  const { agent, tool, kind, sessionId } = request;
  return (
    <h2>
      <Icon name="clock" />
      <span>
        {plain(agent)}
        {sessionId !== session.id && (
          <>
            {" in "}
            <a href={href(`sessions/${sessionId}`)}>#{sessionId}</a>
          </>
        )}
        {tool ? " wants to run " : kind === "input" ? " has a question" : " asks for your approval"}
        {tool && <code>{plain(tool.name)}</code>}
      </span>
    </h2>
  );
}
