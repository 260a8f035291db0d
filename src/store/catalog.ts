import type { Selectable } from "kysely";
import { LRUCache } from "lru-cache";
import semver from "semver";
import type { AgentDefinition, CatalogReference, Visibility } from "../flow/types.js";
import type { Database, Db } from "./database.js";
import type { Tables } from "./schema.js";

export const SHARED_CATALOG = "shared";

export interface Item {
  id: number;
  type: "agent" | "flow";
  name: string;
  description: string;
  visibility: Visibility;
  /** The path of the project that manages the item, in lower case. An item with no project belongs to the operator. */
  project?: string;
  deleted: boolean;
}

/** One version of an item. It never changes once it is released. */
export interface Version {
  id: number;
  itemId: number;
  version: string;
  releasedAt: number;
  /** The file as it was saved. */
  source: string;
  /** Where that file was, if the operator loaded it from this machine. */
  path?: string;
  /** The file's parsed content, without the item's metadata. */
  definition: Record<string, unknown>;
  agent?: AgentDefinition;
}

/** An item enabled in a project or a top-level group. */
export interface Consumer {
  id: number;
  itemId: number;
  container: string;
  /** If this is absent, the newest version is used. */
  pinnedVersion?: string;
  /**
   * Whether the item's file enabled it, with `enabled_in`. Such a row is removed when the file stops listing the place.
   */
  fromFile: boolean;
}

/** What was read of released versions, by their ids. A version never changes, and its id is never used again. */
export class VersionCache {
  readonly contents = new LRUCache<number, { scope: string; version: Version }>({
    maxSize: 20_000_000,
    sizeCalculation: ({ version }) => version.source.length + 1,
  });
  readonly dependencies = new LRUCache<number, readonly CatalogReference[]>({ max: 1000 });
}

/** Reads and writes the rows of one catalog. It checks nothing, because the rules are in `catalog/`. */
export class CatalogStore {
  constructor(
    private readonly database: Database,
    readonly scope: string,
    private readonly cache: VersionCache,
    private readonly db: Db = database.db,
  ) {}

  /** Runs `work` in a transaction, while no other change to any catalog is running. */
  change<T>(work: (catalog: CatalogStore) => Promise<T>): Promise<T> {
    // The transaction has a cache of its own, because a version that it releases may yet be rolled back.
    return this.database.exclusively((tx) => work(new CatalogStore(this.database, this.scope, new VersionCache(), tx)));
  }

  async items(ids?: readonly number[]): Promise<Item[]> {
    if (ids?.length === 0) return [];
    const all = this.db.selectFrom("catalog_items").selectAll().where("scope", "=", this.scope).orderBy("id");
    const rows = await (ids ? all.where("id", "in", ids) : all).execute();
    return rows.map((row) => ({
      id: row.id,
      type: row.type as Item["type"],
      name: row.name,
      description: row.description,
      visibility: row.visibility as Visibility,
      project: row.project ?? undefined,
      deleted: row.deleted_at !== null,
    }));
  }

  async item(id: number): Promise<Item | undefined> {
    return (await this.items([id]))[0];
  }

  async saveItem({ id, deleted, project, ...item }: Item): Promise<void> {
    const columns = { ...item, project: project ?? null, deleted_at: deleted ? Date.now() : null };
    await this.db
      .insertInto("catalog_items")
      .values({ scope: this.scope, id, ...columns })
      .onConflict((conflict) => conflict.columns(["scope", "id"]).doUpdateSet(columns))
      .execute();
  }

  /** Newest first. */
  async versionNumbers(itemId: number): Promise<string[]> {
    const rows = await this.db
      .selectFrom("catalog_versions")
      .select("version")
      .where("scope", "=", this.scope)
      .where("item_id", "=", itemId)
      .execute();
    return semver.rsort(
      rows.map((row) => row.version),
      { loose: true },
    );
  }

  async versions(wanted: readonly { itemId: number; version: string }[]): Promise<Version[]> {
    if (wanted.length === 0) return [];
    const rows = await this.db
      .selectFrom("catalog_versions")
      .select("id")
      .where("scope", "=", this.scope)
      .where((where) => where.or(wanted.map(({ itemId, version }) => where.and({ item_id: itemId, version }))))
      .execute();
    const versions = await Promise.all(rows.map(({ id }) => this.versionById(id)));
    return versions.filter((version) => version !== undefined);
  }

