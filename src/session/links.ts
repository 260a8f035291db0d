import { baseUrl, type Config } from "../config/index.js";

/** The session's page, where Duet knows its own address. */
export function sessionUrl({ env }: Config, id: number): string | undefined {
  return env.DUET_PUBLIC_URL ? `${baseUrl(env, "DUET_PUBLIC_URL")}/sessions/${id}` : undefined;
}
