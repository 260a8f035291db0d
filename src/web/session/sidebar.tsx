import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { chainOf } from "../../api/reading.js";
import type { Outline, SessionDetail, SessionView, Spend, Transcript } from "../../client.js";
import { plain } from "../../core/text.js";
import { cachedShare, costText } from "../../core/usage.js";
import { useAccount } from "../account.js";
import { type LoadState, useLoad } from "../hooks.js";
import { href } from "../router.js";
import { FlowGraph } from "../ui/graph.js";
import { Icon } from "../ui/icon.js";
import { Panel } from "../ui/panel.js";
import { statusLabelOf, TONE_ICONS } from "../ui/status.js";
import { goalGist } from "./given.js";
import { progressOf } from "./progress.js";

interface SidebarProps {
  transcript: Transcript;
  session: SessionView;
  outline: LoadState<Outline>;
}

export function Sidebar({ transcript, session, outline }: SidebarProps): VNode {
  const { sessions } = useAccount();
  const { id, rootId, status, liveDescendants } = session;
  // The panels start folded on a phone. There the sidebar is above the transcript, and would push it out of sight.
  const [open] = useState(() => matchMedia("(min-width: 56rem)").matches);
  const isChanging = status === "running" || liveDescendants > 0 || rootId !== id;
  const asked = session.requests.at(-1)?.requestId;
  const { value: root } = useLoad(() => sessions.show(rootId), [rootId, status, asked], isChanging);
  const usage = root && chainOf(root).find((one) => one.id === id)?.usage;
  const graph = outline.value?.graph;
  return (
    <aside class="stack" aria-label="About this session">
      {session.subject.type === "flow" && (graph || outline.failure) && (
        <Panel title="Flow" open={open}>
          {graph ? (
            <FlowGraph graph={graph} progress={progressOf(graph, transcript, session)} />
          ) : (
            <p class="hint">{outline.failure?.message}</p>
          )}
        </Panel>
      )}
      {transcript.plan.length > 0 && (
        <Panel title="Plan" open={open}>
          <ol class="plan">
            {transcript.plan.map((task) => (
              <li>
                {plain(task.description)} <span class="hint">{plain(task.status.replaceAll("_", " "))}</span>
              </li>
            ))}
          </ol>
        </Panel>
      )}
      {root && root.children.length > 0 && (
        <Panel title="Chained sessions" open={open}>
          <Chain sessions={[root]} current={id} />
        </Panel>
      )}
      {usage && (
        <Panel title="Usage" open={open}>
          <Usage usage={usage} />
        </Panel>
      )}
    </aside>
  );
}

function Chain({ sessions, current }: { sessions: readonly SessionDetail[]; current: number }): VNode {
  return (
    <ul class="chain">
      {sessions.map((session) => {
        const [tone, label] = statusLabelOf(session);
        return (
          <li key={session.id}>
            <a href={href(`sessions/${session.id}`)} aria-current={session.id === current ? "page" : undefined}>
              <span class={`state ${tone}`}>
                <Icon name={TONE_ICONS[tone]} label={label} />
              </span>
              <span class="gist">
                {plain(session.subject.name)}{" "}
                <span class="hint">
                  #{session.id} {goalGist(session)}
                </span>
              </span>
            </a>
            {session.children.length > 0 && <Chain sessions={session.children} current={current} />}
          </li>
        );
      })}
    </ul>
  );
}

function Usage({ usage }: { usage: SessionDetail["usage"] }): VNode {
  if (usage.modelCalls === 0) return <p class="hint">No model has replied.</p>;
  const row = (name: string, { modelCalls, inputTokens, outputTokens }: Spend): VNode => (
    <tr>
      <th scope="row">{plain(name)}</th>
      {[modelCalls, inputTokens, outputTokens].map((count) => (
        <td>{count.toLocaleString("en-US")}</td>
      ))}
    </tr>
  );
  return (
    <>
      <table class="usage">
        <thead>
          <tr>
            {["Agent", "Calls", "Tokens in", "Out"].map((name) => (
              <th scope="col">{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>{usage.agents.map((spend) => row(spend.agent, spend))}</tbody>
        {usage.agents.length > 1 && <tfoot>{row("Total", usage)}</tfoot>}
      </table>
      <p class="hint">
        {cachedShare(usage)} of input cached · {costText(usage) ?? "cost unknown"}
      </p>
    </>
  );
}
