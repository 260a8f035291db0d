import { createHash, randomBytes, randomUUID } from "node:crypto";
import { seal, unseal } from "../access/secrets.js";
import type { Token } from "../core/token.js";
import { DuetError } from "../errors.js";
import type { Attempt, OAuthApp } from "../gitlab/oauth.js";
import type { Services } from "../sessions/services.js";
import type { SignInCredential } from "../store/sign-ins.js";

/** How long a sign-in lasts, however much it is used. */
export const SIGN_IN_MS = 7 * 24 * 60 * 60 * 1000;

/** The page to which GitLab sends people back. */
export function redirectUriAt(serverUrl: string): string {
  return `${serverUrl}/sign-in`;
}

/** The two random halves of a sign-in. The page stores the key, and the other is in a cookie that no script can read. */
export interface BrowserSecrets {
  key: string;
  cookie: string;
}

/**
 * The browsers that are signed in. The store has only a hash of each one's secrets, and its token encrypted with them.
 * Only Duet's own server should call this.
 */
export class SignIns {
  constructor(private readonly services: Services) {}

  /** The address of the GitLab that people can sign in with, if there is one. */
  get gitlabUrl(): string | undefined {
    return this.services.vault.grants.app?.url;
  }

  /** Signs a browser in with a token that has been checked. */
  async withToken(username: string, token: string): Promise<BrowserSecrets> {
    const secrets = newSecrets();
    await this.#add(secrets, username, { token: seal(token, joined(secrets), idOf(secrets)) });
    return secrets;
  }

  async beginWithGitLab(serverUrl: string): Promise<Attempt & { url: string }> {
    return this.#app().begin(redirectUriAt(serverUrl));
  }

  async finishWithGitLab(serverUrl: string, query: string, attempt: Attempt): Promise<BrowserSecrets> {
    const { access, vault } = this.services;
    const tokens = await this.#app().finish(redirectUriAt(serverUrl), query, attempt);
    const user = await access.authenticate(tokens.access);
    if (!user) throw new DuetError("sign_in_failed", "GitLab does not let this account use its API.");
    const secrets = newSecrets();
    await this.#add(secrets, user.username, { grant: await vault.grants.sealed(randomUUID(), tokens) });
    return secrets;
  }

  /** The token that the browser signed in with, unless that sign-in has ended. */
  async tokenOf(secrets: BrowserSecrets): Promise<Token | undefined> {
    const found = await this.services.store.signIns.find(idOf(secrets));
    if (!found) return undefined;
    if ("grantId" in found) return this.services.vault.grants.open(found.grantId);
    return unseal(found.token, joined(secrets), idOf(secrets));
  }

  /** Sessions that the browser started go on, and its grant is revoked only after them. */
  async end(secrets: BrowserSecrets): Promise<void> {
    await this.services.store.signIns.remove(idOf(secrets));
    await this.services.vault.grants.revokeUnused();
  }

  async #add(secrets: BrowserSecrets, username: string, credential: SignInCredential): Promise<void> {
    const { store, vault } = this.services;
    await store.signIns.add({ id: idOf(secrets), username, expiresAt: Date.now() + SIGN_IN_MS }, credential);
    await vault.grants.revokeUnused();
  }

  #app(): OAuthApp {
    const { app } = this.services.vault.grants;
    if (app) return app;
    throw new DuetError("sign_in_failed", "Signing in with GitLab needs DUET_OAUTH_CLIENT_ID and `directory: gitlab`.");
  }
}

function newSecrets(): BrowserSecrets {
  return { key: randomBytes(32).toString("base64url"), cookie: randomBytes(32).toString("base64url") };
}

function joined({ key, cookie }: BrowserSecrets): string {
  return `${key} ${cookie}`;
}

/** The prefix keeps the id apart from the encryption key, which is a hash of the same secrets. */
function idOf(secrets: BrowserSecrets): string {
  return createHash("sha256")
    .update(`sign-in id ${joined(secrets)}`)
    .digest("hex");
}
