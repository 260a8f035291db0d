import type { ConnectionOptions } from "@temporalio/client";
import type { NativeConnectionOptions } from "@temporalio/worker";
import { prepareDataDir } from "../config/data-dir.js";
import { DuetError, messageOf } from "../errors.js";
import { temporalExecutable } from "./executable.js";
import { holdDevServer } from "./lease.js";
import { addressOf, choosePorts, forward, type Ports } from "./ports.js";

export interface TemporalOptions {
  env: NodeJS.ProcessEnv;
  dataDir: string;
  /**
   * The port for the dev server. Its Web UI uses the port 1000 higher, if that is free. With 0 or no port, any free one
   * is used.
   */
  port?: number;
  /** Starts a dev server for this caller alone, which keeps its state in memory and has no Web UI. */
  ephemeral?: boolean;
  /** Receives a sentence when something slow or unexpected happens, such as a download or a restart. */
  notify?: (message: string) => void;
}

export interface TemporalTarget {
  /** For `Connection.connect` and `NativeConnection.connect` alike. */
  connectionOptions: ConnectionOptions & NativeConnectionOptions;
  address: string;
  namespace: string;
  uiUrl?: string;
  /** Whether this is a dev server that Duet runs. */
  embedded: boolean;
  /** Stops using the server. If this was its last user, resolves once the dev server has exited. It never rejects. */
  release(): Promise<void>;
}

/** The cluster that `TEMPORAL_ADDRESS` names, or else the dev server of the data directory, started if need be. */
export async function openTemporal(options: TemporalOptions): Promise<TemporalTarget> {
  const address = options.env.TEMPORAL_ADDRESS?.trim();
  return address ? await existingCluster(address, options.env) : await devServer(options);
}

async function existingCluster(address: string, env: NodeJS.ProcessEnv): Promise<TemporalTarget> {
  if (address.includes("/")) {
    throw new DuetError("invalid_setting", "TEMPORAL_ADDRESS must be HOST:PORT, such as localhost:7233, not a URL.");
  }
  const { loadClientConnectConfig } = await import("#envconfig");
  const settings = Object.entries(env).filter((entry): entry is [string, string] => Boolean(entry[1]));
  try {
    const { connectionOptions, namespace } = loadClientConnectConfig({ overrideEnvVars: Object.fromEntries(settings) });
    const { apiKey, tls, metadata } = connectionOptions;
    return {
      connectionOptions: { address, apiKey, tls, metadata },
      address,
      namespace: namespace ?? "default",
      uiUrl: env.DUET_TEMPORAL_UI_URL?.trim().replace(/\/+$/, "") || undefined,
      embedded: false,
      release: async () => {},
    };
  } catch (error) {
    throw new DuetError("invalid_setting", `The TEMPORAL_* settings cannot be used: ${messageOf(error)}`);
  }
}

async function devServer({
  env,
  dataDir,
  port,
  ephemeral,
  notify = () => {},
}: TemporalOptions): Promise<TemporalTarget> {
  if (port && !(Number.isInteger(port) && port > 0 && port <= 65_535)) {
    throw new DuetError("invalid_setting", `Temporal's port must be a whole number from 0 to 65535, not ${port}.`);
  }
  if (!ephemeral) await prepareDataDir(dataDir);
  const server = await holdDevServer({
    dataDir: ephemeral ? undefined : dataDir,
    executable: () => temporalExecutable(env, notify),
    ports: () => choosePorts(port, { ui: !ephemeral }),
    notify,
  });

  const forwarders = new AbortController();
  const release = async (): Promise<void> => {
    forwarders.abort();
    await server.release();
  };
  try {
    // Another command may have started the server on a different port. Moving it would cut that command off, so the
    // wanted port is forwarded to it.
    const shown =
      port && port !== server.ports.grpc ? await alsoOn(port, server.ports, forwarders.signal) : server.ports;
    return {
      connectionOptions: { address: addressOf(server.ports.grpc) },
      address: addressOf(shown.grpc),
      namespace: "default",
      uiUrl: shown.ui ? `http://${addressOf(shown.ui)}` : undefined,
      embedded: true,
      release,
    };
  } catch (error) {
    await release();
    throw error;
  }
}

async function alsoOn(port: number, running: Ports, until: AbortSignal): Promise<Ports> {
  const ports = await choosePorts(port, { ui: running.ui !== undefined });
  await forward(ports.grpc, running.grpc, until);
  if (ports.ui && running.ui) await forward(ports.ui, running.ui, until);
  return ports;
}
