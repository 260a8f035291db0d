import type { Place } from "../access/index.js";
import { readCatalogFiles } from "../catalog/files.js";
import { type Foundational, foundationalItems } from "../catalog/foundational.js";
import { type Loaded, loadFiles } from "../catalog/load.js";
import { consumerFor, disable, type Enabling, enable, readableItem, softDelete } from "../catalog/manage.js";
import { type OutdatedFlow, outdatedFlows } from "../catalog/outdated.js";
import { knowsOf, sourceFor } from "../catalog/places.js";
import { type Published, publish, type Submission } from "../catalog/publish.js";
import { type Staged, type Staging, stage } from "../catalog/stage.js";
import { canRead } from "../catalog/visibility.js";
import { LOCAL_OWNER, topLevelGroup } from "../core/directory.js";
import { DuetError } from "../errors.js";
import type { AuditEvent, AuditFilter } from "../store/audit.js";
import { type CatalogStore, type Consumer, type Item, SHARED_CATALOG } from "../store/catalog.js";
import { type Caller, requireAdmin } from "./context.js";
import { itemOutline, type Outline } from "./outline.js";

/** An item as one user sees it. It has no `project` if the user cannot see that project. */
export interface ItemView extends Omit<Item, "deleted"> {
  /** The item's versions, newest first. */
  versions: string[];
  /** The places where the item is enabled. Places that the user cannot see are left out. */
  enabledIn: Omit<Consumer, "itemId" | "fromFile">[];
}

/** One end of a dependency. An item that the user may not read has no name. */
export interface Relation {
  itemId: number;
  version: string;
  name?: string;
}

/** A version of a flow that includes an item. */
export interface Dependent extends Relation {
  /** The version of the item that it includes. */
  pins: string;
  /** Whether this is the flow's newest version. */
  current: boolean;
  /** The places that are pinned to this version of the flow, of those that the user can see. */
  pinnedIn: string[];
}

export interface ItemDetail extends ItemView {
  version: string;
  versionId: number;
  source: string;
  uses: Relation[];
  /** The flow versions that include this item, of those that the user may read. */
  usedBy: Dependent[];
}

/** The catalog as one person may see and change it. */
export class Catalog {
  readonly #rows: CatalogStore;

  constructor(private readonly caller: Caller) {
    this.#rows = caller.services.store.catalog(SHARED_CATALOG);
  }

