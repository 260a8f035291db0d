import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { Token } from "../core/token.js";

export interface Repository {
  /** HTTP(S), or a path on this machine. */
  url: string;
  token?: Token;
}

/** How git outside the sandbox reaches a repository. */
export interface Connection {
  /** Without credentials. */
  url: string;
  env: NodeJS.ProcessEnv;
  /** For git-lfs, in place of `env`. */
  lfsEnv: NodeJS.ProcessEnv;
}

/** The token travels in git's environment, as a header for one URL. It is not on disk, in argv or sent after a redirect. */
export function connect(url: string, token?: string): Connection {
  if (!/^https?:\/\//i.test(url)) {
    const local = url.startsWith("file://") ? url : resolve(url);
    const lfsUrl = url.startsWith("file://") ? url : pathToFileURL(local).href;
    return { url: local, env: {}, lfsEnv: environmentOf(lfsSettings(lfsUrl)) };
  }
  const { origin, pathname, username, password } = new URL(url);
  const clean = origin + pathname;
  const login = token ? `oauth2:${token}` : password && decodeURIComponent(`${username}:${password}`);
  const signedIn = (address: string): Record<string, string> => ({
    "credential.helper": "",
    "http.followRedirects": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "300",
    ...(login && { [`http.${address}.extraHeader`]: `Authorization: Basic ${Buffer.from(login).toString("base64")}` }),
  });
  // Only the batch API gets the header. GitLab gives each transfer an Authorization header of its own, and takes only one.
  const lfsUrl = `${clean.replace(/(\.git)?\/?$/, ".git")}/info/lfs`;
  return {
    url: clean,
    env: environmentOf(signedIn(clean)),
    lfsEnv: environmentOf({ ...signedIn(lfsUrl), ...lfsSettings(lfsUrl) }),
  };
}

/** After a 401, git goes on to ask for a user name, and reports only that it may not. */
const REFUSED = /^fatal: could not read Username.*/m;

/** Whether git or git-lfs says that the remote refused its token. */
export function isRefusal(message: string): boolean {
  return (
    REFUSED.test(message) || /Authentication required|Git credentials for \S+ not found|(error:|HTTP) 401/.test(message)
  );
}

export function explainRefusal(message: string, scope: string): string {
  return message.replace(
    REFUSED,
    `GitLab answered 401: it refused the token, or none is set. A token needs the scope api or ${scope}.`,
  );
}

/** These outrank the repository's `.lfsconfig`, which could otherwise send the worker to any host. */
function lfsSettings(url: string): Record<string, string> {
  return { "lfs.url": url, "lfs.pushurl": url, "lfs.locksverify": "false", "lfs.transfer.maxretries": "2" };
}

function environmentOf(settings: Record<string, string>): NodeJS.ProcessEnv {
  const variables = Object.entries(settings).flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${index}`, key],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  return { ...Object.fromEntries(variables), GIT_CONFIG_COUNT: String(variables.length / 2) };
}
