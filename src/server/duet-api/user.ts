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
];
