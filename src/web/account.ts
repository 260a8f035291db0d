/** Signing in and out. The page keeps a key, never the token: see server/browser-keys.ts. */
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { Api, connectRemote, type RemoteAccount } from "../api/remote.js";
import { DuetError } from "../errors.js";
import { clearDrafts } from "./drafts.js";
import { ROOT } from "./router.js";

const STORED_KEY = `duet:key:${ROOT.pathname}`;
const CHANGED = "duet:account";

export const AccountContext = createContext<RemoteAccount | undefined>(undefined);

export function useAccount(): RemoteAccount {
  return useContext(AccountContext) as RemoteAccount;
}

export async function signIn(token: string): Promise<void> {
  await keepKey((await new Api(ROOT.href, token).post<{ key: string }>("sign-in")).key);
}

export async function keepKey(key: string): Promise<void> {
  // The new key is tried at once. If the browser dropped the cookie, the sign-in fails here, where the page can explain
  // why.
  await connectRemote(ROOT.href, key).catch((error: unknown) => {
    throw isUnauthorized(error)
      ? new DuetError("no_cookie", "Allow cookies for this site, then sign in again.")
      : error;
  });
  localStorage.setItem(STORED_KEY, key);
  recheckAccount();
}

/** Leaves nothing in this browser, and then ends the sign-in on the server. */
export async function signOut(): Promise<void> {
  const key = localStorage.getItem(STORED_KEY) ?? "";
  localStorage.removeItem(STORED_KEY);
  clearDrafts();
  const problem = await new Api(ROOT.href, key).post("sign-out").then(
    () => undefined,
    () => "This browser is signed out, but the server did not answer. It keeps the sign-in until that expires.",
  );
  dispatchEvent(new CustomEvent(CHANGED, { detail: problem }));
}

/** Resolves to the signed-in account, or to null if there is none. */
export async function currentAccount(): Promise<RemoteAccount | null> {
  const key = localStorage.getItem(STORED_KEY);
  if (!key) return null;
  return connectRemote(ROOT.href, key).catch((error: unknown) =>
    isUnauthorized(error) ? null : Promise.reject(error),
  );
}

export function recheckAccount(): void {
  dispatchEvent(new CustomEvent(CHANGED));
}

/**
 * Calls the listener when this tab or another one signs in or out, with what went wrong if anything did. Returns a
 * function that stops listening.
 */
export function onAccountChange(listener: (problem?: string) => void): () => void {
  const stop = new AbortController();
  addEventListener(CHANGED, (event) => listener((event as CustomEvent).detail ?? undefined), { signal: stop.signal });
  // A page that the Back button restores from memory has missed whatever happened while it was away.
  addEventListener("pageshow", ({ persisted }) => persisted && listener(), { signal: stop.signal });
  addEventListener("storage", ({ key }) => (key ?? STORED_KEY) === STORED_KEY && listener(), { signal: stop.signal });
  return () => stop.abort();
}

export function isUnauthorized(error: unknown): boolean {
  return error instanceof DuetError && error.code === "unauthorized";
}
