import { randomUUID } from "node:crypto";
import {
  createMcpHandler,
  INVALID_REQUEST,
  isInitializeRequest,
  isLegacyRequest,
  WebStandardStreamableHTTPServerTransport as Transport,
} from "@modelcontextprotocol/server";
import type { Duet } from "../../client.js";
import { excessIn } from "../../flow/json-bounds.js";
import type { HttpContext } from "../context.js";
import { HttpSession } from "./http-session.js";
import { serverFor2025 } from "./revision-2025.js";
import { serverFor2026 } from "./revision-2026.js";
import type { McpCaller } from "./tool.js";

export const MCP_PATH = "/api/v4/mcp";

/**
 * Serves MCP over Streamable HTTP. Each request is signed in separately, acts as the user of its own token, and gets a
 * server object of its own. The process keeps nothing between requests.
 */
export function mcpOverHttp(installation: Duet): (context: HttpContext) => Promise<Response> {
  const current = createMcpHandler(({ authInfo }) => serverFor2026(authInfo?.extra?.caller as McpCaller), {
    legacy: "reject",
    // A stream carries keepalives, so a proxy does not cut off a call that waits for minutes.
    responseMode: "sse",
  });
  return async (context) => {
    const { method, url, raw } = context.req;
    // The server sends messages only as part of its response to a request, so it offers no stream to GET.
    if (method !== "POST" && method !== "DELETE") return context.body(null, 405, { Allow: "POST, DELETE" });
    const { account, countStart, token } = context.var;
    const { headers, signal } = raw;
    const caller: McpCaller = { account, installation, countStart, signal };
    const authInfo = { token, clientId: account.user.username, scopes: [], extra: { caller } };

    const body = await context.req.text();
    const excess = excessIn(body);
    if (excess) {
      const error = { code: INVALID_REQUEST, message: `The message ${excess}.` };
      return context.json({ jsonrpc: "2.0", id: null, error }, 400);
    }
    const parsedBody = parsed(body);
    const request = new Request(url, { method, headers, body, signal });
    const response = (await isLegacyRequest(request, parsedBody))
      ? await serve2025(request, parsedBody, caller)
      : await current.fetch(request, { authInfo, parsedBody });
    return context.newResponse(response.body, response);
  };
}

async function serve2025(request: Request, parsedBody: unknown, caller: McpCaller): Promise<Response> {
  const id = request.headers.get("mcp-session-id");
  const session = id ? await HttpSession.find(id, caller) : undefined;
  const handshake = !session && isInitializeRequest(parsedBody) ? parsedBody : undefined;
  // GitLab's MCP server needs no handshake, and scripts rely on that. A request outside a session is answered in plain
  // JSON. The SDK insists that both types are accepted, so the header is set for it.
  if (!session) request.headers.set("accept", "application/json, text/event-stream");
  const transport = new Transport(
    handshake
      ? {
          sessionIdGenerator: randomUUID,
          onsessioninitialized: (opened) => HttpSession.save(opened, handshake.params.capabilities, caller),
        }
      : { enableJsonResponse: !session },
  );
  const server = serverFor2025(caller, session);
  session?.watchForCancellations(server);
  await server.connect(transport);

  const response = await transport.handleRequest(request, { parsedBody });
  if (!response.ok) return response;
  if (request.method === "DELETE") await session?.end();
  else for (const message of [parsedBody].flat()) await session?.relay(message);
  return response;
}

function parsed(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    // The body is not valid JSON. The transport will read it too, and send the error.
    return undefined;
  }
}
