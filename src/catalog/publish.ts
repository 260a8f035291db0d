import { basename } from "node:path";
import { isDeepStrictEqual } from "node:util";
import semver from "semver";
import { LOCAL_OWNER, ROLES, type User } from "../core/directory.js";
import { DuetError, isRefusal, relayed } from "../errors.js";
import type { CheckedFile } from "../flow/check.js";
import type { CatalogReference } from "../flow/types.js";
import type { CatalogStore, Item } from "../store/catalog.js";
import type { CatalogContext } from "./context.js";
import { knowsOf } from "./places.js";
import { checkReferences } from "./references.js";
import { canRead, isLessVisible, misplacement } from "./visibility.js";

export interface Submission {
  file: string;
  source: string;
  /** The managing project, for a file that names none. */
  project?: string;
  /** How to number changed content when the file has no `version`. Default: `minor`. */
  bump?: "major" | "minor" | "patch";
}

/** Options that apply only when the operator's own files are loaded. */
interface Loading {
  path?: string;
  /** Uses the submission's project even if the file names another. */
  rehome?: boolean;
}

export interface Published {
  item: Item;
  version: string;
  /** Whether a new version was made. It is false if the same content had been released before. */
  released: boolean;
}

const MAX_AGENT_BYTES = 81_920;
const FIRST_VERSION = "1.0.0";

/** Saves a file as `user`, with every save-time check, and audits the outcome. */
export async function publish(
  context: CatalogContext,
  catalog: CatalogStore,
  user: User,
  submission: Submission,
  loading: Loading = {},
): Promise<Published> {
  const { audit } = context.store;
  try {
    const checked = context.compiler.check(submission.file, submission.source);
    const { changed, ...published } = await catalog.change((tx) =>
      save(context, tx, user, submission, checked, loading),
    );
    const details = { item_id: published.item.id, version: published.version, catalog: catalog.scope };
    if (changed) await audit.record({ action: "item_saved", user: user.username, details });
    return published;
  } catch (error) {
    if (!isRefusal(error)) throw error;
    const details = { file: basename(submission.file), code: error.code, catalog: catalog.scope };
    await audit.record({ action: "item_refused", user: user.username, details });
    throw error.code === "invalid_definition"
      ? error
      : new DuetError(relayed(error.code), `${submission.file}: ${error.message}`);
  }
}

async function save(
  context: CatalogContext,
  catalog: CatalogStore,
  user: User,
  submission: Submission,
  checked: CheckedFile,
  { rehome, path }: Loading,
): Promise<Published & { changed: boolean }> {
  const { metadata, agent, flow, definition = {} } = checked;
  const type = flow ? "flow" : "agent";
  const name = metadata.name ?? basename(submission.file).replace(/\.ya?ml$/i, "");
  const given = (rehome ? submission.project : (metadata.project ?? submission.project))?.toLowerCase();
  const items = await catalog.items();
  const before = items.find((item) =>
    metadata.id === undefined
      ? !item.deleted && item.type === type && item.name === name && item.project === given
      : item.id === metadata.id,
  );
  const item: Item = {
    id: before?.id ?? metadata.id ?? nextId(items),
    type,
    name,
    description: metadata.description ?? "",
    visibility: metadata.visibility,
    project: given ?? before?.project,
    deleted: false,
  };
  await checkAuthor(context, user, item, before, given);

  const numbers = await catalog.versionNumbers(item.id);
  const [newest] = numbers;
  const compared = await catalog.version(item.id, metadata.version ?? newest ?? FIRST_VERSION);
  const released = !compared || !isDeepStrictEqual(compared.definition, JSON.parse(JSON.stringify(definition)));
  if (released && compared && metadata.version) {
    throw new DuetError(
      "version_immutable",
      `Version ${metadata.version} of "${name}" is released with other content, and released versions never change. ` +
        `Give this file a new version, such as ${semver.inc(newest ?? metadata.version, "minor", true)}.`,
    );
  }
  const next = newest && released ? semver.inc(newest, submission.bump ?? "minor", true) : newest;
  const version = metadata.version ?? next ?? FIRST_VERSION;
  // Name, description and visibility belong to the item as a whole, and are taken from its newest version.
  const current = before && newest && semver.lt(version, newest, true) ? before : item;

  if (agent && Buffer.byteLength(JSON.stringify(definition)) > MAX_AGENT_BYTES) {
    throw new DuetError("definition_too_large", `An agent's definition may be at most ${MAX_AGENT_BYTES} bytes.`);
  }
  const references = (flow?.includes ?? []).filter((one): one is CatalogReference => one.source === "ai-catalog");
  if (flow && (released || (before && isLessVisible(before.visibility, current.visibility)))) {
    await checkReferences(context, catalog, user, { item: current, flow, references });
  }
  if (before && isLessVisible(current.visibility, before.visibility)) await checkConsumers(catalog, current, user);

  const changed = released || !isDeepStrictEqual(before, current);
  if (changed) await catalog.saveItem(current);
  if (released)
    await catalog.release({ itemId: item.id, version, source: submission.source, path, definition, agent }, references);
  return { item: current, version, released, changed };
}

/** The ids that Duet picks start high, so that they do not collide with those that people write in files. */
function nextId(items: readonly Item[]): number {
  return items.reduce((highest, { id }) => Math.max(highest, id), 1_000_000) + 1;
}

async function checkAuthor(
  { access }: CatalogContext,
  user: User,
  item: Item,
  before: Item | undefined,
  named: string | undefined,
): Promise<void> {
  if (before && (before.project !== item.project || before.type !== item.type || before.deleted)) {
    const known = await canRead(access.principal(user), before);
    const isHidden = before.project !== undefined && !(await knowsOf(access, user, before.project));
    const keeper = isHidden ? "another project" : (before.project ?? "the operator");
    const what = before.deleted ? "a deleted item" : `the ${before.type} "${before.name}" of ${keeper}`;
    throw new DuetError(
      "id_taken",
      `The id ${item.id} belongs to ${known ? what : "another item"}. Choose another id.`,
    );
  }
  if (item.project === undefined) {
    if (user === LOCAL_OWNER && (access.isLocal || item.visibility === "public")) return;
    throw new DuetError("project_required", "Name the project that manages this item, with `project: group/name`.");
  }
  if (!named && !(await knowsOf(access, user, item.project))) {
    throw new DuetError("id_taken", `The id ${item.id} belongs to another item. Choose another id.`);
  }
  const project = await access.container(user, { kind: "project", ref: item.project });
  await access.requireRole(user, project, ROLES.maintainer, "save catalog items");
  if (user !== LOCAL_OWNER && !access.groupSettings(item.project)[`custom_${item.type}s_enabled`]) {
    throw new DuetError(
      `custom_${item.type}s_disabled`,
      `The group of ${item.project} has turned custom ${item.type}s off.`,
    );
  }
}

/**
 * Refuses a change of visibility that would leave the item enabled in a place that cannot use it. When the operator
 * loads a file, places from its `enabled_in` do not count, because the same load updates them.
 */
async function checkConsumers(catalog: CatalogStore, item: Item, user: User): Promise<void> {
  const consumers = await catalog.consumers({ itemId: item.id });
  const outside = consumers.filter(
    ({ container, fromFile }) =>
      !(fromFile && user === LOCAL_OWNER) && misplacement(item, container, { restricted_to_hierarchy: false }),
  );
  if (outside.length === 0) return;
  throw new DuetError(
    "item_in_use",
    `"${item.name}" cannot become ${item.visibility} while it is enabled in ${outside.length} place(s) that it would no longer reach.`,
  );
}
