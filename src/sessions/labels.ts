import { type Client, isGrpcServiceError } from "@temporalio/client";
import {
  type ChildStart,
  SEARCH_ATTRIBUTES,
  type SearchAttribute,
  type SearchValues,
  type SessionInput,
} from "../core/protocol.js";
import type { Session } from "../core/session.js";
import { inTime } from "./deadline.js";
import { titleOf } from "./links.js";

const ASK_EVERY_MS = 60_000;
const ASK_TIMEOUT_MS = 2000;
/** The gRPC statuses with which Temporal refuses a query for good. Any other failure may pass. */
const REFUSALS = { invalidArgument: 3, permissionDenied: 7, unimplemented: 12 };

/** The input of a stored session's workflow. */
export function inputOf(session: Session): SessionInput {
  const { id, user, container, subject } = session;
  return {
    session: id,
    user,
    [container.kind === "project" ? "project" : "namespace"]: container.path,
    [subject.type]: nameOf(session),
  };
}

export function childStartOf(session: Session): ChildStart {
  return { id: session.id, workflowId: session.workflowId, title: titleOf(session), input: inputOf(session) };
}

/**
 * The search attributes that a session's workflow begins with. Those that the namespace lacks are left out, since
 * writing one would block the workflow.
 */
export async function searchValuesOf(temporal: Client, session: Session): Promise<SearchValues> {
  const values: Required<SearchValues> = {
    DuetUser: session.user,
    DuetProject: session.container.path,
    DuetFlow: nameOf(session),
    DuetStatus: "running",
  };
  return Object.fromEntries((await registeredIn(temporal)).map((name) => [name, values[name]]));
}

/** Temporal refuses a search attribute of over 2 KiB. */
function nameOf({ subject }: Session): string {
  return subject.from === "foundational" ? subject.reference : subject.name.slice(0, 255).toWellFormed();
}

const lastAsked = new WeakMap<Client, { at: number; names: Promise<SearchAttribute[] | undefined> }>();

/** If Temporal does not answer, its last answer stands. If it never has, the next session asks again. */
async function registeredIn(temporal: Client): Promise<SearchAttribute[]> {
  let asked = lastAsked.get(temporal);
  if (!asked || Date.now() - asked.at > ASK_EVERY_MS) {
    const earlier = asked?.names;
    asked = { at: Date.now(), names: askFor(temporal).catch(() => earlier) };
    lastAsked.set(temporal, asked);
  }
  const names = await asked.names;
  if (!names) lastAsked.delete(temporal);
  return names ?? [];
}

/**
 * Listing a namespace's attributes takes an operator's rights, which Temporal Cloud gives no worker. A query needs
 * none, and is refused if it names an attribute that is not registered.
 */
async function askFor(temporal: Client): Promise<SearchAttribute[]> {
  const counts = await inTime(temporal, ASK_TIMEOUT_MS, () =>
    Promise.all(SEARCH_ATTRIBUTES.map((name) => temporal.workflow.count(`${name} = "?"`).catch(unlessRefused))),
  );
  return SEARCH_ATTRIBUTES.filter((_, index) => counts[index] !== undefined);
}

function unlessRefused(error: Error): undefined {
  if (isGrpcServiceError(error.cause) && Object.values(REFUSALS).includes(error.cause.code)) return undefined;
  throw error;
}
