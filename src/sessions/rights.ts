import type { Principal } from "../access/principal.js";
import { sharingIn } from "../access/sharing.js";
import { canRead } from "../catalog/visibility.js";
import type { Config } from "../config/index.js";
import { type Container, LOCAL_OWNER, ROLES, type User } from "../core/directory.js";
import { NO_RIGHTS, type Right, type Rights } from "../core/rights.js";
import type { Session } from "../core/session.js";
import { isPersonal, mayReadAll, relativesOf, sourcesOf } from "./exposure.js";
import type { Services } from "./services.js";

/** A session, or a request in a thread that still waits for its session. */
export type Governed = Session | Pick<Session, "user" | "container">;

/** How a person stands to a session. */
export type Standing = keyof typeof GRANTED;

const APPROVING = ["read", "answer", "approve", "remember", "stop", "retry"] as const;

const GRANTED = {
  owner: [...APPROVING, "fork", "drive"],
  admin: [...APPROVING, "fork"],
  approver: APPROVING,
  reader: ["read"],
  outsider: [],
} as const satisfies Record<string, readonly Right[]>;

export const SECOND_PERSON = "In this project, the person who started a session cannot approve it. Somebody else must.";

/**
 * Decides what a person may do with a session. Every door and every list asks here, and nowhere else. The answer can
 * change with each thing that the session reads, so ask after reading what is to be shown.
 *
 * `threadIn` is the project in whose thread the person has commented. A Maintainer there may stop any session. An admin
 * counts only as an Owner there, since their remarks would otherwise answer everybody's sessions.
 */
export async function rightsOver(
  services: Services,
  user: User,
  session: Governed,
  { threadIn }: { threadIn?: Container } = {},
): Promise<Rights> {
  const person = services.access.principal(user);
  const isOwner = session.user.toLowerCase() === user.username.toLowerCase();
  const standing = isOwner ? "owner" : user.admin && !threadIn ? "admin" : await standingOf(services, person, session);
  const rights = { ...NO_RIGHTS };
  for (const right of GRANTED[standing]) rights[right] = true;
  if (threadIn && !rights.stop) rights.stop = (await person.role(threadIn)) >= ROLES.maintainer;
  if ("id" in session && needsSecondPerson(services.config, session)) {
    rights.approve &&= !isOwner;
    rights.remember = false;
  }
  return rights;
}

/**
 * Whether each approval must come from somebody other than the session's user. That cannot be asked of a chat, which
 * nobody else sees, nor of the operator, who can name any user.
 */
export function needsSecondPerson(config: Config, { container, subject, user }: Session): boolean {
  return subject.type === "flow" && user !== LOCAL_OWNER.username && !sharingIn(config, container.path).selfApproval;
}

/** The right that it takes to send this answer. */
export function rightToSend(answer: { approved: boolean } | { text: string }): Right {
  return "approved" in answer && answer.approved ? "approve" : "answer";
}

/** Why somebody who may read a session lacks a further right. */
export function refusalOf(right: Right, rights: Rights, { id, container }: Session): string {
  if (right === "drive") return `Only its owner can drive session ${id}.`;
  if (right === "fork") return `Only its owner or an admin can do this with session ${id}.`;
  if (rights.answer) return SECOND_PERSON;
  return `You may read session ${id}, but not ${right} it. That takes the role that session_approvers names for ${container.path}.`;
}

/** The most that the settings of one place could make of a person, whatever a session there has read. */
export async function standingIn({ config }: Services, person: Principal, container: Container): Promise<Standing> {
  const { readers, approvers } = sharingIn(config, container.path);
  if (readers === Infinity) return "outsider";
  const role = await person.role(container);
  return role >= approvers ? "approver" : role >= readers ? "reader" : "outsider";
}

/** A model can repeat anything that its relatives have read, so the person must be able to read every one of them. */
async function standingOf(services: Services, person: Principal, session: Governed): Promise<Standing> {
  const { store, access } = services;
  let standing = await standingIn(services, person, session.container);
  if (standing === "outsider" || !("id" in session)) return standing;
  const relatives = isPersonal(session) ? undefined : await relativesOf(store, session);
  if (!relatives) return "outsider";
  for (const one of relatives) {
    const there = await standingIn(services, person, one.container);
    if (there === "outsider" || !(await maySeeFlow(services, person, one))) return "outsider";
    if (!(await mayReadAll(access, person, await sourcesOf(store, one)))) return "outsider";
    if (there === "reader") standing = there;
  }
  return standing;
}

async function maySeeFlow({ store }: Services, person: Principal, { subject, catalog }: Session): Promise<boolean> {
  if (subject.from !== "catalog") return true;
  const item = await store.catalog(catalog).item(subject.itemId);
  return item !== undefined && canRead(person, item);
}
