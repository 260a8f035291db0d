/** Matches the characters that could control a terminal or reorder the text on it. Tabs and line feeds are harmless. */
export const UNSAFE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/**
 * Makes text safe to print. All text from a model, a tool, a user or a file goes through this before a person sees it.
 */
export function plain(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(UNSAFE, "\ufffd");
}

/** ECMA-48's three forms: a control sequence such as a colour, a string such as a link or title, and a short escape. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: Every escape sequence starts with the ESC character.
const ESCAPE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])/g;

/** A program's output without what it wrote for a terminal. Node's own function mangles links and window titles. */
export function withoutEscapes(output: string): string {
  return output.replace(ESCAPE, "");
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

/** The most characters that a search or a filter may have. */
export const MAX_SEARCH_LENGTH = 255;

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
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
