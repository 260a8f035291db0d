import { type KnownVersion, referencesIn } from "../catalog/offline.js";
import { type CheckOptions, checkFile } from "../flow/check.js";
import type { CatalogReference } from "../flow/types.js";
import { signIn } from "./account.js";

/**
 * Lists the versions in a server's catalog that the user may read. Tools and includes are fetched only for the versions
 * that `references` lead to, since the checker looks at no others.
 */
export async function knownOnServer(
  server: string,
  references: readonly CatalogReference[],
  options: CheckOptions,
): Promise<KnownVersion[]> {
  const { catalog } = await signIn(server);
  const known = new Map<string, KnownVersion>();
  for (const { versions, ...item } of await catalog.list()) {
    for (const version of versions) known.set(`${item.id} ${version}`, { ...item, version, tools: [], includes: [] });
  }
  const pinnedBy = ({ itemId, version }: CatalogReference): KnownVersion | [] =>
    known.get(`${itemId} ${version}`) ?? [];
  // The loop also visits the versions that it adds to the set.
  const wanted = new Set(references.flatMap(pinnedBy));
  for (const one of wanted) {
    const checked = checkFile((await catalog.show(Number(one.id), one.version)).source, options);
    one.tools = checked.agent?.tools ?? [];
    one.includes = referencesIn(checked);
    for (const next of one.includes.flatMap(pinnedBy)) wanted.add(next);
  }
  return [...known.values()];
}
