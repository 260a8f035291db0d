import { createHash, randomBytes } from "node:crypto";
import { checkBreadth, checkChain } from "../access/chain-limits.js";
import { LOCAL_PROJECT, type Place } from "../access/index.js";
import { LOCAL_OWNER } from "../core/directory.js";
import type { Runtime } from "../core/protocol.js";
import type { Budget, Session, SessionSpec } from "../core/session.js";
import type { Token } from "../core/token.js";
import { DuetError, isRefusal } from "../errors.js";
import { readAdditionalContext } from "../flow/additional-context.js";
import { envelopesOf, type GivenInputs, requireInputs } from "../flow/declared-inputs.js";
import { SHARED_CATALOG } from "../store/catalog.js";
import { authorize } from "./authorize.js";
import { budgetFor } from "./budget.js";
import { derive } from "./derive.js";
import { type Grant, grantFor } from "./privileges.js";
import { compileSubject } from "./program.js";
import { setupAtStart } from "./project-setup.js";
import { requireQuota } from "./quotas.js";
import { chooseRuntime } from "./runtime.js";
import type { Services } from "./services.js";
import { findSubject, type Selector, selectorOf } from "./subject.js";

const MAX_GOAL = { characters: 65_536, bytes: 130_048 };

/** The fields that a session stores exactly as its admission gives them. */
const AS_GIVEN = [
  "door",
  "taskQueue",
  "directory",
  "branch",
  "model",
  "approveAll",
  "resource",
  "allowAgentToRequestUser",
  "forkedFrom",
  "restartedFrom",
  "deferred",
] as const;

type GivenFields = Pick<SessionSpec, (typeof AS_GIVEN)[number]>;

export interface Admission
  extends Partial<Grant>,
    GivenFields,
    Pick<SessionSpec, "dryRun" | "evaluation" | "goalIsDefault"> {
  user: string;
  /** The caller's own GitLab token, which the session then acts with. */
  token?: Token;
  /** The project or group to run in. Only the local owner may leave it out. */
  place?: Place;
  run: Selector;
  /** The version of a catalog item to run, in place of the one that is pinned or newest. */
  version?: string;
  /** The default is the description of the flow or agent. */
  goal?: string;
  catalog?: string;
  environment?: string;
  runtime?: Runtime;
  /** If the flow cannot run in `runtime`, the session moves to one where it can, and is not refused. */
  mayChangeRuntime?: boolean;
  /** A client will connect and execute the file and command tools. */
  clientHasFiles?: boolean;
  context?: SessionSpec["context"];
  /** The flow's declared inputs, by name. They join `context`, but one that the flow does not declare is refused. */
  inputs?: GivenInputs;
  /** Optional context. The flow gets only those categories of it that the flow declares. */
  offeredContext?: SessionSpec["context"];
  /** This can lower the configured budget, but cannot raise it. */
  budget?: Budget;
  /** A key for what asked for the session. Admitting the same origin twice gives the same session. */
  origin?: string;
  /** An origin that the user chooses. It is theirs alone, so it never finds somebody else's session. */
  idempotencyKey?: string;
  workflowId?: string;
  parent?: Session;
  /** The session is admitted again at its first turn, which may change the fields of `FirstTurn`. */
  provisional?: boolean;
}

/** What the first turn of a provisional session decides. */
export type FirstTurn = Pick<Admission, "door" | "clientHasFiles" | "goal" | "context"> & { run?: Selector };

/**
 * Checks that the user may run this here, chooses the version and the runtime, and creates the session. A refusal is
 * recorded as an audit event.
 */
export async function admit(services: Services, admission: Admission): Promise<Session> {
  const { store, vault } = services;
  const { token } = admission;
  const origin = originOf(admission);
  return audited(services, admission, async () => {
    const session =
      (origin === undefined ? undefined : await store.sessions.findByOrigin(origin)) ??
      (await create(services, { ...admission, origin }));
    if (token && session.status === "created") await vault.keep(session.id, token);
    return session;
  });
}

function originOf({ origin, idempotencyKey, user }: Admission): string | undefined {
  if (idempotencyKey === undefined) return origin;
  return `key:${user}:${createHash("sha256").update(idempotencyKey).digest("hex")}`;
}

/** Admits a provisional session again, now that it is known what runs in it and who executes its file tools. */
export async function readmit(services: Services, session: Session, firstTurn: FirstTurn): Promise<SessionSpec> {
  const admission = derive(session, "first_turn", {
    ...session.provisional,
    ...firstTurn,
    run: firstTurn.run ?? selectorOf(session.subject),
    goal: firstTurn.goal || undefined,
    goalIsDefault: firstTurn.goal ? false : undefined,
    context: [...session.context, ...(firstTurn.context ?? [])],
    parent: session.parentId === undefined ? undefined : await services.store.sessions.get(session.parentId),
  });
  return audited(services, admission, () => specifyWithSetup(services, admission));
}

/** Whether `admit` would accept the admission. Nothing is created or audited. */
export async function admissible(services: Services, admission: Admission): Promise<boolean> {
  return !(await obstacleTo(services, admission));
}

/** The refusal that `admit` would give, if any. Nothing is created or audited. */
export function obstacleTo(services: Services, admission: Admission): Promise<DuetError | undefined> {
  return specify(services, admission).then(
    () => undefined,
    (error: unknown) => {
      if (!isRefusal(error)) throw error;
      return error;
    },
  );
}

