import { LOCAL_OWNER } from "../core/directory.js";
import type { Entry } from "../core/entries.js";
import type { Session } from "../core/session.js";
import { Transcript } from "../core/transcript.js";
import { DuetError } from "../errors.js";
import { type Admission, admissible, admit, newWorkflowId } from "../sessions/admit.js";
import { authorize } from "../sessions/authorize.js";
import { renewBudget } from "../sessions/budget.js";
import { auditIntervention } from "../sessions/interventions.js";
import { reconcile, settle } from "../sessions/liveness.js";
import { requireQuota } from "../sessions/quotas.js";
import { rightsOver } from "../sessions/rights.js";
import { stopSession } from "../sessions/stop.js";
import { queueRetry } from "../triggers/signals.js";
import { type ApprovalAnswer, type InputAnswer, sendAnswer } from "./answer.js";
import { type Caller, ownToken, requireAdmin, requireRight, sessionFor } from "./context.js";
import { type FollowOptions, follow, type Update, type WaitOptions, watch } from "./follow.js";
import { type ForkOptions, forkOf } from "./fork.js";
import { launch } from "./launch.js";
import { type ListOptions, listSessions } from "./list.js";
import { type Outline, outlineOf } from "./outline.js";
import { prune } from "./prune.js";
import { isOver } from "./reading.js";
import { type Recording, record } from "./record.js";
import { childOf, refuseCopiedApproval, restartOf } from "./related.js";
import { detailOf, type SessionDetail, type SessionView, viewOf } from "./views.js";

export interface StartOptions
  extends Omit<
    Admission,
    "user" | "token" | "door" | "place" | "parent" | "forkedFrom" | "restartedFrom" | "mayChangeRuntime"
  > {
  /** The project's id or full path. If `namespace` is given too, it is ignored. */
  project?: string | number;
  namespace?: string | number;
  /** The id of a running session. The new session becomes its child. */
  parentId?: number;
}

export type { ListOptions };

/** The sessions that one person may see. `rightsOver` decides which those are, and what the person may do with each. */
export class Sessions {
  constructor(private readonly caller: Caller) {}

  /**
   * Admits a session and starts its workflow. If the session is refused, this rejects, and only an audit event is
   * stored.
   */
  async start(options: StartOptions): Promise<SessionView> {
    return this.#launch(await this.#admit(options));
  }

