import { z } from "zod";
import { id, integer, name } from "../params.js";
import { outline } from "../responses/catalog.js";

export const BASE = "/api/duet/v1";
const MAX_PAGE = 1000;

export const nothing = z.strictObject({});
export const one = z.strictObject({ id });
export const page = { limit: integer(1, MAX_PAGE).optional(), before: integer().optional() };
export const itemRef = z.union([z.int(), name]).describe("A catalog id, or a foundational reference.");

export const OUTLINE = { description: "The graph and the inputs.", schema: outline };
