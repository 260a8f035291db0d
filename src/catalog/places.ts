/** An item can be public while the project that manages it, and those that use it, are not. */
import { isMap, isNode, isScalar, parseDocument } from "yaml";
import type { Access } from "../access/index.js";
import type { User } from "../core/directory.js";

/** Whether the user may know of the project or top-level group that has this path. */
export async function knowsOf(access: Access, user: User, path: string): Promise<boolean> {
  const principal = access.principal(user);
  if (!path.includes("/")) return principal.belongsTo(path.toLowerCase());
  return (await principal.roleAt(path)) > 0 || (await access.directory.project(path))?.public === true;
}

/** An item's file, without the paths under `project` and `enabled_in` that the user may not know of. */
export async function sourceFor(access: Access, user: User, source: string): Promise<string> {
  const document = parseDocument(source, { version: "1.1", uniqueKeys: false });
  const { contents } = document;
  if (user.admin || !isMap(contents)) return source;
  let shown = source;
  // The keys are replaced from the last to the first, so that the offsets of the earlier ones still hold.
  for (const { key, value } of contents.items.toReversed()) {
    if (!isScalar(key) || !isNode(value) || (key.value !== "project" && key.value !== "enabled_in")) continue;
    const paths = [value.toJS(document) ?? []].flat().map(String);
    const isKnown = await Promise.all(paths.map((path) => knowsOf(access, user, path)));
    if (!isKnown.includes(false)) continue;
    const kept = key.value === "project" ? null : paths.filter((_, index) => isKnown[index]);
    // The range ends after a comment on the value's last line, which may well be about a hidden place.
    const written = source.slice(key.range[0], value.range[2]).trimEnd();
    shown = `${shown.slice(0, key.range[0])}${key.value}: ${JSON.stringify(kept)}${shown.slice(key.range[0] + written.length)}`;
  }
  return shown;
}
