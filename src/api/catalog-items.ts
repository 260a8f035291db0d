import { readableItem } from "../catalog/manage.js";
import type { Resolution } from "../catalog/resolver.js";
import type { Failure } from "../core/protocol.js";
import { DuetError } from "../errors.js";
import { authorize } from "../sessions/authorize.js";
import { auditRefusals, resolveDependencies, type SkipReason } from "../sessions/program.js";
import { type Caller, sessionFor } from "./context.js";

/** A refused item has an `error` in place of its definition, and no name if the session's owner may not read it. */
interface Node {
  item_type: "agent" | "flow";
  item_id: string;
  version: string;
  name?: string;
  description?: string;
  definition_kind?: "inline";
  definition?: Record<string, unknown>;
  error?: Failure;
}

/** GitLab's answer to `GET catalog_items`. */
export interface CatalogItems {
  schema_version: 1;
  item: Node & { sub_items_skipped_reason: SkipReason | null; sub_items: Node[] };
}

export async function catalogItems(caller: Caller, id: number): Promise<CatalogItems> {
  const { services } = caller;
  // The answer has definitions that only the session's owner may be able to read, so it takes the right to copy it.
  const session = await sessionFor(caller, id, "fork");
  const { subject } = session;
  if (subject.from !== "catalog" || subject.type !== "flow") {
    throw new DuetError("missing_catalog_item_version", `Session ${id} does not run a flow from the catalog.`);
  }
  const catalog = services.store.catalog(session.catalog);
  const owner = await services.access.user(session.user);
  const item = await readableItem(services, catalog, owner, subject.itemId).catch((error: unknown) => {
    if (!(error instanceof DuetError) || error.code !== "unknown_item") throw error;
    throw new DuetError("root_item_not_readable", `The flow of session ${id} is deleted, or closed to its owner.`);
  });
  const identity = await authorize(services, session);
  const { resolutions, skipped } = await resolveDependencies(
    services,
    session,
    identity,
    subject.versionId,
    item.visibility,
  );
  await auditRefusals(services, session, resolutions);
  return {
    schema_version: 1,
    item: {
      item_type: "flow",
      item_id: String(item.id),
      version: subject.version,
      name: item.name,
      description: item.description,
      definition_kind: "inline",
      definition: (await catalog.versionById(subject.versionId))?.definition,
      sub_items_skipped_reason: skipped ?? null,
      sub_items: resolutions.map(nodeOf),
    },
  };
}

function nodeOf(resolution: Resolution): Node {
  const { reference, item, refusal } = resolution;
  const node = { item_type: reference.itemType, item_id: String(reference.itemId), version: reference.version };
  const named = { ...node, name: item?.name, description: item?.description };
  if (refusal) return { ...named, error: refusal };
  const { agent, definition } = resolution.version;
  return {
    ...named,
    definition_kind: "inline",
    definition: agent ? { prompt: agent.systemPrompt, toolset: agent.tools, mcp_tools: agent.mcpTools } : definition,
  };
}
