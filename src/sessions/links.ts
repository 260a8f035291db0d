import { baseUrl, type Config } from "../config/index.js";
import type { Session } from "../core/session.js";
import { ADDRESS_LEASE } from "./presence.js";
import type { Services } from "./services.js";

/** The address of a session's page. There is none if Duet does not know its own public address. */
export function sessionUrl(config: Config, id: number): string | undefined {
  return pageAt(publicUrl(config), `sessions/${id}`);
}

/** The session's page, also on a worker that has no address of its own while a server runs on the same store. */
export function findSessionUrl(services: Services, id: number): Promise<string | undefined> {
  return findPageUrl(services, `sessions/${id}`);
}

export async function findPageUrl({ config, store }: Services, path: string): Promise<string | undefined> {
  return pageAt(publicUrl(config) ?? (await store.leases.holder(ADDRESS_LEASE)), path);
}

/** The session's workflow in Temporal's Web UI. With the first run, it is never a later workflow of the same id. */
export function traceUrl(
  uiUrl: string,
  namespace: string,
  { workflowId, firstRunId }: Pick<Session, "workflowId" | "firstRunId">,
): string {
  const workflow = `${uiUrl}/namespaces/${namespace}/workflows/${encodeURIComponent(workflowId)}`;
  return firstRunId ? `${workflow}/${firstRunId}/history` : workflow;
}

export function publicUrl({ env }: Config): string | undefined {
  return env.DUET_PUBLIC_URL ? baseUrl(env, "DUET_PUBLIC_URL") : undefined;
}

function pageAt(address: string | undefined, path: string): string | undefined {
  return address && `${address}/${path}`;
}

/**
 * A one-line title for Temporal's Web UI. That renders it as Markdown, so characters that could be markup are removed
 * from the name.
 */
export function titleOf({ subject, user, container }: Session): string {
  const name = subject.name
    .replace(/[^\p{L}\p{N} ,'-]+/gu, " ")
    .trim()
    .slice(0, 80)
    .toWellFormed();
  return `${name}${subject.from === "catalog" ? ` ${subject.version}` : ""}, for ${user} in ${container.path}`;
}