async function audited<Result>(
  { store }: Services,
  admission: Admission,
  work: () => Promise<Result>,
): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    if (isRefusal(error)) {
      const run = "inline" in admission.run ? "inline" : admission.run;
      const details = { code: error.code, place: admission.place?.ref, run, door: admission.door };
      await store.audit.record({
        action: "session_refused",
        user: admission.user,
        sessionId: admission.parent?.id,
        details,
      });
    }
    throw error;
  }
}

export function newWorkflowId(): string {
  return `duo-session-${randomBytes(6).toString("hex")}`;
}

async function create(services: Services, admission: Admission): Promise<Session> {
  const { origin, parent, workflowId = newWorkflowId() } = admission;
  const spec = await specifyWithSetup(services, admission);
  const { username } = await services.access.user(admission.user);
  await requireQuota(services, { user: username, container: spec.container });
  return services.store.sessions.create({ origin, workflowId, user: username, spec, parent }, checkBreadth);
}

/** The project's file is read last, so that only someone who may start the session learns what is wrong with it. */
async function specifyWithSetup(services: Services, admission: Admission): Promise<SessionSpec> {
  const spec = await specify(services, admission);
  if (admission.provisional || admission.clientHasFiles || services.simulated) return spec;
  return { ...spec, projectSetup: await setupAtStart(services.config, spec, admission.token) };
}

async function specify(services: Services, admission: Admission): Promise<SessionSpec> {
  const { access, config, store } = services;
  const { parent, catalog = SHARED_CATALOG, offeredContext = [] } = admission;
  const user = await access.user(admission.user);
  const place = admission.place ?? (user === LOCAL_OWNER ? { kind: "project", ref: LOCAL_PROJECT } : undefined);
  if (!place) throw new DuetError("invalid_request", "Name the project or the namespace that the session runs in.");
  const container = await access.container(user, place);
  const { subject, description } = await findSubject(services, store.catalog(catalog), user, container, admission);
  const goal = checkGoal(admission.goal ?? description);
  const { flow } = await compileSubject(services, { subject, catalog });
  const declared = flow.contextCategories.map(({ category }) => category);
  const context = [
    ...(admission.context ?? []),
    ...envelopesOf(flow, admission.inputs ?? {}),
    ...offeredContext.filter(({ category }) => declared.includes(category)),
  ];
  const isAgent = subject.type === "agent";
  const runtime = chooseRuntime({
    codingEnvironment: flow.codingEnvironment,
    isAgent,
    agentsOnWorkhorse: config.flags.mcp_duo_agent_sessions_on_workhorse,
    clientHasFiles: admission.clientHasFiles,
    override: admission.runtime,
    mayIgnoreOverride: admission.mayChangeRuntime,
  });
  const dryRun = admission.dryRun || parent?.dryRun || undefined;
  if (dryRun && admission.clientHasFiles) {
    throw new DuetError(
      "invalid_request",
      "A dry run cannot use a connected client's files, since it would change them.",
    );
  }
  const ownFiles = Boolean(admission.clientHasFiles || admission.directory);
  const asked = { privileges: admission.privileges, preApproved: admission.preApproved };
  const spec = {
    ...(Object.fromEntries(AS_GIVEN.map((field) => [field, admission[field]])) as Required<GivenFields>),
    goal,
    goalIsDefault: admission.goal === undefined || admission.goalIsDefault || undefined,
    container,
    subject,
    catalog,
    environment: admission.environment ?? (isAgent && runtime === "workhorse" ? "chat" : "ambient"),
    chatStyle: flow.environment !== "ambient" || undefined,
    runtime,
    ...grantFor({ subject, runtime, ownFiles, ...asked }),
    provisional: admission.provisional ? asked : undefined,
    composite: !isAgent && subject.from !== "inline" && !ownFiles && user !== LOCAL_OWNER,
    context,
    budget: parent ? parent.budget : budgetFor(services.config, admission.budget),
    depth: parent ? parent.depth + 1 : 0,
    recordsReads: true as const,
    dryRun,
    evaluation: parent ? parent.evaluation : admission.evaluation,
  } satisfies Record<Exclude<keyof SessionSpec, "client" | "projectSetup" | "checkedOut">, unknown>;
  await authorize(services, { ...spec, user: user.username });
  if (parent) checkChain(parent, user, container);
  const { inputs } = readAdditionalContext(flow.contextCategories, context);
  // A provisional session gets its message and inputs at its first turn, a fork may be past the point of reading them,
  // and a flow test may be there to show how the flow fails.
  if (admission.provisional || admission.forkedFrom || services.simulated) return spec;
  if (isAgent && !goal.trim()) throw new DuetError("invalid_request", "A chat needs a message, and `goal` is empty.");
  requireInputs(flow, inputs);
  return spec;
}

function checkGoal(goal: string): string {
  if (
    goal.length <= MAX_GOAL.bytes &&
    [...goal].length <= MAX_GOAL.characters &&
    Buffer.byteLength(goal) <= MAX_GOAL.bytes
  ) {
    return goal;
  }
  throw new DuetError(
    "goal_too_long",
    `The goal has ${Buffer.byteLength(goal)} bytes. The limit is ${MAX_GOAL.characters} characters and ${MAX_GOAL.bytes} bytes.`,
  );
}
