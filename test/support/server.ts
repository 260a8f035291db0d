import { connectRemote } from "../../src/client.js";
import { listen } from "../../src/server/index.js";
import { type Setup, startDuet } from "./duet.js";

const ACCEPTANCE_USERS = ["maintainer", "developer", "guest", "outsider"];

/** The token of a user of the acceptance organization, or of any user whose `token_env` is given this in `env`. */
export const tokenOf = (user: string) => `token-of-${user}`;

export interface Call extends Omit<RequestInit, "headers"> {
  /** Sent as the body. It makes the default method POST. */
  json?: unknown;
  headers?: Record<string, string>;
}

/** `startDuet`, with the HTTP doors on a free loopback port. Share one within a file, and `stop` it. */
export async function startServer(setup: Setup = {}) {
  const http = await listen({ host: "127.0.0.1", port: 0 });
  const { url } = http;
  const tokens = Object.fromEntries(ACCEPTANCE_USERS.map((user) => [`TOKEN_${user.toUpperCase()}`, tokenOf(user)]));
  const duet = await startDuet({ ...setup, env: { ...tokens, DUET_PUBLIC_URL: url, ...setup.env } }).catch(
    async (error) => {
      await http.close();
      throw error;
    },
  );
  http.attach(duet.client);

  /** Fetches a path as a user or, without one, with no token. */
  const fetchAs =
    (user?: string) =>
    (path: string, { json, headers, ...init }: Call = {}) =>
      fetch(url + path, {
        ...(json === undefined ? {} : { method: "POST", body: JSON.stringify(json) }),
        ...init,
        headers: {
          "content-type": "application/json",
          ...(user ? { authorization: `Bearer ${tokenOf(user)}` } : {}),
          ...headers,
        },
      });

  return {
    ...duet,
    url,
    http,
    fetchAs,
    remote: (user: string) => connectRemote(url, tokenOf(user)),
    async stop() {
      await http.close();
      await duet.stop();
    },
  };
}

export type TestServer = Awaited<ReturnType<typeof startServer>>;
