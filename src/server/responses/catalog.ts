import { z } from "zod";
import type { Catalog, Dependent, ItemDetail, ItemView, Relation } from "../../api/catalog.js";
import type { InputField, Outline } from "../../api/outline.js";
import type { Foundational } from "../../catalog/foundational.js";
import type { OutdatedFlow } from "../../catalog/outdated.js";
import type { Published } from "../../catalog/publish.js";
import type { GraphEdge, GraphNode } from "../../flow/graph.js";
import { type Fields, texts } from "./fields.js";

const text = z.string();
const type = z.enum(["agent", "flow"]);

const itemFields = {
  id: z.int(),
  type,
  name: text,
  description: text,
  visibility: z.enum(["private", "restricted", "public"]),
  project: text.optional().describe("The project that manages it. Absent for the operator's items."),
};

export const item = z
  .object({ ...itemFields, deleted: z.boolean() } satisfies Fields<Published["item"]>)
  .meta({ id: "Item" });

const placeFields = {
  id: z.int(),
  container: text,
  pinnedVersion: text.optional().describe("Absent when the newest version is used."),
};

export const consumer = z
  .object({ ...placeFields, itemId: z.int(), fromFile: z.boolean() } satisfies Fields<
    Awaited<ReturnType<Catalog["enable"]>>
  >)
  .meta({ id: "Consumer" });

const viewFields = {
  ...itemFields,
  versions: texts.describe("Newest first."),
  enabledIn: z.array(z.object(placeFields)).describe("Only the places that the caller can see."),
} satisfies Fields<ItemView>;

export const itemView = z.object(viewFields).meta({ id: "ItemView" });

const relation = {
  itemId: z.int(),
  version: text,
  name: text.optional().describe("Absent if the caller may not read the item."),
} satisfies Fields<Relation>;

export const itemDetail = z
  .object({
    ...viewFields,
    version: text,
    versionId: z.int(),
    source: text.describe("Its YAML."),
    uses: z.array(z.object(relation)),
    usedBy: z.array(
      z.object({ ...relation, pins: text, current: z.boolean(), pinnedIn: texts } satisfies Fields<Dependent>),
    ),
  } satisfies Fields<ItemDetail>)
  .meta({ id: "ItemDetail" });

export const foundational = z
  .object({ reference: text, type, name: text, description: text, source: text } satisfies Fields<Foundational>)
  .meta({ id: "Foundational" });

export const published = z
  .object({
    item,
    version: text,
    released: z.boolean().describe("False if the same content had been released before."),
  } satisfies Fields<Published>)
  .meta({ id: "Published" });

export const outdatedFlow = z
  .object({
    itemId: z.int(),
    name: text,
    version: text,
    includes: z.array(z.object({ itemId: z.int(), name: text, type, pins: text, newest: text })),
  } satisfies Fields<OutdatedFlow>)
  .meta({ id: "OutdatedFlow" });

const node = z.object({
  id: text,
  label: text,
  kind: z.enum(["start", "agent", "one_off", "step", "human", "sub_flow", "included", "end", "abort"]),
  component: text.optional(),
  itemId: z.int().optional(),
  detail: text.optional().describe("A step's tool, or a pinned version."),
} satisfies Fields<GraphNode>);

const edge = z.object({
  from: text,
  to: text,
  kind: z.enum(["route", "delegation"]),
  label: text.optional().describe("The values that take this route."),
} satisfies Fields<GraphEdge>);

const inputField = z.object({
  name: text,
  type: text,
  optional: z.boolean().describe("It may be left out of a category that is given."),
  needed: z.boolean().describe("The flow fails without it."),
  description: text.optional(),
  value: text.optional().describe("What a session was started with: a string as it is, and anything else as JSON."),
} satisfies Fields<InputField>);

export const outline = z
  .object({
    graph: z.object({ nodes: z.array(node), edges: z.array(edge) }),
    inputs: z.array(z.object({ category: text, fields: z.array(inputField) })),
  } satisfies Fields<Outline>)
  .meta({ id: "Outline" });