  async version(itemId: number, version: string): Promise<Version | undefined> {
    return (await this.versions([{ itemId, version }]))[0];
  }

  async versionById(id: number): Promise<Version | undefined> {
    const cached = this.cache.contents.get(id);
    if (cached?.scope === this.scope) return cached.version;
    const row = await this.db
      .selectFrom("catalog_versions")
      .selectAll()
      .where("scope", "=", this.scope)
      .where("id", "=", id)
      .executeTakeFirst();
    if (!row) return undefined;
    const version = toVersion(row);
    this.cache.contents.set(id, { scope: this.scope, version });
    return version;
  }

  async release(
    { itemId, version, ...content }: Omit<Version, "id" | "releasedAt">,
    references: readonly CatalogReference[],
  ): Promise<void> {
    const { id } = await this.db
      .insertInto("catalog_versions")
      .values({
        scope: this.scope,
        item_id: itemId,
        version,
        content: JSON.stringify(content),
        released_at: Date.now(),
      })
      .returning("id")
      .executeTakeFirstOrThrow();
    if (references.length === 0) return;
    const rows = references.map((reference, position) => ({
      version_id: id,
      position,
      item_type: reference.itemType,
      item_id: reference.itemId,
      version: reference.version,
    }));
    await this.db.insertInto("catalog_dependencies").values(rows).execute();
  }

  /** The items that a flow version includes, in the order of its `include`. */
  async dependencies(versionId: number): Promise<readonly CatalogReference[]> {
    const cached = this.cache.dependencies.get(versionId);
    if (cached) return cached;
    const rows = await this.db
      .selectFrom("catalog_dependencies")
      .selectAll()
      .where("version_id", "=", versionId)
      .orderBy("position")
      .execute();
    const references = rows.map(
      (row): CatalogReference => ({
        source: "ai-catalog",
        itemType: row.item_type as Item["type"],
        itemId: row.item_id,
        version: row.version,
      }),
    );
    this.cache.dependencies.set(versionId, references);
    return references;
  }

  /** The flow versions that include an item. `pins` is the version of the item that each one asks for. */
  dependents(itemId: number): Promise<{ itemId: number; version: string; pins: string }[]> {
    return this.db
      .selectFrom("catalog_dependencies as d")
      .innerJoin("catalog_versions as v", "v.id", "d.version_id")
      .select(["v.item_id as itemId", "v.version as version", "d.version as pins"])
      .where("v.scope", "=", this.scope)
      .where("d.item_id", "=", itemId)
      .orderBy("v.id")
      .execute();
  }

  async consumers(filter: { id?: number; itemId?: number; containers?: readonly string[] }): Promise<Consumer[]> {
    let query = this.db.selectFrom("catalog_consumers").selectAll().where("scope", "=", this.scope).orderBy("id");
    if (filter.id !== undefined) query = query.where("id", "=", filter.id);
    if (filter.itemId !== undefined) query = query.where("item_id", "=", filter.itemId);
    if (filter.containers) query = query.where("container", "in", filter.containers);
    return (await query.execute()).map((row) => ({
      id: row.id,
      itemId: row.item_id,
      container: row.container,
      pinnedVersion: row.pinned_version ?? undefined,
      fromFile: row.from_file === 1,
    }));
  }

  async saveConsumer({ itemId, container, pinnedVersion, fromFile }: Omit<Consumer, "id">): Promise<void> {
    const columns = { pinned_version: pinnedVersion ?? null, from_file: Number(fromFile) };
    await this.db
      .insertInto("catalog_consumers")
      .values({ scope: this.scope, item_id: itemId, container, ...columns })
      .onConflict((conflict) => conflict.columns(["scope", "item_id", "container"]).doUpdateSet(columns))
      .execute();
  }

  async removeConsumer(id: number): Promise<void> {
    await this.db.deleteFrom("catalog_consumers").where("id", "=", id).execute();
  }
}

function toVersion(row: Selectable<Tables["catalog_versions"]>): Version {
  return {
    ...JSON.parse(row.content),
    id: row.id,
    itemId: row.item_id,
    version: row.version,
    releasedAt: row.released_at,
  };
}
