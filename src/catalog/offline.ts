import semver from "semver";
import type { CheckedFile, CheckOptions } from "../flow/check.js";
import { listOf } from "../flow/nearest.js";
import type { CatalogReference, Visibility } from "../flow/types.js";
import { MAX_FLOW_NESTING } from "./references.js";
import { isLessVisible, misplacement } from "./visibility.js";

/** What the checker knows of one version of a catalog item, from its file or from a server. */
export interface KnownVersion {
  id: number | undefined;
  type: CheckedFile["kind"];
  version: string;
  name: string;
  project?: string;
  visibility: Visibility;
  tools: readonly string[];
  includes: readonly CatalogReference[];
  /** The version's file, if that has errors. */
  faultyFile?: string;
}

type Refusal = { code: string; message: string };

export function knownFromFile(checked: CheckedFile & { file: string }): KnownVersion {
  const { file, kind, metadata, definition, agent } = checked;
  const { id, version = "1.0.0", name = file, project, visibility } = metadata;
  return {
    ...{ id, type: kind, version, name, project, visibility },
    tools: agent?.tools ?? [],
    includes: referencesIn(checked),
    faultyFile: definition ? undefined : file,
  };
}

export function referencesIn({ flow }: CheckedFile): CatalogReference[] {
  return flow?.includes.filter((include) => include.source === "ai-catalog") ?? [];
}

/**
 * Looks up a flow's includes among `known`, which messages say are in `place`. It applies those rules for saving that
 * need neither a store nor a user.
 */
export function offlineCatalog(place: string, known: readonly KnownVersion[]): NonNullable<CheckOptions["catalog"]> {
  const versionsOf = ({ itemId, itemType }: CatalogReference): KnownVersion[] =>
    known
      .filter(({ id, type }) => id === itemId && type === itemType)
      .sort((a, b) => semver.rcompare(a.version, b.version, true));
  const pinnedBy = (reference: CatalogReference): KnownVersion | undefined =>
    versionsOf(reference).find(({ version }) => version === reference.version);

  const nestingFault = (reference: CatalogReference, above: readonly (number | undefined)[]): Refusal | undefined => {
    const trail = [...above, reference.itemId];
    const shown = trail.map((id) => id ?? "this flow").join(" -> ");
    if (above.includes(reference.itemId))
      return { code: "flow_cycle", message: `A flow cannot include itself, in any version: ${shown}.` };
    if (trail.length > MAX_FLOW_NESTING)
      return { code: "flow_nesting_exceeded", message: `Flows nest at most ${MAX_FLOW_NESTING} deep: ${shown}.` };
    return pinnedBy(reference)
      ?.includes.map((one) => (one.itemType === "flow" ? nestingFault(one, trail) : undefined))
      .find(Boolean);
  };

  return (reference, flow) => {
    const { itemId, itemType, version } = reference;
    const versions = versionsOf(reference);
    const [newest] = versions;
    if (!newest) return { code: "unknown_item", message: `No ${itemType} in ${place} has \`id: ${itemId}\`.` };
    // Name and visibility belong to the item as a whole, and are taken from its newest version.
    const { name, project, visibility } = newest;
    const refuse = (code: string, reason: string): Refusal => ({
      code,
      message: `The ${itemType} "${name}" ${reason}.`,
    });
    const misplaced =
      flow.project &&
      misplacement({ project: project?.toLowerCase(), visibility }, flow.project, { restricted_to_hierarchy: false });
    if (misplaced) return refuse("location", misplaced);
    if (isLessVisible(visibility, flow.visibility))
      return refuse("visibility", `is ${visibility}, so a ${flow.visibility} flow cannot include it`);
    const pinned = pinnedBy(reference);
    if (!pinned) {
      const numbers = [...new Set(versions.map((one) => one.version))];
      return refuse("unknown_version", `has no version ${version}. It has ${listOf(numbers, "and")}`);
    }
    if (pinned.faultyFile) return refuse("invalid_item", `has errors. See \`duet validate ${pinned.faultyFile}\``);
    return (itemType === "flow" && nestingFault(reference, [flow.id])) || { tools: pinned.tools };
  };
}
