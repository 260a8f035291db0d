import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { type Figures, priceText, tokensIn, type UsageReport } from "../../core/spending.js";
import { cachedShare, type Spend, totalSpend } from "../../core/usage.js";
import { Icon } from "../ui/icon.js";

interface TableProps {
  heading: string;
  rows: readonly { title: ComponentChildren; figures: Spend }[];
  total?: Figures;
}

export function FiguresTable({ heading, rows, total }: TableProps): VNode {
  return (
    <table>
      <thead>
        <tr>
          <th scope="col">{heading}</th>
          {["Calls", "Input", "Cached", "Output"].map((name) => (
            <th scope="col" class="detail">
              {name}
            </th>
          ))}
          <th scope="col">Tokens</th>
          <th scope="col">Cost</th>
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <Row {...row} />
        ))}
      </tbody>
      {total && (
        <tfoot>
          <Row title="Total" figures={total} />
        </tfoot>
      )}
    </table>
  );
}

/** The chart's figures as text, for those who cannot point at a bar. The latest day comes first. */
export function DailyTable({ days }: Pick<UsageReport, "days">): VNode {
  const [isOpen, setOpen] = useState(false);
  const rows = [...Map.groupBy(days, ({ day }) => day)].map(([title, own]) => ({ title, figures: totalSpend(own) }));
  return (
    <details class="card figures" onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <Icon name="chevron" /> Each day
      </summary>
      {isOpen && <FiguresTable heading="Day" rows={rows.toReversed()} />}
    </details>
  );
}

function Row({ title, figures }: TableProps["rows"][number]): VNode {
  const number = (amount: number): string => amount.toLocaleString("en-US");
  return (
    <tr>
      <th scope="row">{title}</th>
      <td class="detail">{number(figures.modelCalls)}</td>
      <td class="detail">{number(figures.inputTokens)}</td>
      <td class="detail">{cachedShare(figures)}</td>
      <td class="detail">{number(figures.outputTokens)}</td>
      <td>{number(tokensIn(figures))}</td>
      <td>{priceText(figures)}</td>
    </tr>
  );
}
