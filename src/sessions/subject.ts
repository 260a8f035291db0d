import { findFoundational, foundationalItems } from "../catalog/foundational.js";
import { consumerFor, readableItem } from "../catalog/manage.js";
import { type Container, LOCAL_OWNER, type User } from "../core/directory.js";
import type { Subject } from "../core/session.js";
import { DuetError } from "../errors.js";
import type { CatalogStore, Item } from "../store/catalog.js";
import type { Services } from "./services.js";

/** What to run. A number, or text of digits, is a catalog id; other text is a foundational reference. */
export type Selector =
  | { flow: number | string }
  | { agent: number | string }
  /** A flow or an agent, whichever the item is. */
  | { item: number | string }
  | { consumerId: number }
  | { versionId: number }
  /** The text of a flow that is in no catalog. It can include no catalog items. */
  | { inline: string };

/** The selector that finds this same subject again, in the same version. */
export function selectorOf(subject: Subject): Selector {
  if (subject.from === "catalog") return { versionId: subject.versionId };
  return subject.from === "inline" ? { inline: subject.source } : { item: subject.reference };
}

export async function findSubject(
  services: Services,
  catalog: CatalogStore,
  user: User,
  container: Container,
  { run: selector, version: named }: { run: Selector; version?: string },
): Promise<{ subject: Subject; description: string }> {
  if ("inline" in selector) {
    const { flow, metadata } = services.compiler.flow("flowConfig", selector.inline);
    const type = flow.environment === "chat-partial" ? "agent" : "flow";
    return {
      subject: { from: "inline", type, name: metadata.name ?? "Inline flow", source: selector.inline },
      description: "",
    };
  }
  const pinned = async (
    itemId: number | undefined,
    version: string | undefined,
    missing: string,
  ): ReturnType<typeof findSubject> => {
    if (itemId === undefined) throw new DuetError("unknown_item", missing);
    const item = await readableItem(services, catalog, user, itemId);
    return { subject: await catalogSubject(catalog, item, container, named ?? version), description: item.description };
  };
  if ("consumerId" in selector) {
    const consumer = consumerFor(
      isRowId(selector.consumerId) ? await catalog.consumers({ id: selector.consumerId }) : [],
      container,
    );
    return pinned(
      consumer?.itemId,
      consumer?.pinnedVersion,
      `${container.path} has no consumer ${selector.consumerId}.`,
    );
  }
  if ("versionId" in selector) {
    const version = isRowId(selector.versionId) ? await catalog.versionById(selector.versionId) : undefined;
    return pinned(version?.itemId, version?.version, `There is no catalog version ${selector.versionId}.`);
  }

  const [[wanted, ref]] = Object.entries(selector) as [["flow" | "agent" | "item", number | string]];
  const found = /^\d+$/.test(String(ref))
    ? await pinned(Number(ref), undefined, "")
    : await foundationalSubject(services, String(ref));
  const { from, type, name } = found.subject;
  if (named !== undefined && from !== "catalog") {
    throw new DuetError("unknown_version", `"${name}" is not a catalog item, so it has no versions.`);
  }
  if (wanted !== "item" && wanted !== type) {
    throw new DuetError(
      "wrong_item_type",
      `"${name}" is ${type === "agent" ? "an agent" : "a flow"}. Pass it as \`${type}\`.`,
    );
  }
  return found;
}

async function catalogSubject(
  catalog: CatalogStore,
  item: Item,
  container: Container,
  wanted?: string,
): Promise<Subject> {
  const pin = wanted ?? consumerFor(await catalog.consumers({ itemId: item.id }), container)?.pinnedVersion;
  const version = await catalog.version(item.id, pin ?? (await catalog.versionNumbers(item.id))[0] ?? "");
  if (!version) throw new DuetError("unknown_version", `"${item.name}" has no version ${pin}.`);
  return {
    from: "catalog",
    type: item.type,
    name: item.name,
    itemId: item.id,
    version: version.version,
    versionId: version.id,
  };
}

async function foundationalSubject({ compiler }: Services, reference: string): ReturnType<typeof findSubject> {
  const found = await findFoundational(compiler, reference);
  if (found) {
    const { description, ...subject } = found;
    return { subject: { from: "foundational", ...subject }, description };
  }
  const known = (await foundationalItems(compiler)).map((item) => item.reference).join(", ");
  throw new DuetError("unknown_reference", `"${reference}" is neither a catalog id nor one of: ${known}.`);
}

function isRowId(id: number): boolean {
  return Number.isInteger(id) && id > 0 && id < 2 ** 31;
}

/** Whether a user may run an item in a place where it has not been enabled. */
export function needsNoConsumer(user: User, item: Item, container: Container): boolean {
  return user === LOCAL_OWNER || (item.type === "agent" && item.project === container.path.toLowerCase());
}
