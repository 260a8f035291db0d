import { Client, Connection, type ConnectionLike } from "@temporalio/client";
import type { Config } from "../config/index.js";
import type { Door } from "../core/session.js";
import { codeOf, DuetError, messageOf } from "../errors.js";
import { loadDataConverter } from "../sessions/payload-codec.js";
import { openServices, type ServiceOptions, type Services } from "../sessions/services.js";
import { claimHome, homeOf } from "../sessions/temporal-home.js";
import { placeOf, refuseIfInCluster } from "../sessions/temporal-place.js";
import type { TemporalHome, TemporalPlace } from "../store/temporal-record.js";
import { connectClient } from "../temporal/connection.js";
import { openTemporal, type TemporalTarget } from "../temporal/index.js";
import { isDevServerRunning } from "../temporal/lease.js";
import type { Backend } from "./context.js";

export interface ConnectOptions extends ServiceOptions {
  /** The door that sessions started here are recorded with. The default is `library`. */
  door?: Door;
  /** The port for the embedded Temporal server, which runs when `TEMPORAL_ADDRESS` is not set. */
  temporalPort?: number;
  /** Starts an embedded Temporal server that keeps its state in memory and is shared with no other process. */
  ephemeral?: boolean;
  /** Receives a sentence when something slow happens, such as the download of Temporal. */
  notify?: (message: string) => void;
}

/** A connection to Temporal, and what it leads to. */
export interface Reached<Link> {
  target: TemporalTarget;
  connection: Link;
  temporal: Client;
  home: TemporalHome;
  close(): Promise<void>;
}

export interface Opened<Link> extends Reached<Link> {
  services: Services;
}

type Connect<Link> = (target: TemporalTarget) => Promise<Link>;

/** How long a command that can do without Temporal waits for it. */
const PATIENCE_MS = 2000;

/** Opens the store, finds or starts its Temporal, and connects. If any of it fails, nothing is left open. */
export function open<Link extends ConnectionLike>(
  options: ConnectOptions,
  connect: Connect<Link>,
): Promise<Opened<Link>> {
  return withServices(options, (services) => reachHome(services, options, connect));
}

/**
 * Opens the store for reading and stopping, which work without Temporal. It does not start the embedded server. If
 * Temporal is not there, every call to it fails at once.
 */
export function openWithOptionalTemporal(options: ConnectOptions): Promise<Backend & { close(): Promise<void> }> {
  return withServices(options, async (services) => {
    const { config, store } = services;
    if (!config.env.TEMPORAL_ADDRESS?.trim() && !(await isDevServerRunning(config.dataDir))) {
      await refuseIfInCluster(store, config);
      return absentTemporal();
    }
    try {
      const { temporal, target, close } = await reachHome(services, options, ({ connectionOptions }) =>
        connectClient({ ...connectionOptions, connectTimeout: PATIENCE_MS }),
      );
      return { temporal, uiUrl: target.uiUrl, close };
    } catch (error) {
      if (codeOf(error) !== "temporal_unavailable") throw error;
      options.notify?.(`warning: Going on with the store alone. ${messageOf(error)}`);
      return absentTemporal();
    }
  });
}

/** Finds or starts Temporal and connects, without asking whether it is the store's. */
export async function reach<Link extends ConnectionLike>(
  config: Config,
  { temporalPort: port, ephemeral, notify }: ConnectOptions,
  connect: Connect<Link>,
): Promise<Reached<Link>> {
  const dataConverter = await loadDataConverter(config.payload_codec);
  const target = await openTemporal({ env: config.env, dataDir: config.dataDir, port, ephemeral, notify });
  const { address, namespace } = target;
  const connection = await connect(target).catch(async (error: unknown) => {
    await target.release();
    throw new DuetError("temporal_unavailable", `Cannot connect to Temporal at ${address}: ${messageOf(error)}`);
  });
  const close = async (): Promise<void> => {
    await connection.close();
    await target.release();
  };
  const temporal = new Client({ connection, namespace, dataConverter });
  const place: TemporalPlace = ephemeral && target.embedded ? { kind: "ephemeral" } : placeOf(config, target);
  return { target, connection, temporal, close, home: await closeOnFailure(homeOf(temporal, place), close) };
}

async function reachHome<Link extends ConnectionLike>(
  { config, store }: Services,
  options: ConnectOptions,
  connect: Connect<Link>,
): Promise<Reached<Link>> {
  const reached = await reach(config, options, connect);
  const notice = await closeOnFailure(claimHome(store, reached.temporal, reached.home), reached.close);
  if (notice) options.notify?.(notice);
  return reached;
}

async function withServices<More extends { close(): Promise<void> }>(
  options: ConnectOptions,
  openMore: (services: Services) => Promise<More>,
): Promise<More & { services: Services }> {
  const services = await openServices(options);
  const more = await closeOnFailure(openMore(services), services.store.close);
  let closing: Promise<void> | undefined;
  return { ...more, services, close: () => (closing ??= more.close().then(services.store.close)) };
}

function closeOnFailure<Result>(work: Promise<Result>, close: () => Promise<void>): Promise<Result> {
  return work.catch(async (error: unknown) => {
    await close();
    throw error;
  });
}

/** A client whose calls are refused before they leave the process. */
function absentTemporal(): { temporal: Client; close(): Promise<void> } {
  const refuse = (): never => {
    throw new DuetError("temporal_unavailable", "Temporal is not connected.");
  };
  const connection = Connection.lazy({ interceptors: [refuse] });
  return { temporal: new Client({ connection }), close: () => connection.close() };
}
