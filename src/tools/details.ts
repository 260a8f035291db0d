import { maskSecrets, redact } from "../core/redact.js";
import type { FileChange, Source, ToolDetails, Withheld } from "../core/tool-details.js";

const MAX_ITEMS = 200;
const MAX_NAME_LENGTH = 1000;
/** For all the diffs of one call together. */
const MAX_DIFF_LENGTH = 64 * 1024;

/** All that a call reported, as the journal keeps it: merged, without secrets, and bounded in size. */
export function cleanDetails(reports: readonly ToolDetails[], secrets: readonly string[]): ToolDetails | undefined {
  const name = (text: string): string => maskSecrets(text, secrets).slice(0, MAX_NAME_LENGTH).toWellFormed();
  const omitted: NonNullable<ToolDetails["omitted"]> = {};
  const firstOf = <Item>(list: keyof typeof omitted, items: readonly Item[]): Item[] | undefined => {
    if (items.length > MAX_ITEMS) omitted[list] = items.length - MAX_ITEMS;
    return reports.some((report) => report[list]) ? items.slice(0, MAX_ITEMS) : undefined;
  };

  let room = MAX_DIFF_LENGTH;
  const cleanChange = ({ path, action, previousPath, added, removed, diff, cut }: FileChange): FileChange => {
    const whole = diff && maskSecrets(diff, secrets).toWellFormed();
    const kept = whole && whole.length > room ? whole.slice(0, whole.lastIndexOf("\n", room) + 1) : whole;
    room = Math.max(0, room - (kept?.length ?? 0));
    return {
      path: name(path),
      action,
      previousPath: previousPath && name(previousPath),
      added,
      removed,
      diff: kept,
      cut: cut || kept !== whole || undefined,
    };
  };

  const cleanWithheld = ({ summary, text, effects }: Withheld): Withheld => {
    const whole = text && maskSecrets(text, secrets);
    const masking = (_: string, value: unknown): unknown =>
      typeof value === "string" ? maskSecrets(value, secrets) : value;
    return {
      summary: name(summary),
      text:
        whole && whole.length > MAX_DIFF_LENGTH ? `${whole.slice(0, MAX_DIFF_LENGTH).toWellFormed()}\n[Cut]` : whole,
      effects: effects && JSON.parse(JSON.stringify(effects, masking)),
    };
  };

  const withheld = reports.flatMap((report) => report.withheld ?? []);
  const created = reports.flatMap((report) => report.created ?? []);
  const changes = reports.flatMap((report) => report.changes ?? []);
  const read = reports.flatMap((report) => report.read ?? []);
  const details: ToolDetails = {
    created: firstOf("created", created)?.map(({ type, title, url }) => ({
      type,
      title: name(redact(title, secrets)),
      url: url && name(url),
    })),
    changes: firstOf("changes", changes)?.map(cleanChange),
    read: firstOf("read", distinct(read))?.map(({ path, confidential }) => ({ path: name(path), confidential })),
    withheld: withheld.length > 0 ? withheld.map(cleanWithheld) : undefined,
    replay: reports.findLast((report) => report.replay)?.replay,
    omitted: Object.keys(omitted).length > 0 ? omitted : undefined,
  };
  return Object.values(details).some(Boolean) ? details : undefined;
}

/** Each source once. The confidential ones come first, so that shortening the list never hides that there were any. */
function distinct(sources: readonly Source[]): Source[] {
  const byPath = new Map<string, Source>();
  for (const source of sources) if (!byPath.get(source.path)?.confidential) byPath.set(source.path, source);
  return [...byPath.values()].sort((a, b) => Number(b.confidential) - Number(a.confidential));
}
