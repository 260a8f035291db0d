import type { VNode } from "preact";
import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ShownRequest } from "../../api/background.js";
import { isChatTurn } from "../../api/reading.js";
import type { ApprovalAnswer, SessionView } from "../../client.js";
import { plain } from "../../core/text.js";
import { useAccount } from "../account.js";
import { useAction, useDraft } from "../hooks.js";
import { href } from "../router.js";
import { Code } from "../ui/code.js";
import { Field, Form } from "../ui/form.js";
import { Icon } from "../ui/icon.js";
import { Markdown, ShowsRaw } from "../ui/markdown.js";
import { Problem } from "../ui/states.js";
import { SteadyButton } from "../ui/steady-button.js";
import { Arguments } from "./arguments.js";
import { Person } from "./notes.js";

interface Asking {
  session: SessionView;
  request: ShownRequest;
}

/**
 * Shows an open request and takes its answer. The answer names the request's id, so it cannot settle a request that the
 * person has not seen.
 */
export function RequestCard({ session, request, onRaw }: Asking & { onRaw(isRaw: boolean): void }): VNode {
  const { sessions } = useAccount();
  const { may } = session;
  const { requestId, kind, tool } = request;
  const isRaw = useContext(ShowsRaw);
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
    <SteadyButton class={style} busy={busy} onPress={() => run(() => decide(answer))}>
      {label}
    </SteadyButton>
  );

  return (
    <section
      ref={card}
      class={`card stack request ${isChat ? "" : "asking"}`}
      tabIndex={-1}
      aria-label={`Request ${requestId}`}
    >
      {!isChat && (
        <>
          <header>
            <Asker session={session} request={request} />
            <label class="hint raw">
              <input type="checkbox" checked={isRaw} onChange={(event) => onRaw(event.currentTarget.checked)} /> Raw
            </label>
          </header>
          <Question request={request} />
        </>
      )}
      <Problem failure={failure} />
      {!may.answer ? (
        <p class="hint">You can watch this session, but not answer it.</p>
      ) : isWriting ? (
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
          {may.approve && choice("Approve", { approved: true }, "primary")}
          {may.remember && tool && choice("Always allow this call", { approved: true, remember: true })}
          <button type="button" onClick={() => setWriting(true)}>
            Ask for a change
          </button>
          {choice("Reject", { approved: false }, "danger")}
          {!may.approve && <span class="hint">You started this session, so somebody else must approve.</span>}
        </div>
      )}
    </section>
  );
}

function Question({ request: { tool, text, preview, background } }: Pick<Asking, "request">): VNode {
  const isRaw = useContext(ShowsRaw);
  return (
    <>
      {background && <Person heading="Its goal" text={background.goal} />}
      {background?.latest && (
        <div class="background">
          <span class="label">{plain(background.latest.agent)}</span>
          <Markdown text={background.latest.answer} />
        </div>
      )}
      {!tool && <Markdown text={text} />}
      {tool && (isRaw ? <Code text={JSON.stringify(tool.args, null, 2)} /> : <Arguments {...tool} details={preview} />)}
    </>
  );
}

function Asker({ session, request }: Asking): VNode {
  const { agent, tool, kind, sessionId } = request;
  const approval = session.may.approve ? "your approval" : "approval";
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
        {tool ? " wants to run " : kind === "input" ? " has a question" : ` asks for ${approval}`}
        {tool && <code>{plain(tool.name)}</code>}
      </span>
    </h2>
  );
}
