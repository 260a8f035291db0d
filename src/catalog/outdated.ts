import type { CatalogStore, Item } from "../store/catalog.js";

/** A flow whose newest version includes older versions of other items. */
export interface OutdatedFlow {
  itemId: number;
  name: string;
  version: string;
  includes: { itemId: number; type: Item["type"]; name: string; pins: string; newest: string }[];
}

/** Finds the outdated flows among `items`. An include counts only if its item is among them too. */
export async function outdatedFlows(catalog: CatalogStore, items: readonly Item[]): Promise<OutdatedFlow[]> {
  const newestOf = new Map<number, Item & { newest: string }>();
  for (const item of items) {
    const [newest] = await catalog.versionNumbers(item.id);
    if (newest) newestOf.set(item.id, { ...item, newest });
  }
  const flows: OutdatedFlow[] = [];
  for (const flow of newestOf.values()) {
    const version = flow.type === "flow" ? await catalog.version(flow.id, flow.newest) : undefined;
    if (!version) continue;
    const includes = (await catalog.dependencies(version.id)).flatMap(({ itemId, version: pins }) => {
      const item = newestOf.get(itemId);
      return item && item.newest !== pins
        ? { itemId, type: item.type, name: item.name, pins, newest: item.newest }
        : [];
    });
    if (includes.length > 0) flows.push({ itemId: flow.id, name: flow.name, version: flow.newest, includes });
  }
  return flows;
}
