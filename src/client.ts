import { Duet } from "./api/duet.js";
import { type ConnectOptions, open, openWithOptionalTemporal } from "./api/open.js";
import { connectClient } from "./temporal/connection.js";

export { type Adoption, adoptTemporal } from "./api/adopt.js";
export type { ApprovalAnswer, InputAnswer } from "./api/answer.js";
export type { Catalog, Dependent, ItemDetail, ItemView, Relation } from "./api/catalog.js";
export type { Driver } from "./api/driver.js";
export type { Driving, TurnRequest } from "./api/driving.js";
export type { Account, Duet } from "./api/duet.js";
export type { EvaluationOptions } from "./api/evaluation-plan.js";
export type { Evaluations } from "./api/evaluations.js";
export type { FollowOptions, Update, WaitOptions } from "./api/follow.js";
export type { ForkOptions } from "./api/fork.js";
export type { ConnectOptions } from "./api/open.js";
export type { Outline } from "./api/outline.js";
export type { RecordedItem, Recording } from "./api/record.js";
export {
  connectRemote,
  type RemoteAccount,
  type RemoteCatalog,
  type RemoteEvaluations,
  type RemoteSessions,
  type RemoteUsage,
} from "./api/remote.js";
export type { ListOptions, Sessions, StartOptions } from "./api/sessions.js";
export type { UsageReports } from "./api/usage.js";
export type { SessionDetail, SessionView, Spend } from "./api/views.js";
export type { OutdatedFlow } from "./catalog/outdated.js";
export type { Entry } from "./core/entries.js";
export type { EvaluationReport, EvaluationSummary } from "./core/evaluation-report.js";
export { ENDED, type Runtime, STATUSES, type Status } from "./core/protocol.js";
export { DuetError } from "./core/public-errors.js";
export type { QuotaStanding } from "./core/quotas.js";
export type { Door } from "./core/session.js";
export type { Figures, UsageQuery, UsageReport } from "./core/spending.js";
export type { FileChange, ToolDetails } from "./core/tool-details.js";
export { type Call, type Reply, type Request, Transcript, type Visit } from "./core/transcript.js";
export { ChatLog, type ChatMessage } from "./sessions/chat-log.js";
export type { AuditEvent } from "./store/audit.js";
export type { Draft } from "./store/journal.js";
export type { McpRecordKind, McpRecords } from "./store/mcp-records.js";
export type { OpenRequest } from "./store/requests.js";

export interface ClientOptions extends ConnectOptions {
  /** Opens the installation also while Temporal is away or not running, when sessions can only be read and stopped. */
  temporalOptional?: boolean;
}

/** Opens an installation without running a worker. Close it when done. */
export async function connect(options: ClientOptions = {}): Promise<Duet> {
  const door = options.door ?? "library";
  if (options.temporalOptional) {
    const { close, ...backend } = await openWithOptionalTemporal(options);
    return new Duet(backend, door, close);
  }
  const { services, target, temporal, close } = await open(options, (to) => connectClient(to.connectionOptions));
  return new Duet({ services, temporal, uiUrl: target.uiUrl }, door, close);
}
