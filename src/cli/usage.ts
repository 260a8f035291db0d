import { amountText, type QuotaStanding } from "../core/quotas.js";
import {
  type Figures,
  priceText,
  tokensIn,
  type UsageQuery,
  type UsageReport,
  unpricedText,
  usageCsv,
  utcTime,
} from "../core/spending.js";
import { type AccountOptions, withAccount } from "./account.js";
import { counted, print, printJson, say, table } from "./output.js";

interface UsageOptions extends AccountOptions, Omit<UsageQuery, "container"> {
  project?: string;
  daily?: boolean;
  csv?: boolean;
}

const STATES = { ok: "", warning: "nearly used up", exceeded: "used up" };

export function usage(options: UsageOptions): Promise<void> {
  const { since, until, by, project: container } = options;
  return withAccount({ ...options, temporalOptional: true }, async (account) => {
    const report = await account.usage.report({ since, until, by, container });
    if (options.csv) return print(usageCsv(report).trimEnd());
    const quotas = await account.usage.quotas({ container, everyone: true });
    if (options.json) return printJson({ ...report, quotas });
    const whose = report.onlyUser ? `, in the sessions of ${report.onlyUser} only` : "";
    const span = `${container ? `in ${container} ` : ""}from ${utcTime(report.since)} to ${until ? utcTime(report.until) : "now"}${whose}`;
    if (report.rows.length === 0) say(`No model was called ${span}.`);
    else
      print(
        [`Model calls ${span}:`, usageTable(report, options), unpricedText(report.total) ?? []].flat().join("\n\n"),
      );
    if (quotas.length > 0) print(`\n${table([["QUOTA OF", "LIMIT", "USED", "RESETS"], ...quotas.map(quotaRow)])}`);
  });
}

function usageTable({ by, rows, days, total }: UsageReport, { daily }: UsageOptions): string {
  const cells = (row: Figures): string[] => [
    ...[row.modelCalls, row.inputTokens, row.cachedInputTokens, row.outputTokens, tokensIn(row)].map((figure) =>
      figure.toLocaleString("en-US"),
    ),
    priceText(row),
  ];
  return table([
    [...(daily ? ["DAY"] : []), by.toUpperCase(), "CALLS", "INPUT", "CACHED", "OUTPUT", "TOKENS", "COST"],
    ...(daily ? days.map((row) => [row.day, row.name, ...cells(row)]) : rows.map((row) => [row.name, ...cells(row)])),
    ["Total", ...(daily ? [""] : []), ...cells(total)],
  ]);
}

function quotaRow({
  per,
  name,
  period,
  measure,
  limit,
  used,
  state,
  uncountedCalls,
  resetsAt,
}: QuotaStanding): string[] {
  const uncounted = uncountedCalls > 0 ? `, and ${counted(uncountedCalls, "unpriced call")}` : "";
  return [
    `${per} ${name}`,
    `${amountText(measure, limit)} a ${period}`,
    `${amountText(measure, used)} (${Math.floor((100 * used) / limit)}%)${uncounted}`,
    utcTime(resetsAt),
    STATES[state],
  ];
}
