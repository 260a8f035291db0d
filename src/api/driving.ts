import { isDeepStrictEqual } from "node:util";
import { SHARED } from "../core/entries.js";
import type { ConnectedClient, Session } from "../core/session.js";
import { DuetError } from "../errors.js";
import { type ContextEnvelope, readAdditionalContext } from "../flow/additional-context.js";
import { checkWorkspaceAgents } from "../flow/workspace-agent.js";
import { readmit } from "../sessions/admit.js";
import { reconcile } from "../sessions/liveness.js";
import { compileSubject } from "../sessions/program.js";
import type { Services } from "../sessions/services.js";
import type { Selector } from "../sessions/subject.js";
import type { OpenRequest } from "../store/requests.js";
import { checkReplyLength } from "./answer.js";
import { type Caller, sessionFor } from "./context.js";
import { Driver, nextBatch } from "./driver.js";
import { launch } from "./launch.js";
import { Sessions } from "./sessions.js";
import { type SessionView, viewOf } from "./views.js";

/** One turn, as GitLab's clients ask for it. */
export interface TurnRequest {
  /** The first message, or this turn's reply. */
  goal?: string;
  /**
   * A decision on the open requests. When it is present, `goal` is not taken as a reply. `tool` names one of the calls
   * that the person was shown.
   */
  approval?: { approved: boolean; message?: string; remember?: boolean; tool?: string };
  context?: readonly ContextEnvelope[];
  /** What to run. It is used only on the first turn of a session that is not bound to a catalog item. */
  run?: Selector;
  /**
   * Present if the client executes tools itself. Without `workspaceAgents`, the session keeps the agents that it has.
   */
  client?: Omit<ConnectedClient, "workspaceAgents"> & Partial<ConnectedClient>;
}

/** Runs sessions one turn at a time, as GitLab's clients do. They know no request ids. */
export class Driving {
  readonly #sessions: Sessions;

  constructor(private readonly caller: Caller) {
    this.#sessions = new Sessions(caller);
  }

  /**
   * Starts the turn that `request` asks for, and holds the session until the driver is released. A request that
   * brings nothing new joins the turn that is running, which is how a dropped client continues.
   * `beforeRetry` is called when the turn would restart a failed or stopped session, and throws to refuse that.
   */
  async begin(id: number, request: TurnRequest, beforeRetry?: () => unknown): Promise<Driver> {
    const { services, temporal } = this.caller;
    const session = await sessionFor(this.caller, id, "drive");
    const driver = await Driver.take(this.caller, session, request.client !== undefined);
    try {
      const current = await reconcile(services.store, temporal, await services.store.sessions.get(id));
      await this.#start(current, request, beforeRetry);
      return driver;
    } catch (error) {
      await driver.release();
      throw error;
    }
  }

  /**
   * Implements GitLab's `resume`. It approves or rejects. If the session awaits text, it sends the message, or "Yes."
   * or "No." where there is none.
   */
  async resume(id: number, answer: { approved: boolean; message?: string; requestId?: string }): Promise<SessionView> {
    const { approved, requestId } = answer;
    const message = answer.message?.trim() ? answer.message : undefined;
    const session = await this.#sessions.get(id);
    const [request] = requestId ? session.requests.filter((one) => one.requestId === requestId) : nextBatch(session);
    if (requestId && !request) throw new DuetError("stale_request", `Request ${requestId} is not open.`);
    if (!request) {
      throw session.status === "running" && session.runtime === "workhorse"
        ? turnInProgress(id)
        : new DuetError("not_resumable", `Session ${id} is ${session.status}, not waiting for an answer.`);
    }
    const address = { requestId: request.requestId, batch: !requestId };
    if (request.kind === "input" && !approved && answer.message?.trim() === "")
      throw new DuetError("invalid_request", "The session awaits a message, and `human_message` is empty.");
    if (request.kind === "input")
      await this.#sessions.input(id, { ...address, text: message ?? (approved ? "Yes." : "No.") });
    else if (!approved || !message) await this.#sessions.approval(id, { ...address, approved, message });
    else
      throw new DuetError(
        "approval_with_message",
        "An approval takes no message. To ask for a change, reject with one.",
      );
    return this.#sessions.get(id);
  }

  async #start(session: Session, request: TurnRequest, beforeRetry?: () => unknown): Promise<void> {
    const { id, status } = session;
    if (session.provisional && status === "created") return this.#open(session, request);
    const [open] = nextBatch(await viewOf(this.caller, session));
    if (open) return this.#answer(session, open, request);

