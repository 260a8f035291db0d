import { once } from "node:events";
import { createServer, type Server, type ServerResponse, STATUS_CODES } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { messageOf } from "../../errors.js";
import type { Fault, Faults, RecordedRequest } from "./faults.js";
import { gitHttp } from "./git-http.js";
import { graphql } from "./graphql/index.js";
import { jobPages } from "./job-pages.js";
import { lfs } from "./lfs.js";
import { oauth } from "./oauth.js";
import { Refusal } from "./refusal.js";
import type { Env } from "./rest/call.js";
import { rest } from "./rest/index.js";
import { readParams } from "./rest/params.js";
import type { State } from "./state.js";

/** One app serves every fake, since all that differs comes with the request. */
export const app = new Hono<Env>()
  .route("/api/v4", rest)
  .route("/api/graphql", graphql)
  .route("/", oauth)
  .route("/", jobPages)
  .route("/", gitHttp)
  .route("/", lfs)
  .notFound((c) => c.json({ error: "404 Not Found" }, 404))
  .onError((error, c) =>
    error instanceof Refusal
      ? c.json(error.body, error.status)
      : c.json({ message: `500 Internal Server Error: ${messageOf(error)}` }, 500),
  );

export async function listen(state: State, requests: RecordedRequest[], faults: Faults): Promise<Server> {
  const answer = async (request: Request, outgoing: ServerResponse): Promise<Response> => {
    const { pathname, searchParams } = new URL(request.url);
    const token = tokenOf(request.headers) ?? searchParams.get("private_token") ?? undefined;
    // GitLab looks for an OAuth token only in this header, and never takes a private token for one.
    const issued = request.headers.has("Authorization") ? state.oauth.accessible(token) : undefined;
    const user = issued?.user ?? state.users.find((candidate) => candidate.token === token);
    const params = await readParams(request);
    const headers = Object.fromEntries(request.headers);
    const record: RecordedRequest = {
      method: request.method,
      path: pathname,
      params: params ?? {},
      headers,
      user: user?.username,
    };
    requests.push(record);

    const carryOut = async (): Promise<Response> =>
      params
        ? app.fetch(request, { state, user, scopes: issued?.scopes, params, badToken: token !== undefined && !user })
        : Response.json({ error: "Invalid JSON format" }, { status: 400 });
    const fault = faults.take(record);
    if (fault?.accepted) await carryOut();
    fault?.onStrike?.(record);
    const response = await (fault ? misbehave(fault, outgoing) : carryOut());
    record.status = response.status;
    return response;
  };
  const server = createServer(
    getRequestListener((request, { outgoing }) => answer(request, outgoing as ServerResponse), {
      overrideGlobalObjects: false,
    }),
  );
  // Otherwise a client can reuse a connection just as the server closes it, which is a fault that no test asked for.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

function tokenOf(headers: Headers): string | undefined {
  const [scheme = "", credentials = ""] = headers.get("Authorization")?.split(" ") ?? [];
  if (/^bearer$/i.test(scheme)) return credentials;
  if (/^basic$/i.test(scheme))
    return Buffer.from(credentials, "base64")
      .toString()
      .replace(/^[^:]*:/, "");
  return headers.get("Private-Token") ?? undefined;
}

function misbehave({ outcome: status, headers, body }: Fault, outgoing: ServerResponse): Response | Promise<never> {
  if (status === "drop") outgoing.destroy();
  if (typeof status !== "number") return new Promise(() => {});
  if (typeof body === "string") return new Response(body, { status, headers });
  return Response.json(body ?? { message: `${status} ${STATUS_CODES[status]}` }, { status, headers });
}
