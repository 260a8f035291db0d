import type { VNode } from "preact";
import { amountText, type QuotaStanding, quotaText } from "../../core/quotas.js";
import { utcTime } from "../../core/spending.js";
import { counted } from "../../core/text.js";
import { useAccount } from "../account.js";
import { useLoad } from "../hooks.js";
import { href } from "../router.js";
import { Icon } from "../ui/icon.js";

const TONES = { ok: "running", warning: "waiting", exceeded: "failed" };

/** Warns of the user's fullest quota, if it is nearly or wholly used. It asks again whenever `page` changes. */
export function QuotaBanner({ page }: { page: string }): VNode | null {
  const { usage } = useAccount();
  const fullest = useLoad(() => usage.quotas(), [page]).value?.find(({ state }) => state !== "ok");
  if (!fullest) return null;
  return (
    <aside class="quota-banner" aria-label="Quota">
      <p class={`banner ${TONES[fullest.state]}`}>
        <Icon name="alert" />
        <span>
          {quotaText(fullest)} <a href={href("usage")}>See usage</a>
        </span>
      </p>
    </aside>
  );
}

export function QuotaList({ quotas }: { quotas: readonly QuotaStanding[] }): VNode {
  return (
    <section aria-label="Quotas">
      <h2 class="label">Quotas</h2>
      <ul class="card rows">
        {quotas.map(({ per, name, period, measure, limit, used, state, uncountedCalls, resetsAt }) => (
          <li class={`quota ${TONES[state]}`}>
            <span>
              <strong>{name}</strong> <span class="hint">{per}</span>{" "}
              {state !== "ok" && <span class="badge">{state === "warning" ? "Nearly used up" : "Used up"}</span>}
            </span>
            <span>
              {measure === "tokens" ? used.toLocaleString("en-US") : amountText(measure, used)} of{" "}
              {amountText(measure, limit)} a {period}
            </span>
            <div class="gauge" aria-hidden="true">
              <div style={{ width: `${Math.min(100, (100 * used) / limit)}%` }} />
            </div>
            <span class="hint">
              Resets at {utcTime(resetsAt)}.
              {uncountedCalls > 0 && ` It leaves out ${counted(uncountedCalls, "call")} to models with no known price.`}
            </span>
          </li>
        ))}
      </ul>
    </section>
  );
}
