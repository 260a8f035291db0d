import { styleText } from "node:util";

export type Style = "bold" | "dim" | "red" | "green" | "yellow" | "blue" | "magenta" | "cyan";

/** What could drive a terminal, or reorder the text on it. Tabs and line feeds are harmless. */
const UNSAFE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Every text from a model, a tool, a user or a file passes through here on its way to the terminal. */
export function plain(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(UNSAFE, "\ufffd");
}

/** A result, on standard output. */
export function print(text: string): void {
  process.stdout.write(`${plain(text)}\n`);
}

/** Progress or advice, on standard error. */
export function say(text: string): void {
  process.stderr.write(`${plain(text)}\n`);
}

/** Exact, since what `plain` would replace is escaped. */
export function printJson(value: unknown): void {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  print(JSON.stringify(value).replace(UNSAFE, escaped));
}

export function paint(stream: NodeJS.WriteStream, style: Style | undefined, text: string): string {
  return style && stream.isTTY && stream.hasColors() ? styleText(style, text, { validateStream: false }) : text;
}

/** The start of a text, on one line. */
export function brief(text: string, length = 80): string {
  const line = text
    .trimStart()
    .slice(0, length * 8)
    .replace(/\s+/g, " ")
    .trimEnd();
  return line.length > length ? `${line.slice(0, length - 1).toWellFormed()}…` : line;
}

/** Aligns cells in columns. */
export function table(rows: readonly (readonly (string | number)[])[], indent = ""): string {
  const cells = rows.map((row) => row.map((cell) => String(cell).replace(/[\t\r\n]+/g, " ")));
  const widths: number[] = [];
  for (const row of cells) for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, cell.length);
  return cells
    .map(
      (row) =>
        indent +
        row
          .map((cell, at) => cell.padEnd(widths[at] ?? 0))
          .join("  ")
          .trimEnd(),
    )
    .join("\n");
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

/** In the local time zone, to the second. */
export function timestamp(at: number): string {
  return new Date(at).toLocaleString("sv-SE");
}

/** A table with a row for each item, or the items as JSON. */
export function printList<Item>(
  items: readonly Item[],
  { json, none }: { json?: boolean; none: string },
  columns: (item: Item) => Record<string, string | number>,
): void {
  const rows = items.map(columns);
  if (json) printJson(items);
  else if (rows[0]) print(table([Object.keys(rows[0]), ...rows.map(Object.values)]));
  else say(none);
}

/** `key=value` on one line, each value cut to a length. */
export function pairs(values: object, length: number): string {
  return Object.entries(values)
    .filter(([, value]) => value !== null && value !== undefined)
    .map(
      ([key, value]) =>
        `${key}=${brief(typeof value === "string" && /^\S+$/.test(value) ? value : JSON.stringify(value), length)}`,
    )
    .join(" ");
}
