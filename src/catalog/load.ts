import { resolve } from "node:path";
import semver from "semver";
import { LOCAL_OWNER } from "../core/directory.js";
import { DuetError, relayed } from "../errors.js";
import type { CheckedFile } from "../flow/check.js";
import type { CatalogStore } from "../store/catalog.js";
import type { CatalogContext } from "./context.js";
import { enable, removeConsumer } from "./manage.js";
import { type Published, publish } from "./publish.js";
import { twinsAmong } from "./twins.js";

export interface CatalogFile {
  file: string;
  source: string;
}

export interface Loaded {
  /** The keys of both maps are file names. */
  published: Map<string, Published>;
  refused: Map<string, DuetError>;
}

type Checked = CatalogFile & CheckedFile;

/**
 * Saves a directory of files as the operator, and enables each item in the places that its `enabled_in` lists. Files
 * that name no project are managed by `project`. With `rehome`, all files are.
 */
export async function loadFiles(
  context: CatalogContext,
  catalog: CatalogStore,
  files: readonly CatalogFile[],
  { project, rehome = false }: { project?: string; rehome?: boolean } = {},
): Promise<Loaded> {
  const loaded: Loaded = { published: new Map(), refused: new Map() };
  const attempt = async (file: string, work: () => Promise<unknown>): Promise<void> => {
    try {
      await work();
    } catch (error) {
      if (!(error instanceof DuetError)) throw error;
      loaded.refused.set(
        file,
        error.message.startsWith(file) ? error : new DuetError(relayed(error.code), `${file}: ${error.message}`),
      );
    }
  };

  const checked: Checked[] = [];
  for (const { file, source } of files) {
    await attempt(file, async () => checked.push({ file, source, ...context.compiler.check(file, source) }));
  }
  const deleted = new Set((await catalog.items()).flatMap((item) => (item.deleted ? [item.id] : [])));
  const twins = twinsAmong(checked);
  const wanted = new Map<number, Map<string, { file: string; version: string }>>();
  for (const { file, source, metadata } of inSavingOrder(checked)) {
    // An item that was deleted stays deleted, even though its file is still there.
    if (metadata.id !== undefined && deleted.has(metadata.id)) continue;
    await attempt(file, async () => {
      const twin = twins.get(file);
      if (twin) throw new DuetError("duplicate_item", twin);
      const published = await publish(
        context,
        catalog,
        LOCAL_OWNER,
        { file, source, project },
        { path: resolve(file), rehome },
      );
      loaded.published.set(file, published);
      const places = wanted.get(published.item.id) ?? new Map();
      for (const place of rehome ? [] : metadata.enabledIn)
        places.set(place.toLowerCase(), { file, version: published.version });
      wanted.set(published.item.id, places);
    });
  }

  for (const [itemId, places] of wanted) {
    const consumers = await catalog.consumers({ itemId });
    const home = (await catalog.item(itemId))?.project;
    for (const [place, { file, version }] of places) {
      // A file never pins its own project, and leaves alone a pin that a Maintainer has set there to roll back.
      if (place === home && consumers.some(({ container }) => container === home)) continue;
      const enabling = { itemId, place, version: place === home ? undefined : version, fromFile: true };
      await attempt(file, () => enable(context, catalog, LOCAL_OWNER, enabling));
    }
    for (const consumer of consumers) {
      if (consumer.fromFile && !places.has(consumer.container))
        await removeConsumer(context, catalog, LOCAL_OWNER, consumer);
    }
  }
  return loaded;
}

/** Sorts the files so that older versions come first, and every item comes before the flows that include it. */
function inSavingOrder(files: readonly Checked[]): Checked[] {
  const byVersion = files.toSorted((a, b) =>
    semver.compare(a.metadata.version ?? "0.0.0", b.metadata.version ?? "0.0.0", true),
  );
  const byId = new Map<number | undefined, Checked[]>();
  for (const file of byVersion) byId.set(file.metadata.id, [...(byId.get(file.metadata.id) ?? []), file]);
  const seen = new Set<Checked>();
  const ordered: Checked[] = [];
  const visit = (file: Checked): void => {
    if (seen.has(file)) return;
    seen.add(file);
    for (const include of file.flow?.includes ?? []) {
      if (include.source !== "ai-catalog") continue;
      const pinned = byId
        .get(include.itemId)
        ?.filter(({ metadata }) => (metadata.version ?? include.version) === include.version);
      pinned?.forEach(visit);
    }
    ordered.push(file);
  };
  byVersion.forEach(visit);
  return ordered;
}
