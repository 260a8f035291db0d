import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { createAdaptorServer } from "@hono/node-server";
import { Hono } from "hono";
import type { Duet } from "../client.js";
import { DuetError, messageOf } from "../errors.js";

export interface HttpServer {
  url: string;
  /** Until then, the server is not ready. */
  attach(duet: Duet): void;
  close(): Promise<void>;
}

/** Binds the port before anything slow has started, so that a busy one is reported at once. */
export async function listen({ host, port }: { host: string; port: number }): Promise<HttpServer> {
  let attached: Duet | undefined;
  const app = new Hono().get("/-/readiness", async (context) => {
    const ready = await attached?.ping().then(
      () => true,
      () => false,
    );
    return ready ? context.json({ status: "ok" }) : context.json({ status: "unavailable" }, 503);
  });
  const server = createAdaptorServer({ fetch: app.fetch }) as Server;
  await once(server.listen(port, host), "listening").catch((error: NodeJS.ErrnoException) => {
    throw error.code === "EADDRINUSE"
      ? new DuetError("port_in_use", `Port ${port} is in use. Choose another with --port.`)
      : new DuetError("cannot_listen", `Cannot listen on ${host}:${port}: ${messageOf(error)}`);
  });
  return {
    url: `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    attach(duet) {
      attached = duet;
    },
    async close() {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}
