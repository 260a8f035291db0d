import type { VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { DAY_MS, DIMENSIONS, dayOf, type UsageReport, unpricedText, usageCsv } from "../../core/spending.js";
import { plain } from "../../core/text.js";
import { useAccount } from "../account.js";
import { useLoad, useTitle } from "../hooks.js";
import { href, navigate } from "../router.js";
import { Field, Form, typed } from "../ui/form.js";
import { Empty, Pending, Stale } from "../ui/states.js";
import { amountOf, Chart, colourOf, type Measure } from "./chart.js";
import { QuotaList } from "./quotas.js";
import { DailyTable, FiguresTable } from "./tables.js";

const DEFAULT_DAYS = 30;
const FILTERS = ["since", "until", "by", "measure", "project"] as const;

type Filters = Record<(typeof FILTERS)[number], string>;

/** The filters are in the address, so a view can be bookmarked. */
export function UsagePage({ query }: { query: URLSearchParams }): VNode {
  useTitle("Usage");
  const { usage, user } = useAccount();
  const by = DIMENSIONS.find((one) => one === query.get("by")) ?? (user.admin ? "user" : "flow");
  const measure: Measure = query.get("measure") === "cost" ? "cost" : "tokens";
  const until = query.get("until") || dayOf(Date.now());
  const since = query.get("since") || dayOf(Date.now() - (DEFAULT_DAYS - 1) * DAY_MS);
  const container = query.get("project") || undefined;
  const { value, failure } = useLoad(
    () => Promise.all([usage.report({ since, until, by, container }), usage.quotas({ container, everyone: true })]),
    [since, until, by, container],
  );
  const [report, quotas = []] = value ?? [];
  return (
    <div class="page stack">
      <div class="title">
        <h1>Usage</h1>
        {report && report.days.length > 0 && (
          <button type="button" onClick={() => download(report)}>
            Download CSV
          </button>
        )}
      </div>
      <FilterBar filters={{ since, until, by, measure, project: container ?? "" }} />
      <Stale failure={failure} />
      {report ? <Report report={report} measure={measure} /> : !failure && <Pending />}
      {quotas.length > 0 && <QuotaList quotas={quotas} />}
    </div>
  );
}

function FilterBar({ filters }: { filters: Filters }): VNode {
  // What is being typed is kept here, or the report's arrival would put the address's values back.
  const [entered, setEntered] = useState(filters);
  useLayoutEffect(() => setEntered(filters), Object.values(filters));
  function apply(data: FormData): void {
    const to = href("usage", Object.fromEntries(FILTERS.map((name) => [name, typed(data, name)])));
    if (to !== location.pathname + location.search) navigate(to);
  }
  const control = (name: keyof Filters): object => ({
    name,
    value: entered[name],
    onInput: ({ target }: Event) => setEntered({ ...entered, [name]: (target as HTMLInputElement).value }),
    onChange: ({ target }: Event) => {
      const { form } = target as HTMLInputElement;
      // A date field reports each digit of a year that is being typed, and is out of range until the last one.
      if (form?.checkValidity()) form.requestSubmit();
    },
  });
  return (
    <Form class="filters usage-filters" onSubmit={apply}>
      <Field label="From" hint="UTC">
        <input type="date" min="2000-01-01" {...control("since")} />
      </Field>
      <Field label="To" hint="UTC">
        <input type="date" min="2000-01-01" {...control("until")} />
      </Field>
      <Field label="By">
        <select {...control("by")}>
          {DIMENSIONS.map((name) => (
            <option value={name}>{capitalized(name)}</option>
          ))}
        </select>
      </Field>
      <Field label="Chart">
        <select {...control("measure")}>
          <option value="tokens">Tokens</option>
          <option value="cost">Cost</option>
        </select>
      </Field>
      <Field label="Project or group">
        <input placeholder="Anywhere" autocapitalize="off" {...control("project")} />
      </Field>
    </Form>
  );
}

function Report({ report, measure }: { report: UsageReport; measure: Measure }): VNode {
  const { by, total, onlyUser } = report;
  const rows = report.rows.toSorted((a, b) => amountOf(measure, b) - amountOf(measure, a));
  const whose = onlyUser
    ? "These are your own sessions. Name a project or group where you are a Maintainer to see everyone's there."
    : "These are everyone's sessions.";
  if (rows.length === 0) {
    return (
      <Empty title="No model was called in this time">
        <p>{onlyUser && whose}</p>
      </Empty>
    );
  }
  return (
    <>
      <p class="hint">
        {whose} {unpricedText(total)}
      </p>
      {measure === "cost" && total.cost === undefined ? (
        <Empty title="No cost is known">
          <p>
            Whoever runs this server can give each model a <code>price</code> in <code>duet.yml</code>.
          </p>
        </Empty>
      ) : (
        <Chart report={report} measure={measure} ranking={rows.map(({ name }) => name)} />
      )}
      <div class="card figures">
        <FiguresTable
          heading={capitalized(by)}
          rows={rows.map((figures, rank) => ({
            figures,
            title: [<span class={`swatch ${colourOf(rank)}`} />, plain(figures.name)],
          }))}
          total={total}
        />
      </div>
      <DailyTable days={report.days} />
    </>
  );
}

function capitalized(word: string): string {
  return word.replace(/^./, (initial) => initial.toUpperCase());
}

/** Saves the figures that the page shows. Without the byte-order mark, Excel would not read the file as UTF-8. */
function download(report: UsageReport): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", usageCsv(report)], { type: "text/csv" }));
  link.download = `duet-usage-by-${report.by}-${dayOf(report.since)}-to-${dayOf(report.until - 1)}.csv`;
  link.click();
  URL.revokeObjectURL(link.href);
}
