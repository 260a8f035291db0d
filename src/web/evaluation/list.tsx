import type { VNode } from "preact";
import { counted } from "../../core/text.js";
import { useAccount } from "../account.js";
import { useLoad, useTitle } from "../hooks.js";
import { href } from "../router.js";
import { Empty, Pending, Stale } from "../ui/states.js";
import { Ago } from "../ui/time.js";
import { changeLabel, StateBadge } from "./verdict.js";

export function EvaluationsPage(): VNode {
  const { evaluations } = useAccount();
  const { value: listed, failure } = useLoad(() => evaluations.list(), [], true);
  useTitle("Evaluations");
  if (!listed) return <Pending failure={failure} />;
  return (
    <div class="page stack">
      <h1>Evaluations</h1>
      <Stale failure={failure} />
      {listed.length === 0 ? (
        <Empty title="No evaluations yet">
          <p>
            <code>duet eval</code> tries another model, flow or agent on past sessions, and changes nothing.
          </p>
        </Empty>
      ) : (
        <ul class="card rows">
          {listed.map((one) => (
            <li key={one.id}>
              <a class="session-row" href={href(`evaluations/${one.id}`)}>
                <span class="name">Evaluation #{one.id}</span>
                <StateBadge evaluation={one} />
                <span class="gist">{changeLabel(one)}</span>
                <span class="hint where">
                  {one.progress.done} of {counted(one.progress.total, "run")} · {one.user} · <Ago at={one.createdAt} />
                </span>
              </a>
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}
