import { z } from "zod";
import { route } from "../route.js";
import { BASE, nothing } from "./common.js";

export const USER_ROUTES = [
  route({
    name: "getUser",
    method: "GET",
    path: `${BASE}/user`,
    summary: "Get the signed-in user",
    params: nothing,
    returns: {
      description: "The user.",
      schema: z.object({ id: z.int(), username: z.string(), admin: z.boolean(), bot: z.boolean() }),
    },
    handle: (_, { user }) => user,
  }),
  route({
    name: "listProjects",
    method: "GET",
    path: `${BASE}/user/projects`,
    summary: "Suggest projects in which the signed-in user may start sessions",
    params: z.strictObject({ search: z.string().max(255).optional().describe("Any part of a project's path.") }),
    returns: { description: "The full paths of at most 50 projects.", schema: z.array(z.string()) },
    handle: ({ search }, account) => account.projects(search),
  }),
];
