import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { canGoOn, isChatTurn, isOver } from "../../api/reading.js";
import type { SessionView } from "../../client.js";
import { plain } from "../../core/text.js";
import { useAccount } from "../account.js";
import { type LoadFailure, useAction, useLoad, useTitle } from "../hooks.js";
import { href } from "../router.js";
import { Icon } from "../ui/icon.js";
import { ShowsRaw } from "../ui/markdown.js";
import { Pending, Problem, Stale } from "../ui/states.js";
import { StatusBadge, statusLabelOf } from "../ui/status.js";
import { SteadyButton } from "../ui/steady-button.js";
import { Ago } from "../ui/time.js";
import { useFollowed } from "./follow.js";
import { Outcome } from "./outcome.js";
import { RequestCard } from "./request.js";
import { useSteadyScroll } from "./scroll.js";
import { Sidebar } from "./sidebar.js";
import { TranscriptView } from "./transcript.js";
import { WithheldWrites } from "./withheld.js";

export function SessionPage({ id }: { id: number }): VNode {
  const { session, transcript, drafts, failure, refresh } = useFollowed(id);
  const { sessions } = useAccount();
  const outline = useLoad(() => sessions.outline(id), [id]);
  useTitle(session && `${statusLabelOf(session)[1]}: ${plain(session.subject.name)} #${id}`);
  useSteadyScroll();
  const [isRaw, setRaw] = useState(false);
  // A refusal can come later too, when a shared session reads something that closes it to this viewer.
  if (!session || failure?.isOutage === false) return <Pending failure={failure} />;
  return (
    <ShowsRaw.Provider value={isRaw && session.requests.some((request) => !isChatTurn(session, request))}>
      <Heading session={session} failure={failure} onChange={refresh} />
      <div class="page columns session">
        <div class="stack">
          <TranscriptView transcript={transcript} drafts={drafts} session={session} outline={outline.value} />
          {session.dryRun && <WithheldWrites transcript={transcript} session={session} />}
          <Outcome transcript={transcript} session={session} />
          {session.requests.map((request) => (
            <RequestCard key={request.requestId} session={session} request={request} onRaw={setRaw} />
          ))}
        </div>
        <Sidebar transcript={transcript} session={session} outline={outline} />
      </div>
    </ShowsRaw.Provider>
  );
}

function Heading({
  session,
  failure,
  onChange,
}: {
  session: SessionView;
  failure?: LoadFailure;
  onChange(): void;
}): VNode {
  const { sessions } = useAccount();
  const action = useAction();
  const { id, subject, may, parentId, forkedFrom } = session;
  const button = (icon: "stop" | "retry", label: string): VNode => (
    <SteadyButton key={icon} busy={action.busy} onPress={() => action.run(() => sessions[icon](id).then(onChange))}>
      <Icon name={icon} /> {label}
    </SteadyButton>
  );
  const item = session.catalog === "shared" ? (subject.itemId ?? subject.reference) : undefined;
  return (
    <div class="session-heading">
      <div class="page stack">
        <div class="title">
          <div>
            <div class="named">
              <h1>
                {plain(subject.name)} <span class="hint">#{id}</span>
              </h1>
              <span role="status">
                <StatusBadge session={session} />
              </span>
              {session.dryRun && <span class="badge waiting">Dry run</span>}
            </div>
            <p class="facts">
              <span>{session.container.path}</span>
              <span>{session.user}</span>
              <Ago at={session.createdAt} />
              {item && (
                <a href={href(`catalog/${item}`, { version: subject.version })}>
                  {subject.version ? `Version ${subject.version}` : item}
                </a>
              )}
              {parentId && <a href={href(`sessions/${parentId}`)}>Started by #{parentId}</a>}
              {forkedFrom && <a href={href(`sessions/${forkedFrom.sessionId}`)}>Forked from #{forkedFrom.sessionId}</a>}
            </p>
          </div>
          <div class="actions">
            {session.traceUrl && (
              <a
                class="button"
                href={session.traceUrl}
                target="_blank"
                rel="noreferrer"
                title="Open in Temporal's Web UI"
              >
                <Icon name="external" /> Trace
              </a>
            )}
            {may.stop && !isOver(session) && button("stop", "Stop")}
            {may.retry && canGoOn(session) && button("retry", "Retry")}
          </div>
        </div>
        <Stale failure={failure} />
        <Problem failure={action.failure} />
      </div>
    </div>
  );
}
