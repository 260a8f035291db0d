import type { Ports } from "./ports.js";

/** In the data directory, while a keeper runs there. */
export const SOCKET_NAME = "temporal.sock";

/** The descriptor on which a keeper is connected to the command that started it. */
export const STARTER_FD = 3;

/** A keeper's one argument, as JSON. */
export interface KeeperOrder {
  executable: string;
  ports: Ports;
  /** Whether the keeper's working directory is a data directory, to keep Temporal's state in and to be found in. */
  persistent: boolean;
}

/** The one line that a keeper sends to each user, as JSON, once the server is up or has failed. */
export type Greeting = { kind: "ready"; ports: Ports } | { kind: "failed"; reason: string };
