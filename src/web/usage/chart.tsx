import type { VNode } from "preact";
import { DAY_MS, dayOf, type Figures, priceText, tokensIn, type UsageReport } from "../../core/spending.js";
import { counted, plain } from "../../core/text.js";
import { totalSpend } from "../../core/usage.js";

export type Measure = "tokens" | "cost";

/** This many names get a colour of their own, and the rest share one. */
const COLOURS = 5;
/** Past this many days, each bar stands for several, so that it stays wide enough to see on a phone. */
const MAX_BARS = 100;

export function amountOf(measure: Measure, figures: Figures): number {
  return measure === "tokens" ? tokensIn(figures) : (figures.cost ?? 0);
}

/** The class that colours the name with this place in the ranking. */
export function colourOf(rank: number): string {
  return `series-${Math.min(rank, COLOURS)}`;
}

interface ChartProps {
  report: UsageReport;
  measure: Measure;
  /** The report's names, the largest first. */
  ranking: readonly string[];
}

/** A stacked bar for each day. */
export function Chart({ report: { since, until, days, by }, measure, ranking }: ChartProps): VNode {
  const first = Date.parse(dayOf(since));
  const dayCount = Math.ceil((until - first) / DAY_MS);
  const daysPerBar = Math.ceil(dayCount / MAX_BARS);
  const rowsOfBar = Map.groupBy(days, ({ day }) => Math.floor((Date.parse(day) - first) / DAY_MS / daysPerBar));
  const bars = Array.from({ length: Math.ceil(dayCount / daysPerBar) }, (_, index) => ({
    day: dayOf(first + index * daysPerBar * DAY_MS),
    rows: rowsOfBar.get(index) ?? [],
  }));
  const heightOf = (rows: readonly Figures[]): number => rows.reduce((sum, row) => sum + amountOf(measure, row), 0);
  const top = roundUp(Math.max(...bars.map(({ rows }) => heightOf(rows))));
  const ranks = new Map(ranking.map((name, rank) => [name, Math.min(rank, COLOURS)]));
  const title = `${measure === "tokens" ? "Tokens" : "Cost"} ${daysPerBar > 1 ? `every ${daysPerBar} days` : "a day"}`;
  return (
    <figure class="card chart">
      <figcaption class="label">
        {title}, by {by}
      </figcaption>
      <div class="scale hint" aria-hidden="true">
        {[top, top / 2, 0].map((amount) => (
          <span>{scaleText(measure, amount)}</span>
        ))}
      </div>
      <div class="bars" role="img" aria-label={`${title}. The table "Each day" has the figures.`}>
        {bars.map(({ day, rows }) => (
          <div key={day} class="bar" title={`${day}: ${figuresText(rows)}`}>
            {[...Map.groupBy(rows, ({ name }) => ranks.get(name) ?? COLOURS)]
              .sort(([a], [b]) => a - b)
              .map(([rank, own]) => (
                <div
                  class={colourOf(rank)}
                  style={{ height: `${(100 * heightOf(own)) / top}%` }}
                  title={`${day}, ${rank < COLOURS ? plain(ranking[rank] ?? "") : "the others"}: ${figuresText(own)}`}
                />
              ))}
          </div>
        ))}
      </div>
      <div class="dates hint" aria-hidden="true">
        {[...new Set([dayOf(first), dayOf(until - 1)])].map((day) => (
          <span>{day}</span>
        ))}
      </div>
    </figure>
  );
}

function figuresText(rows: readonly Figures[]): string {
  const total = totalSpend(rows);
  return `${counted(tokensIn(total), "token")}, ${priceText(total)}`;
}

function scaleText(measure: Measure, amount: number): string {
  const number = amount.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
  return measure === "cost" ? `$${number}` : number;
}

/** The next round number, whose half is round too. */
function roundUp(amount: number): number {
  if (amount === 0) return 1;
  const power = 10 ** Math.floor(Math.log10(amount));
  return power * ([1, 1.5, 2, 3, 4, 5, 6, 8].find((step) => step * power >= amount) ?? 10);
}