  /** Admits a session that stays `created` until `launch`. */
  async create(options: StartOptions): Promise<SessionView> {
    return viewOf(this.caller, await this.#admit({ ...options, deferred: true }));
  }

  /** Whether `start` would admit a session with these options. */
  async canStart(options: StartOptions): Promise<boolean> {
    return admissible(this.caller.services, await this.#admission(options));
  }

  async launch(id: number): Promise<SessionView> {
    return this.#launch(await sessionFor(this.caller, id, "fork"));
  }

  async get(id: number): Promise<SessionView> {
    return viewOf(this.caller, await this.#current(await sessionFor(this.caller, id, "read")));
  }

  /** The newest session that ran under a Temporal workflow id. */
  async byWorkflowId(workflowId: string): Promise<SessionView> {
    const { services, user } = this.caller;
    const session = await services.store.sessions.findByWorkflow(workflowId);
    if (session && (await rightsOver(services, user, session)).read) return this.get(session.id);
    throw new DuetError("session_not_found", `There is no session with the workflow id "${workflowId}".`);
  }

  /** Gets a session with its usage and the tree of the sessions that it started. */
  async show(id: number): Promise<SessionDetail> {
    const session = await this.#current(await sessionFor(this.caller, id, "read"));
    const descendants = await this.caller.services.store.sessions.descendants(session);
    return detailOf(this.caller, session, await Promise.all(descendants.map((one) => this.#current(one))));
  }

  /** Lists the sessions that the user may read, newest first. For the next page, pass the last id as `before`. */
  list(options: ListOptions = {}): Promise<SessionView[]> {
    return listSessions(this.caller, options, (session) => this.#current(session));
  }

  /** Outlines the flow that a session runs, in the version that the session began with. */
  async outline(id: number): Promise<Outline> {
    return outlineOf(this.caller, await sessionFor(this.caller, id, "read"));
  }

  async entries(id: number, after?: number): Promise<Entry[]> {
    const session = await sessionFor(this.caller, id, "read");
    const entries = await this.caller.services.store.journal.read(id, { after });
    // The session may have read something more meanwhile, which closes it to the caller.
    await requireRight(this.caller, session, "read");
    return entries;
  }

  /** What the session has done so far, with each call's result and each request's answer in place. */
  async transcript(id: number): Promise<Transcript> {
    return new Transcript(await this.entries(id));
  }

  /** All that is known of a session and those that it started, with secrets redacted. */
  async record(id: number): Promise<Recording> {
    requireAdmin(this.caller, "export a session");
    return record(this.caller.services, await this.#current(await sessionFor(this.caller, id, "read")));
  }

  /** Yields updates as the session runs. The first one has the whole journal so far. */
  async *follow(id: number, options: FollowOptions = {}): AsyncGenerator<Update> {
    yield* follow(this.caller, await sessionFor(this.caller, id, "read"), options);
  }

  /**
   * Waits for a session, by default until it has ended or asks a person. If the signal aborts, resolves to the session
   * as it is then.
   */
  async wait(id: number, { until = "pause", signal }: WaitOptions = {}): Promise<SessionView> {
    const session = await sessionFor(this.caller, id, "read");
    let last: SessionView | undefined;
    for await (const view of watch(this.caller, session, { until, signal, skipProgress: true })) last = view;
    return last ?? this.get(id);
  }

  /**
   * `input` and `approval` resolve to the ids of the requests that they settled. They reject at once if no open request
   * takes the answer.
   */
  input(id: number, answer: InputAnswer): Promise<string[]> {
    return sendAnswer(this.caller, id, answer);
  }

  approval(id: number, answer: ApprovalAnswer): Promise<string[]> {
    return sendAnswer(this.caller, id, answer);
  }

  /** Stops a session and its descendants. A session that has ended already stays as it is. */
  async stop(id: number, reason?: string): Promise<SessionView> {
    const { services, temporal, user } = this.caller;
    const session = await sessionFor(this.caller, id, "stop");
    const wasOver = isOver(await viewOf(this.caller, session));
    const isColleague = user !== LOCAL_OWNER && user.username !== session.user;
    const signed = isColleague ? `Stopped by ${user.username}${reason ? `: ${reason}` : "."}` : reason;
    await stopSession(services.store, temporal, session, signed);
    if (!wasOver) await auditIntervention(services.store, user.username, "stop", session);
    return this.get(id);
  }

  /**
   * Continues a failed or stopped session from where it stood, with its id and journal. A session that a trigger
   * started stays `created` until the other requests of its conversation have ended.
   */
  async retry(id: number): Promise<SessionView> {
    const { services, user } = this.caller;
    const session = await settle(services.store, this.caller.temporal, await sessionFor(this.caller, id, "retry"));
    await authorize(services, session);
    await requireQuota(services, session);
    if (!(await services.store.sessions.reopen(session, newWorkflowId(), user.username))) {
      throw new DuetError(
        "not_retryable",
        `Session ${id} is ${session.status}. Only a failed or stopped session can be retried.`,
      );
    }
    await renewBudget(services, session.rootId);
    await auditIntervention(services.store, user.username, "retry", session);
    const token = ownToken(this.caller, session);
    // Only the service token's guard notices when a session reads what the readers of its thread may not.
    if (token && session.door !== "trigger") await services.vault.keep(id, token);
    if (await queueRetry(this.caller, session)) return this.get(id);
    return this.#launch(await services.store.sessions.get(id));
  }

  /** Starts a new session with a failed or stopped one's goal, from the version that is pinned now. */
  async restart(id: number): Promise<SessionView> {
    return this.#launch(await restartOf(this.caller, await this.#current(await sessionFor(this.caller, id, "fork"))));
  }

  /** Continues a copy from one of its steps. No earlier model or tool call is repeated. */
  async fork(id: number, options: ForkOptions): Promise<SessionView> {
    const original = await sessionFor(this.caller, id, "fork");
    this.#checkLocal(options);
    await refuseCopiedApproval(this.caller, original, options.at);
    return this.#launch(await forkOf(this.caller, original, options));
  }

  /** Resolves to the ids of the sessions that it removed. Audit events stay. */
  async prune({ olderThanMs, dryRun = false }: { olderThanMs: number; dryRun?: boolean }): Promise<number[]> {
    requireAdmin(this.caller, "prune sessions");
    return prune(this.caller.services.store, Date.now() - olderThanMs, dryRun);
  }

  async #admit(options: StartOptions): Promise<Session> {
    return admit(this.caller.services, await this.#admission(options));
  }

  async #admission({ project, namespace, parentId, ...options }: StartOptions): Promise<Admission> {
    const { user, token, door } = this.caller;
    this.#checkLocal(options);
    const ref = project ?? namespace;
    const place = ref === undefined ? undefined : ({ kind: project === undefined ? "group" : "project", ref } as const);
    const chain = parentId === undefined ? { place } : await childOf(this.caller, parentId, place);
    return { ...options, ...chain, user: user.username, token, door };
  }

  /**
   * Refuses these options from remote users. They name files, scripts and task queues on the worker's machine, so only
   * its operator may set them.
   */
  #checkLocal(options: Pick<StartOptions, "model" | "directory" | "taskQueue" | "catalog">): void {
    const { door, user } = this.caller;
    const used = (["model", "directory", "taskQueue", "catalog"] as const).find((name) => options[name] !== undefined);
    if (used && door !== "cli" && door !== "library" && user !== LOCAL_OWNER) {
      throw new DuetError("forbidden", `Only the operator can choose a session's ${used}.`);
    }
  }

  async #launch(session: Session): Promise<SessionView> {
    const view = await viewOf(this.caller, session);
    await launch(this.caller, session);
    return view;
  }

  #current(session: Session): Promise<Session> {
    return reconcile(this.caller.services.store, this.caller.temporal, session);
  }
}
