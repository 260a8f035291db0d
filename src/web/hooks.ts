import { type Inputs, useEffect, useRef, useState } from "preact/hooks";
import { classify } from "../error-codes.js";
import { codeOf, messageOf } from "../errors.js";
import { isUnauthorized, recheckAccount, useAccount } from "./account.js";
import { readDraft, writeDraft } from "./drafts.js";

export const REFRESH_MS = 3000;

export interface LoadFailure {
  message: string;
  /** The server could not be reached or is not ready. It has not refused the request, so trying again may work. */
  isOutage: boolean;
}

/** Every failed call goes through here, so that a sign-in that has ended brings back the sign-in page. */
export function failureOf(error: unknown): LoadFailure {
  if (isUnauthorized(error)) recheckAccount();
  return { message: messageOf(error), isOutage: classify(codeOf(error)).outage };
}

export interface LoadState<Value> {
  value?: Value;
  failure?: LoadFailure;
}

/**
 * Loads a value whenever `inputs` change. It also reloads at intervals if `live` is set, or while the server cannot be
 * reached. The last value stays until the next one arrives. A hidden tab does not reload.
 */
export function useLoad<Value>(load: () => Promise<Value>, inputs: Inputs, live = false): LoadState<Value> {
  const [loaded, setLoaded] = useState<LoadState<Value>>({});
  useEffect(() => {
    const stop = new AbortController();
    void (async () => {
      while (!stop.signal.aborted) {
        const next: LoadState<Value> = await load().then(
          (value) => ({ value, failure: undefined }),
          (error: unknown) => ({ failure: failureOf(error) }),
        );
        if (stop.signal.aborted) return;
        setLoaded((last) => (next.failure?.isOutage ? { ...last, ...next } : next));
        if (!live && !next.failure?.isOutage) return;
        do await sleep(REFRESH_MS);
        while (document.hidden && !stop.signal.aborted);
      }
    })();
    return () => stop.abort();
  }, [...inputs, live]);
  return loaded;
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

export interface ActionState {
  /** Runs the work, unless earlier work is still running. A double click therefore acts once. */
  run(work: () => Promise<unknown>): Promise<void>;
  busy: boolean;
  failure?: LoadFailure;
}

export function useAction(): ActionState {
  const running = useRef(false);
  const [state, setState] = useState<Omit<ActionState, "run">>({ busy: false });
  async function run(work: () => Promise<unknown>): Promise<void> {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    const failure = await work().then(() => undefined, failureOf);
    running.current = false;
    setState({ busy: false, failure });
  }
  return { ...state, run };
}

/**
 * A value that survives a reload, until it is set to undefined. It is kept under the user's name, so that whoever signs
 * in after a sign-in has expired does not find it.
 */
export function useDraft<Value = string>(name: string): [Value | undefined, (value: Value | undefined) => void] {
  const key = `${useAccount().user.username}:${name}`;
  const [value, setValue] = useState<Value | undefined>(() => JSON.parse(readDraft(key) ?? "null") ?? undefined);
  function keep(next: Value | undefined): void {
    setValue(next);
    writeDraft(key, next === undefined ? null : JSON.stringify(next));
  }
  return [value, keep];
}

export function useTitle(title: string | undefined): void {
  useEffect(() => {
    document.title = title ? `${title} · Duet` : "Duet";
  }, [title]);
}
