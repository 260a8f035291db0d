import { findFoundational } from "../catalog/foundational.js";
import { readableItem } from "../catalog/manage.js";
import { canRead } from "../catalog/visibility.js";
import type { SessionSpec } from "../core/session.js";
import { DuetError } from "../errors.js";
import { readAdditionalContext } from "../flow/additional-context.js";
import { askedCategories, neededFields } from "../flow/declared-inputs.js";
import { flowGraph, type Graph } from "../flow/graph.js";
import type { Flow } from "../flow/types.js";
import { isMap, toJson, valueAt } from "../flow/values.js";
import { compileSubject } from "../sessions/program.js";
import { SHARED_CATALOG } from "../store/catalog.js";
import type { Caller } from "./context.js";

/** What is needed to draw a flow and to ask a person for its inputs. It is plain JSON. */
export interface Outline {
  /** In this graph, an included agent has its name only if the user may read the agent. */
  graph: Graph;
  /** The additional context that can be supplied when the flow is started. */
  inputs: { category: string; fields: InputField[] }[];
}

export interface InputField {
  name: string;
  type: string;
  /** The field may be left out of a category that is given. */
  optional: boolean;
  /** The flow reads the field, or its category, in a way that fails without it. */
  needed: boolean;
  description?: string;
  /** In a session's outline, what the session was started with: a string as it is, and any other value as JSON. */
  value?: string;
}

export async function outlineOf(
  { services, user }: Caller,
  spec: Pick<SessionSpec, "subject" | "catalog"> & Partial<Pick<SessionSpec, "context">>,
): Promise<Outline> {
  const { flow } = await compileSubject(services, spec);
  const graph = flowGraph(flow);
  const principal = services.access.principal(user);
  for (const item of await services.store
    .catalog(spec.catalog)
    .items(graph.nodes.flatMap(({ itemId }) => itemId ?? []))) {
    if (item.deleted || !(await canRead(principal, item))) continue;
    for (const node of graph.nodes) if (node.itemId === item.id) node.label = item.name;
  }
  return { graph, inputs: inputsOf(flow, spec.context) };
}

function inputsOf(flow: Flow, context: SessionSpec["context"] = []): Outline["inputs"] {
  const needed = neededFields(flow, flow.components.values());
  const { inputs } = readAdditionalContext(flow.contextCategories, context);
  return askedCategories(flow).map(({ category, fields }) => {
    const given = valueAt(inputs, category);
    return {
      category,
      fields: [...fields].map(([name, field]) => {
        const value = isMap(given) ? valueAt(given, name) : undefined;
        const text = value === undefined || typeof value === "string" ? value : toJson(value);
        return { name, ...field, needed: needed.get(category)?.has(name) ?? false, value: text };
      }),
    };
  });
}

/** Outlines an item, by default in its newest version. `ref` is a catalog id or a foundational reference. */
export async function itemOutline(caller: Caller, ref: number | string, wanted?: string): Promise<Outline> {
  const { services, user } = caller;
  if (!/^\d+$/.test(String(ref))) {
    const found = await findFoundational(services.compiler, String(ref));
    if (!found) throw new DuetError("unknown_item", `Duet ships nothing named "${ref}".`);
    return outlineOf(caller, { catalog: SHARED_CATALOG, subject: { from: "foundational", ...found } });
  }
  const rows = services.store.catalog(SHARED_CATALOG);
  const { id, type, name } = await readableItem(services, rows, user, Number(ref));
  const found = await rows.version(id, wanted ?? (await rows.versionNumbers(id))[0] ?? "");
  if (!found) throw new DuetError("unknown_version", `"${name}" has no version ${wanted}.`);
  return outlineOf(caller, {
    catalog: SHARED_CATALOG,
    subject: { from: "catalog", type, name, itemId: id, version: found.version, versionId: found.id },
  });
}
