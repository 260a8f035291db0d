import { useLayoutEffect, useState } from "preact/hooks";

/**
 * The address at which Duet is served, with a final slash. It is worked out from this script's address in `assets/`, so
 * it includes any prefix that a proxy adds.
 */
export const ROOT = new URL("..", import.meta.url);

export type QueryParams = Record<string, string | number | undefined>;

export interface Address {
  /** The path below the root, with no slash at either end. */
  path: string;
  query: URLSearchParams;
}

export function href(path: string, query: QueryParams = {}): string {
  const search = new URLSearchParams(
    Object.entries(query).flatMap(([key, value]) => (value ? [[key, `${value}`]] : [])),
  );
  return `${ROOT.pathname}${path}${search.size > 0 ? `?${search}` : ""}`;
}

export function navigate(to: string): void {
  history.pushState(null, "", to);
  scrollTo(0, 0);
  dispatchEvent(new PopStateEvent("popstate"));
}

/**
 * Opens links between Duet's pages without a reload. A link that leaves Duet has a `target`, and is left to the
 * browser.
 */
export function followLinks(): void {
  document.addEventListener("click", (event) => {
    const link = event.target instanceof Element ? event.target.closest("a") : null;
    if (!link || link.target || link.hash || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(link.href);
  });
}

export function useAddress(): Address {
  const [address, setAddress] = useState(current);
  useLayoutEffect(() => {
    const update = (): void => setAddress(current);
    addEventListener("popstate", update);
    return () => removeEventListener("popstate", update);
  }, []);
  return address;
}

function current(): Address {
  const path = location.pathname.slice(ROOT.pathname.length).replace(/\/$/, "");
  return { path, query: new URLSearchParams(location.search) };
}
