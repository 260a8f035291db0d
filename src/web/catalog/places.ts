/** Where the start form offers to run an item, and which version would run there. */
import type { ItemDetail, SessionView, StartOptions } from "../../client.js";
import { topLevelGroup } from "../../core/directory.js";

/** A path without a slash is a top-level group's, and digits are a project's id. */
export function placeOf(ref: string): Pick<StartOptions, "project" | "namespace"> {
  if (!ref) return {};
  return /\/|^\d+$/.test(ref) ? { project: ref } : { namespace: ref };
}

/** Where an item is enabled for a path: there, or else in its top-level group. */
export function enablingOf(item: ItemDetail | undefined, path: string): ItemDetail["enabledIn"][number] | undefined {
  const at = (place: string) => item?.enabledIn.find(({ container }) => container === place);
  return at(path.toLowerCase()) ?? at(topLevelGroup(path));
}

/**
 * The projects that are likely to be meant, best first: those of the user's recent sessions in which the item can run,
 * then those in which it is enabled. A foundational item, which is undefined here, can run anywhere.
 */
export function likelyProjects(item: ItemDetail | undefined, recent: readonly SessionView[]): string[] {
  const paths = [
    ...recent.map(({ container }) => container.path).filter((path) => !item || enablingOf(item, path)),
    ...(item?.enabledIn.map(({ container }) => container) ?? []),
    // A private item can run only in its own project, and an agent runs there without being enabled.
    ...(item?.project && (item.visibility === "private" || item.type === "agent") ? [item.project] : []),
  ];
  const groups = recent.flatMap(({ container }) => (container.kind === "group" ? container.path : []));
  return [...new Set(paths)].filter((path) => path.includes("/") && !groups.includes(path));
}