    const isNew = await this.#isNew(session, request);
    if (status === "failed" || status === "stopped") {
      await beforeRetry?.();
      await this.#attach(session, request);
      return this.#retry(session, isNew && !request.approval ? request.goal : undefined);
    }
    if (!isNew) return;
    throw status === "finished" ? new DuetError("not_resumable", `Session ${id} has finished.`) : turnInProgress(id);
  }

  /**
   * Continues a session that has failed or was stopped. It may have work to finish, or ask for an approval, before it
   * can take the new message. So the message waits in the store, where it outlives this turn and this server.
   */
  async #retry(session: Session, text: string | undefined): Promise<void> {
    const { services, user } = this.caller;
    if (text === undefined) return void (await this.#sessions.retry(session.id));
    checkReplyLength(text);
    const position = await services.store.answers.queue(session, { event: "response", text, by: user.username });
    await this.#sessions.retry(session.id).catch(async (error: unknown) => {
      await services.store.answers.unqueue(session, position);
      throw error;
    });
  }

  async #open(session: Session, { goal, approval, context, run, client }: TurnRequest): Promise<void> {
    const { services, door } = this.caller;
    if (approval)
      throw new DuetError("invalid_request", `Session ${session.id} has not begun, so nothing awaits approval.`);
    const spec = await readmit(services, session, {
      ...{ door, context, clientHasFiles: client !== undefined },
      goal: goal?.trim() && goal,
      run: session.subject.from === "catalog" ? undefined : run,
    });
    await services.store.sessions.amend(session, { ...spec, client: client && connected(services, client, []) });
    await launch(this.caller, { ...session, ...spec });
  }

  async #answer(session: Session, open: OpenRequest, request: TurnRequest): Promise<void> {
    const { goal = "", approval } = request;
    const { id } = session;
    const address = { requestId: open.requestId, batch: true };
    if (approval) {
      const { tool, ...decision } = approval;
      if (tool && !nextBatch(await viewOf(this.caller, session)).some((one) => one.tool?.name === tool)) {
        throw new DuetError("stale_request", `No call of ${tool} awaits approval in session ${id}.`);
      }
      await this.#attach(session, request);
      return void (await this.#sessions.approval(id, { ...address, ...decision }));
    }
    if (open.kind === "tool_approval") {
      throw new DuetError(
        "invalid_request",
        `Session ${id} awaits an \`approval\` or a rejection of ${open.tool?.name}.`,
      );
    }
    if (!goal.trim()) throw emptyGoal();
    await this.#attach(session, request);
    await this.#sessions.input(id, { ...address, text: goal });
  }

  /**
   * Saves the turn's additional context and its client. A session that began without a client does not get one later,
   * so that it keeps working on the same files.
   */
  async #attach(session: Session, { client, context = [] }: TurnRequest): Promise<void> {
    const { services } = this.caller;
    const { journal, sessions } = services.store;
    const attached = client && session.client && connected(services, client, session.client.workspaceAgents);
    if (context.length > 0) {
      readAdditionalContext((await compileSubject(services, session)).flow.contextCategories, context);
      const known = (await journal.read(session.id, { kinds: ["additional_context"] })).at(-1)?.envelopes;
      if (!isDeepStrictEqual(context, known ?? session.context)) {
        await journal.note(session, [{ thread: SHARED, kind: "additional_context", envelopes: context }]);
      }
    }
    if (attached) await sessions.amend(session, { client: attached });
  }

  /** Whether the request brings a new message or decision. A client that reconnects repeats its last one. */
  async #isNew(session: Session, { goal = "", approval }: TurnRequest): Promise<boolean> {
    const { store } = this.caller.services;
    const { queued, given } = await store.answers.latest(session.id);
    // The newest answer may not be journaled yet. A fork's copied answers, and an earlier release's, are only journaled.
    const answers = [...(await store.journal.read(session.id, { kinds: ["answer"] })), ...(given ? [given] : [])];
    const last = answers.at(-1);
    if (approval) return !last || last.event === "response" || approval.approved !== (last.event === "approve");
    const said = (queued ?? answers.findLast(({ event }) => event === "response"))?.text ?? session.goal;
    const repeatsDecision = last?.event !== "response" && goal === last?.text;
    return goal.trim() !== "" && goal !== said && !repeatsDecision;
  }
}

function connected(
  { tools }: Services,
  client: NonNullable<TurnRequest["client"]>,
  earlier: ConnectedClient["workspaceAgents"],
): ConnectedClient {
  const { workspaceAgents = earlier } = client;
  checkWorkspaceAgents(workspaceAgents, tools.signatures);
  return { ...client, workspaceAgents };
}

function turnInProgress(id: number): DuetError {
  return new DuetError("turn_in_progress", `Session ${id} is in the middle of a turn.`);
}

function emptyGoal(): DuetError {
  return new DuetError("invalid_request", "The session awaits a message, and `goal` is empty.");
}
