import type { Place } from "../access/index.js";
import type { Config } from "../config/index.js";
import { type Container, LOCAL_OWNER, type User } from "../core/directory.js";
import { TASK_QUEUE } from "../core/protocol.js";
import type { Door } from "../core/session.js";
import { type Token, usingToken } from "../core/token.js";
import { inTime } from "../sessions/deadline.js";
import { workerLease } from "../sessions/presence.js";
import { withConfig } from "../sessions/services.js";
import type { McpRecordKind, McpRecords } from "../store/mcp-records.js";
import { Catalog } from "./catalog.js";
import { type CatalogItems, catalogItems } from "./catalog-items.js";
import type { Backend, Caller } from "./context.js";
import { Driving } from "./driving.js";
import { Evaluations } from "./evaluations.js";
import { projectsOf } from "./projects.js";
import { Sessions } from "./sessions.js";
import { SignIns } from "./sign-ins.js";
import { countStart } from "./start-rate.js";
import { Triggers } from "./triggers.js";
import { UsageReports } from "./usage.js";

const PING_TIMEOUT_MS = 3000;
const CLOSE_TIMEOUT_MS = 15_000;

/** The API for one user. Every permission check is made for that user. */
export class Account {
  readonly user: User;
  readonly sessions: Sessions;
  readonly catalog: Catalog;
  readonly driving: Driving;
  readonly usage: UsageReports;
  readonly evaluations: Evaluations;
  readonly #caller: Caller;

  constructor(caller: Caller) {
    this.user = caller.user;
    this.sessions = new Sessions(caller);
    this.catalog = new Catalog(caller);
    this.driving = new Driving(caller);
    this.usage = new UsageReports(caller);
    this.evaluations = new Evaluations(caller);
    this.#caller = caller;
  }

  /** Counts a start against `limits.starts_per_minute`, or rejects with `rate_limited`. The HTTP doors call it. */
  countStart(): Promise<void> {
    return countStart(this.#caller);
  }

  /** Finds a project or a group that the user can see. */
  place(place: Place): Promise<Container> {
    return this.#caller.services.access.container(this.user, place);
  }

  /** The paths of some projects in which the user may start sessions. `search` is any part of a path. */
  projects(search = ""): Promise<string[]> {
    return projectsOf(this.#caller, search);
  }

  /** Describes the flow that one of the user's sessions runs, with its agents as they resolve now. */
  catalogItems(sessionId: number): Promise<CatalogItems> {
    return catalogItems(this.#caller, sessionId);
  }
}

/** One installation. It is also the operator's own account: whoever can open its store may name any user. */
export class Duet extends Account {
  readonly config: Config;
  readonly triggers: Triggers;
  readonly signIns: SignIns;

  constructor(
    private readonly backend: Backend,
    private readonly door: Door,
    readonly close: () => Promise<void>,
  ) {
    super({ ...backend, user: LOCAL_OWNER, door });
    this.config = backend.services.config;
    this.triggers = new Triggers(backend);
    this.signIns = new SignIns(backend.services);
  }

  async as(username: string, door: Door = this.door): Promise<Account> {
    return new Account({ ...this.backend, user: await this.backend.services.access.user(username), door });
  }

  /**
   * Gives the operator's account with another configuration. It is for sessions that their worker runs with that
   * configuration, through the `surroundings` option.
   */
  under(config: Config): Account {
    const services = withConfig(this.backend.services, config);
    return new Account({ ...this.backend, services, user: LOCAL_OWNER, door: this.door });
  }

  /** The account that a token belongs to. With the GitLab directory, its sessions act with that token. */
  async signIn(token: Token, door: Door): Promise<Account | undefined> {
    const { access } = this.backend.services;
    const user = await usingToken(
      token,
      (text = "") => access.authenticate(text),
      ({ result, error }) => !result && !error,
    );
    return (
      user &&
      new Account({ ...this.backend, user, door, token: this.config.directory === "gitlab" ? token : undefined })
    );
  }

  /** The local owner's token, which exists only while no users are configured. */
  async localToken(): Promise<string | undefined> {
    const { access } = this.backend.services;
    return access.isLocal ? access.localToken() : undefined;
  }

  /** What the MCP server keeps for a user between requests. Only Duet's own MCP server should call this. */
  mcpRecords<Data>(username: string, kind: McpRecordKind): McpRecords<Data> {
    return this.backend.services.store.mcpRecords(username, kind);
  }

  async hasWorker(taskQueue = TASK_QUEUE): Promise<boolean> {
    return (await this.backend.services.store.leases.holder(workerLease(taskQueue))) !== undefined;
  }

  /** Resolves when these workflows have closed, with any outcome, or after `CLOSE_TIMEOUT_MS`. */
  async workflowsClosed(workflowIds: readonly string[]): Promise<void> {
    const { temporal } = this.backend;
    await temporal.withAbortSignal(AbortSignal.timeout(CLOSE_TIMEOUT_MS), () =>
      Promise.allSettled(workflowIds.map((id) => temporal.workflow.getHandle(id).result())),
    );
  }

  /** Rejects unless Temporal and the store both answer. */
  async ping(): Promise<void> {
    const { temporal, services } = this.backend;
    const { namespace } = temporal.options;
    await inTime(temporal, PING_TIMEOUT_MS, () => temporal.workflowService.describeNamespace({ namespace }));
    await services.store.sessions.list({ limit: 1 });
  }
}
