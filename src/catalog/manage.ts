import { type Container, LOCAL_OWNER, ROLES, topLevelGroup, type User } from "../core/directory.js";
import { DuetError } from "../errors.js";
import type { CatalogStore, Consumer, Item } from "../store/catalog.js";
import type { CatalogContext } from "./context.js";
import { knowsOf } from "./places.js";
import { canRead, misplacement } from "./visibility.js";

/**
 * Finds an item that the user may read. The error is the same whether the item is missing, deleted or closed to the
 * user.
 */
export async function readableItem(
  { access }: CatalogContext,
  catalog: CatalogStore,
  user: User,
  id: number,
): Promise<Item> {
  const item = Number.isSafeInteger(id) ? await catalog.item(id) : undefined;
  if (item && !item.deleted && (await canRead(access.principal(user), item))) return item;
  throw new DuetError("unknown_item", `Catalog item ${id} does not exist, or ${user.username} may not read it.`);
}

/** Finds where an item is enabled for a place: in the place itself, or else in its top-level group. */
export function consumerFor(consumers: readonly Consumer[], { path }: Container): Consumer | undefined {
  const at = (place: string): Consumer | undefined => consumers.find(({ container }) => container === place);
  return at(path.toLowerCase()) ?? at(topLevelGroup(path));
}

export interface Enabling {
  itemId: number;
  /** A project's path, or a top-level group's. */
  place: string;
  /**
   * The version to pin. By default the managing project follows the newest version, and any other place is pinned to
   * the version that is newest now.
   */
  version?: string;
  fromFile?: boolean;
}

export async function enable(
  context: CatalogContext,
  catalog: CatalogStore,
  user: User,
  enabling: Enabling,
): Promise<Consumer> {
  const item = await readableItem(context, catalog, user, enabling.itemId);
  const container = await managedPlace(context, user, enabling.place);
  const misplaced = misplacement(item, container, context.access.groupSettings(container));
  if (misplaced) throw new DuetError("location", `"${item.name}" ${misplaced}.`);
  const numbers = await catalog.versionNumbers(item.id);
  if (enabling.version && !numbers.includes(enabling.version)) {
    throw new DuetError(
      "unknown_version",
      `"${item.name}" has no version ${enabling.version}. It has ${numbers.join(", ")}.`,
    );
  }
  const pinnedVersion = enabling.version ?? (container === item.project ? undefined : numbers[0]);
  const find = async (): Promise<Consumer | undefined> =>
    (await catalog.consumers({ itemId: item.id, containers: [container] }))[0];
  const before = await find();
  if (before && before.pinnedVersion === pinnedVersion) return before;
  await catalog.saveConsumer({ itemId: item.id, container, pinnedVersion, fromFile: enabling.fromFile ?? false });
  const details = { item_id: item.id, place: container, version: pinnedVersion ?? null, catalog: catalog.scope };
  await context.store.audit.record({ action: "item_enabled", user: user.username, details });
  return (await find()) as Consumer;
}

export async function disable(
  context: CatalogContext,
  catalog: CatalogStore,
  user: User,
  itemId: number,
  place: string,
): Promise<void> {
  const container = await managedPlace(context, user, place);
  const [consumer] = await catalog.consumers({ itemId, containers: [container] });
  if (!consumer) throw new DuetError("not_enabled", `Catalog item ${itemId} is not enabled in ${container}.`);
  await removeConsumer(context, catalog, user, consumer);
}

export async function removeConsumer(
  { store }: CatalogContext,
  catalog: CatalogStore,
  user: User,
  consumer: Consumer,
): Promise<void> {
  await catalog.removeConsumer(consumer.id);
  const details = { item_id: consumer.itemId, place: consumer.container, catalog: catalog.scope };
  await store.audit.record({ action: "item_disabled", user: user.username, details });
}

/** Hides an item. Its versions are kept, so that errors in the flows that include it can still name it. */
export async function softDelete(
  context: CatalogContext,
  catalog: CatalogStore,
  user: User,
  itemId: number,
): Promise<Item> {
  const item = await readableItem(context, catalog, user, itemId);
  if (item.project !== undefined) {
    const project = await context.access.directory.project(item.project);
    if (!(await knowsOf(context.access, user, item.project))) {
      throw new DuetError("forbidden", `Only a Maintainer of the project that manages "${item.name}" can delete it.`);
    }
    if (project) await context.access.requireRole(user, project, ROLES.maintainer, "delete catalog items");
    else requireOperator(user, item);
  } else requireOperator(user, item);
  await catalog.saveItem({ ...item, deleted: true });
  await context.store.audit.record({ action: "item_deleted", user: user.username, details: { item_id: item.id } });
  return item;
}

function requireOperator(user: User, item: Item): void {
  if (user !== LOCAL_OWNER) throw new DuetError("forbidden", `Only the operator can delete "${item.name}".`);
}

async function managedPlace({ access }: CatalogContext, user: User, place: string): Promise<string> {
  const isGroup = !place.includes("/");
  const container = await access.container(user, { kind: isGroup ? "group" : "project", ref: place });
  await access.requireRole(
    user,
    container,
    isGroup ? ROLES.owner : ROLES.maintainer,
    "enable or disable catalog items",
  );
  return container.path.toLowerCase();
}
