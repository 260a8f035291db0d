/**
 * What a person has typed and not yet sent. Each tab keeps its own drafts, in storage that no other tab can reach. To
 * clear them all, one tab changes a mark that the tabs share, and each drops its drafts when it sees the new mark.
 */
import { ROOT } from "./router.js";

const MARK = `duet:drafts-cleared:${ROOT.pathname}`;
const PREFIX = `duet:draft:${ROOT.pathname}:`;

export function readDraft(name: string): string | null {
  dropCleared();
  return sessionStorage.getItem(PREFIX + name);
}

export function writeDraft(name: string, text: string | null): void {
  if (text === null) sessionStorage.removeItem(PREFIX + name);
  else sessionStorage.setItem(PREFIX + name, text);
}

/** Removes the drafts of every tab. A tab that is not showing Duet drops its own when it next does. */
export function clearDrafts(): void {
  localStorage.setItem(MARK, String(Date.now()));
  dropCleared();
}

function dropCleared(): void {
  const mark = localStorage.getItem(MARK) ?? "";
  if (sessionStorage.getItem(MARK) === mark) return;
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
  sessionStorage.setItem(MARK, mark);
}

dropCleared();
addEventListener("storage", dropCleared);
