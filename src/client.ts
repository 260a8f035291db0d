import { Client, Connection } from "@temporalio/client";
import { Duet } from "./client/duet.js";
import { type ConnectOptions, open } from "./client/open.js";

export type { ApprovalAnswer, InputAnswer } from "./client/answer.js";
export type { Catalog, ItemDetail, ItemView, Relation } from "./client/catalog.js";
export type { Driver } from "./client/driver.js";
export type { Driving, TurnRequest } from "./client/driving.js";
export type { Account, Duet } from "./client/duet.js";
export type { FollowOptions, Update, WaitOptions } from "./client/follow.js";
export type { ForkOptions } from "./client/fork.js";
export type { ConnectOptions } from "./client/open.js";
export type { Outline } from "./client/outline.js";
export type { RecordedItem, Recording } from "./client/record.js";
export { connectRemote, type RemoteAccount, type RemoteCatalog, type RemoteSessions } from "./client/remote.js";
export type { ListOptions, Sessions, StartOptions } from "./client/sessions.js";
export type { SessionDetail, SessionView, Spend } from "./client/views.js";
export { DuetError } from "./errors.js";
export { ChatLog, type ChatMessage } from "./session/chat-log.js";
export type { AuditEvent } from "./store/audit.js";
export type { Entry } from "./store/entries.js";
export type { Draft } from "./store/journal.js";
export type { OpenRequest } from "./store/requests.js";
export type { Door } from "./store/session-types.js";
export { ENDED, type Runtime, STATUSES, type Status } from "./workflows/protocol.js";

/** Opens an installation without running a worker. Close it when done. */
export async function connect(options: ConnectOptions = {}): Promise<Duet> {
  const { services, target, connection, close } = await open(options, ({ connectionOptions }) =>
    Connection.connect(connectionOptions),
  );
  const temporal = new Client({ connection, namespace: target.namespace });
  return new Duet({ services, temporal, uiUrl: target.uiUrl }, options.door ?? "library", close);
}
