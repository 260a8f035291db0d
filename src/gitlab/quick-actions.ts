const COMMAND = /^\/[\p{L}_][\p{L}\d_-]*(\s|$)/u;
const FENCE = /^(```|~~~)/;

/** The fields of GitLab's REST and GraphQL APIs in which it runs quick actions. */
const MARKDOWN_FIELDS = new Set(["body", "description", "note"]);

/**
 * Makes every line that GitLab could take for a command, such as `/merge`, plain text.
 * Markdown does not show the backslash that is put before it. In a code block it would, so there a space is used.
 * Either disarms the line, so nothing rests on finding the same blocks as GitLab does.
 */
export function neutraliseQuickActions(markdown: string): string {
  let fenced = false;
  // GitLab deletes carriage returns before it looks for commands.
  return markdown
    .replaceAll("\r", "")
    .split("\n")
    .map((line) => {
      if (FENCE.test(line)) fenced = !fenced;
      return COMMAND.test(line) ? `${fenced ? " " : "\\"}${line}` : line;
    })
    .join("\n");
}

/** A replacer for `JSON.stringify`, so that no request can carry a command. */
export function withoutQuickActions(key: string, value: unknown): unknown {
  return typeof value === "string" && MARKDOWN_FIELDS.has(key) ? neutraliseQuickActions(value) : value;
}
