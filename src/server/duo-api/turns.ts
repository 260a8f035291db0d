import { z } from "zod";
import { DuetError } from "../../errors.js";
import { NDJSON, streamLines } from "../ndjson.js";
import { flag, id } from "../params.js";
import { checkpointAction } from "../responses/gitlab.js";
import { type Route, route } from "../route.js";
import { checkpoints } from "./checkpoints.js";
import { BASE } from "./session.js";
import { SocketTurn } from "./socket.js";
import { beginTurn, checkpointOptionsOf, startFields } from "./start-request.js";

/** The two ways to drive a session and watch the turn. */
export const TURN_ROUTES: readonly Route[] = [
  route({
    name: "executeWorkflow",
    method: "POST",
    path: `${BASE}/workflows/:id/execute`,
    summary: "Run one turn on the server",
    params: z.object({
      id,
      detached: flag.default(false).describe("Answer 202 at once. Also read from the query."),
      ...startFields,
    }),
    returns: {
      description: "One `newCheckpoint` action a line, until the turn ends.",
      mediaType: NDJSON,
      schema: checkpointAction,
    },
    async handle({ id, detached, ...request }, _, context) {
      const { driver } = await beginTurn(context.var, id, request);
      const options = checkpointOptionsOf(request);
      if (!detached) return streamLines(context, (signal) => checkpoints(driver.updates(signal), options));
      await driver.release();
      return context.body(null, 202);
    },
  }),
  route({
    name: "connectWorkflow",
    method: "GET",
    path: `${BASE}/ws`,
    summary: "Run one turn over a WebSocket, with file and command tools executed by the client",
    params: z.object({ workflow_id: id.optional() }),
    returns: { description: "The connection is a WebSocket now. Send a `startRequest`.", status: 101 },
    async handle({ workflow_id }, { sessions }, { env, var: caller }) {
      if (workflow_id !== undefined) await sessions.get(workflow_id);
      if (!env.upgrade) throw new DuetError("invalid_request", "This route takes only a WebSocket handshake.");
      env.upgrade((socket) => new SocketTurn(socket, caller, workflow_id).listen());
    },
  }),
];