  /**
   * Lists the items that the user may read. With `place`, it lists only those enabled there, each with the consumer
   * that enables it.
   */
  async list({ type, place }: { type?: Item["type"]; place?: Place } = {}): Promise<ItemView[]> {
    const container = place && (await this.caller.services.access.container(this.caller.user, place));
    const consumers = await this.#rows.consumers({
      containers: container && [container.path.toLowerCase(), topLevelGroup(container.path)],
    });
    const views: ItemView[] = [];
    for (const item of await this.#readable()) {
      const own = consumers.filter(({ itemId }) => itemId === item.id);
      const covering = container && consumerFor(own, container);
      if ((type && item.type !== type) || (container && !covering)) continue;
      views.push(await this.#view(item, covering ? [covering] : await this.#visible(own)));
    }
    return views;
  }

  /** Lists the flows and agents that ship with Duet. */
  foundational(): Promise<Foundational[]> {
    return foundationalItems(this.caller.services.compiler);
  }

  /** Describes one version of an item, by default the newest. */
  async show(id: number, wanted?: string): Promise<ItemDetail> {
    const item = await readableItem(this.caller.services, this.#rows, this.caller.user, id);
    const view = await this.#viewWithPlaces(item);
    const version = await this.#rows.version(id, wanted ?? view.versions[0] ?? "");
    if (!version)
      throw new DuetError(
        "unknown_version",
        `"${item.name}" has no version ${wanted}. It has ${view.versions.join(", ")}.`,
      );
    const [uses, usedBy] = [await this.#rows.dependencies(version.id), await this.#rows.dependents(id)];
    const related = await this.#readable([...uses, ...usedBy].map(({ itemId }) => itemId));
    const names = new Map(related.map(({ id, name }) => [id, name]));
    return {
      ...view,
      version: version.version,
      versionId: version.id,
      source: await sourceFor(this.caller.services.access, this.caller.user, version.source),
      uses: uses.map(({ itemId, version }) => ({ itemId, version, name: names.get(itemId) })),
      usedBy: await this.#dependents(usedBy, related),
    };
  }

  /** Lists the flows whose newest version pins an older version of an item. The user must be able to read both. */
  async outdated(): Promise<OutdatedFlow[]> {
    return outdatedFlows(this.#rows, await this.#readable());
  }

  /** Gives the graph and the inputs of an item, which is named by its catalog id or its foundational reference. */
  outline(item: number | string, version?: string): Promise<Outline> {
    return itemOutline(this.caller, item, version);
  }

  publish(submission: Submission): Promise<Published> {
    return publish(this.caller.services, this.#rows, this.caller.user, submission);
  }

  enable({ itemId, place, version }: Omit<Enabling, "fromFile">): Promise<Consumer> {
    return enable(this.caller.services, this.#rows, this.caller.user, { itemId, place, version });
  }

  disable(itemId: number, place: string): Promise<void> {
    return disable(this.caller.services, this.#rows, this.caller.user, itemId, place);
  }

  delete(itemId: number): Promise<Item> {
    return softDelete(this.caller.services, this.#rows, this.caller.user, itemId);
  }

  /** Saves the directory that `catalog` in duet.yml names, as the operator. */
  async load(): Promise<Loaded> {
    requireAdmin(this.caller, "load the catalog directory");
    const { services } = this.caller;
    const { catalog } = services.config;
    return loadFiles(services, this.#rows, catalog ? await readCatalogFiles([catalog]) : []);
  }

  /** Saves a file, with the items beside it, to a catalog of its own. Start it with `{catalog, run: {item}, project}`. */
  stage(staging: Staging): Promise<Staged> {
    if (this.caller.user !== LOCAL_OWNER) throw new DuetError("forbidden", "Only the operator can run a file.");
    return stage(this.caller.services, staging);
  }

  /** Lists audit events, such as saves, refusals and approvals, newest first. */
  async audit(filter: Partial<AuditFilter> = {}): Promise<AuditEvent[]> {
    requireAdmin(this.caller, "read audit events");
    return this.caller.services.store.audit.list({ ...filter, limit: filter.limit ?? 50 });
  }

  async #readable(ids?: readonly number[]): Promise<Item[]> {
    const principal = this.caller.services.access.principal(this.caller.user);
    const items = (await this.#rows.items(ids)).filter(({ deleted }) => !deleted);
    const allowed = await Promise.all(items.map((item) => canRead(principal, item)));
    return items.filter((_, index) => allowed[index]);
  }

  async #dependents(rows: readonly (Relation & { pins: string })[], readable: readonly Item[]): Promise<Dependent[]> {
    const flows = new Map<number, ItemView>();
    for (const item of readable) flows.set(item.id, await this.#viewWithPlaces(item));
    return rows.flatMap((row) => {
      const flow = flows.get(row.itemId);
      if (!flow) return [];
      const pinned = flow.enabledIn.filter(({ pinnedVersion }) => pinnedVersion === row.version);
      const pinnedIn = pinned.map(({ container }) => container);
      return { ...row, name: flow.name, current: row.version === flow.versions[0], pinnedIn };
    });
  }

  async #viewWithPlaces(item: Item): Promise<ItemView> {
    return this.#view(item, await this.#visible(await this.#rows.consumers({ itemId: item.id })));
  }

  async #visible(consumers: readonly Consumer[]): Promise<Consumer[]> {
    const allowed = await Promise.all(consumers.map(({ container }) => this.#knowsOf(container)));
    return consumers.filter((_, index) => allowed[index]);
  }

  async #view({ deleted: _, ...item }: Item, consumers: readonly Consumer[]): Promise<ItemView> {
    const enabledIn = consumers.map(({ id, container, pinnedVersion }) => ({ id, container, pinnedVersion }));
    const project = item.project && (await this.#knowsOf(item.project)) ? item.project : undefined;
    return { ...item, project, versions: await this.#rows.versionNumbers(item.id), enabledIn };
  }

  #knowsOf(path: string): Promise<boolean> {
    return knowsOf(this.caller.services.access, this.caller.user, path);
  }
}
