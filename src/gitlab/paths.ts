import { DuetError } from "../errors.js";

/** A project or group, by its id or its full path (not encoded). */
export interface Target {
  kind: "project" | "group";
  ref: string | number;
}

export type Query = Readonly<Record<string, unknown>>;

/** Encodes a value as exactly one segment of a URL's path. */
export function segment(value: string | number): string {
  // A URL parser treats `.` and `..` as steps in the path even when they are encoded, so they are refused, as is an
  // empty value.
  if (/^\.{0,2}$/.test(String(value))) throw new DuetError("invalid_arguments", `"${value}" names nothing in GitLab.`);
  return encodeURIComponent(String(value).toWellFormed());
}

export function pathOf({ kind, ref }: Target): string {
  return `/${kind}s/${segment(ref)}`;
}

/** The project or group that a REST path lies in. */
export function targetOf(path: string): Target | undefined {
  const [, kind, ref] = /^\/(project|group)s\/([^/]+)/.exec(path) ?? [];
  return ref ? { kind: kind as Target["kind"], ref: decoded(ref) } : undefined;
}

/**
 * Decodes a path that may or may not be URL-encoded. That is safe, because the path of a project or group never has a
 * percent sign.
 */
export function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** Splits the address of one of GitLab's pages into its project or group, and whatever follows `/-/`. */
export function pageOf(url: URL, instance: string): { target: Target; rest: string } {
  const root = new URL(instance).pathname.replace(/\/?$/, "/");
  const path = url.pathname.startsWith(root) ? url.pathname.slice(root.length) : url.pathname.slice(1);
  const [container = "", ...rest] = path.split("/-/");
  const ref = decoded(container)
    .replace(/^groups\/|(?<!\/)\/+$/g, "")
    .replace(/\.git$/, "");
  const kind = container.startsWith("groups/") || !ref.includes("/") ? "group" : "project";
  return { target: { kind, ref }, rest: rest.join("/-/") };
}

/** Rails' notation: `k[]=a` for lists and `k[sub]=v` for maps. Unset values are left out. */
export function queryString(query: Query): string {
  const pairs = (key: string, value: unknown): [string, string][] => {
    if (value === undefined || value === null) return [];
    if (Array.isArray(value)) return value.flatMap((item) => pairs(key.endsWith("[]") ? key : `${key}[]`, item));
    if (typeof value !== "object") return [[key, String(value)]];
    return Object.entries(value).flatMap(([name, item]) => pairs(`${key}[${name}]`, item));
  };
  return new URLSearchParams(Object.entries(query).flatMap(([key, value]) => pairs(key, value))).toString();
}
