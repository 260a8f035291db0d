import { z } from "zod";
import { name } from "../params.js";
import { consumer, foundational, item, itemDetail, itemView, outdatedFlow, published } from "../responses/catalog.js";
import { route } from "../route.js";
import { BASE, itemRef, nothing, OUTLINE, one } from "./common.js";

export const CATALOG_ROUTES = [
  route({
    name: "listItems",
    method: "GET",
    path: `${BASE}/catalog/items`,
    summary: "List catalog items, or those that are enabled in one place",
    params: z.strictObject({
      type: z.enum(["agent", "flow"]).optional(),
      project: name.optional(),
      group: name.optional(),
    }),
    returns: { description: "The items that the caller may read.", schema: z.array(itemView) },
    handle({ type, project, group }, { catalog }) {
      const ref = project ?? group;
      return catalog.list({ type, place: ref ? { kind: project ? "project" : "group", ref } : undefined });
    },
  }),
  route({
    name: "listFoundational",
    method: "GET",
    path: `${BASE}/catalog/foundational`,
    summary: "List the agents and flows that ship with Duet",
    params: nothing,
    returns: { description: "Each with its YAML.", schema: z.array(foundational) },
    handle: (_, { catalog }) => catalog.foundational(),
  }),
  route({
    name: "listOutdated",
    method: "GET",
    path: `${BASE}/catalog/outdated`,
    summary: "List the flows whose newest version pins an older agent or flow",
    params: nothing,
    returns: { description: "The flows, each with its outdated includes.", schema: z.array(outdatedFlow) },
    handle: (_, { catalog }) => catalog.outdated(),
  }),
  route({
    name: "publishItem",
    method: "POST",
    path: `${BASE}/catalog/items`,
    summary: "Save an agent or a flow",
    params: z.strictObject({
      file: name.describe("What error messages call it."),
      source: z.string().describe("Its YAML."),
      project: name.optional(),
      bump: z.enum(["major", "minor", "patch"]).optional(),
    }),
    returns: { description: "The item and its version.", schema: published },
    handle: (submission, { catalog }) => catalog.publish(submission),
  }),
  route({
    name: "showItem",
    method: "GET",
    path: `${BASE}/catalog/items/:id`,
    summary: "Get an item with what it uses and what uses it",
    params: one.extend({ version: name.optional() }),
    returns: { description: "One version of the item, by default the newest.", schema: itemDetail },
    handle: ({ id, version }, { catalog }) => catalog.show(id, version),
  }),
  route({
    name: "outlineItem",
    method: "GET",
    path: `${BASE}/catalog/outline`,
    summary: "Get the graph and the inputs of a catalog item or a foundational one",
    params: z.strictObject({ item: itemRef, version: name.optional() }),
    returns: OUTLINE,
    handle: ({ item, version }, { catalog }) => catalog.outline(item, version),
  }),
  route({
    name: "enableItem",
    method: "POST",
    path: `${BASE}/catalog/items/:id/enable`,
    summary: "Enable an item in a project or a top-level group",
    params: one.extend({ place: name, version: name.optional() }),
    returns: { description: "The consumer.", schema: consumer },
    handle: ({ id, ...enabling }, { catalog }) => catalog.enable({ itemId: id, ...enabling }),
  }),
  route({
    name: "disableItem",
    method: "POST",
    path: `${BASE}/catalog/items/:id/disable`,
    summary: "Disable an item in a project or a top-level group",
    params: one.extend({ place: name }),
    returns: { description: "It is disabled.", status: 204 },
    handle: ({ id, place }, { catalog }) => catalog.disable(id, place),
  }),
  route({
    name: "deleteItem",
    method: "DELETE",
    path: `${BASE}/catalog/items/:id`,
    summary: "Delete an item",
    params: one,
    returns: { description: "The item.", schema: item },
    handle: ({ id }, { catalog }) => catalog.delete(id),
  }),
];
