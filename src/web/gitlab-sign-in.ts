/** Signing in with GitLab. The tab leaves for GitLab, and comes back to the page `sign-in` with GitLab's answer. */
import { DuetError, relayed } from "../errors.js";
import { keepKey } from "./account.js";
import { href, ROOT } from "./router.js";

const STORED_ATTEMPT = `duet:sign-in:${ROOT.pathname}`;

/** What this tab keeps while it is away. `returnTo` is the tab's own address, and never comes from a link's query. */
interface Attempt {
  state: string;
  verifier: string;
  returnTo: string;
}

/** The address of the GitLab that this server offers to sign in with, if any. */
export async function offeredGitLab(): Promise<string | null> {
  return (await post<{ gitlab?: string }>("ways")).gitlab ?? null;
}

export async function leaveForGitLab(): Promise<void> {
  const { url, ...secrets } = await post<Omit<Attempt, "returnTo"> & { url: string }>("begin");
  sessionStorage.setItem(STORED_ATTEMPT, JSON.stringify({ ...secrets, returnTo: location.href } satisfies Attempt));
  location.assign(url);
}

/** Finishes the sign-in, if GitLab has just sent the tab back. Whatever happens, the tab returns to where it left. */
export async function returnFromGitLab(): Promise<void> {
  if (location.pathname !== href("sign-in")) return;
  const query = location.search;
  const attempt: Attempt | null = JSON.parse(sessionStorage.getItem(STORED_ATTEMPT) ?? "null");
  sessionStorage.removeItem(STORED_ATTEMPT);
  history.replaceState(null, "", attempt?.returnTo ?? href("sessions"));
  if (!query) return;
  if (!attempt) throw new DuetError("sign_in_failed", "That sign-in was not begun in this tab. Try again.");
  const { state, verifier } = attempt;
  await keepKey((await post<{ key: string }>("finish", { query, state, verifier })).key);
}

async function post<Result>(step: string, params: object = {}): Promise<Result> {
  const { ok, body } = await fetch(href(`sign-in/${step}`), { method: "POST", body: JSON.stringify(params) })
    .then(async (response) => ({ ok: response.ok, body: await response.json() }))
    .catch(() => Promise.reject(new DuetError("server_unavailable", `Cannot reach ${ROOT.href}.`)));
  if (ok) return body;
  throw new DuetError(relayed(body.code), body.message);
}
