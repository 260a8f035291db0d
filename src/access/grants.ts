import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Config } from "../config/index.js";
import type { Grant } from "../core/token.js";
import { DuetError, messageOf } from "../errors.js";
import { OAUTH_TIMEOUT_MS, type OAuthApp, type OAuthTokens, oauthAppOf } from "../gitlab/oauth.js";
import type { Store } from "../store/index.js";
import type { StoredGrant } from "../store/sign-ins.js";
import { log } from "../telemetry/log.js";
import { seal, unseal } from "./secrets.js";

const LEASE_MS = 3 * OAUTH_TIMEOUT_MS;
const POLL_MS = 100;
/** A waiter outlasts the lease of a process that died, but not a whole queue of attempts on a GitLab that hangs. */
const MAX_POLLS = (1.5 * LEASE_MS) / POLL_MS;

/**
 * The grants that people have given by signing in with GitLab. A browser and all the sessions that it started share
 * one, on any number of servers and workers. Renewing it ends both of its tokens at once, so only one process renews,
 * and every use reads the token from the store.
 */
export class Grants {
  readonly app: OAuthApp | undefined;

  constructor(
    config: Config,
    private readonly store: Store,
    private readonly key: () => Promise<string>,
  ) {
    this.app = oauthAppOf(config);
  }

  open(id: string): Grant {
    const given = new Set<string>();
    const accessToken = async (refused?: string): Promise<string> => {
      const stored = await this.#load(id);
      const { access } = isUsable(stored, refused) ? stored : await this.#renewAlone(id, refused);
      given.add(access);
      return access;
    };
    return { id, given, accessToken };
  }

  async sealed(id: string, tokens: OAuthTokens): Promise<StoredGrant> {
    return { id, tokens: seal(JSON.stringify(tokens), await this.key(), id) };
  }

  /** Forgets the grants that nothing uses, and asks GitLab to revoke them. */
  async revokeUnused(): Promise<void> {
    const revoke = async (grant: StoredGrant): Promise<void> => this.app?.revoke(await this.#unsealed(grant));
    const warn = (error: unknown): void => log("warn", "Grant not revoked", { reason: messageOf(error) });
    await Promise.all((await this.store.signIns.removeUnused()).map((grant) => revoke(grant).catch(warn)));
  }

  async #renewAlone(id: string, refused: string | undefined): Promise<OAuthTokens> {
    const { leases } = this.store;
    const [lease, holder] = [`grant/${id}`, randomUUID()];
    for (let polls = 0; !(await leases.take(lease, holder, LEASE_MS)); polls++) {
      if (polls === MAX_POLLS) throw new DuetError("directory_unavailable", "GitLab is slow to renew the sign-in.");
      await sleep(POLL_MS);
    }
    try {
      // Whoever held the lease before may have renewed the grant.
      const stored = await this.#load(id);
      return isUsable(stored, refused) ? stored : await this.#renew(id, stored, refused);
    } finally {
      await leases.release(lease, holder);
    }
  }

  async #renew(id: string, old: OAuthTokens, refused: string | undefined): Promise<OAuthTokens> {
    const renewed = await this.#refresh(old).catch((error: unknown) => {
      // A wrong setting counts as an outage too, so that a model is not left to work without its tools.
      if (old.access === refused || old.expiresAt <= Date.now())
        throw new DuetError("directory_unavailable", messageOf(error));
      // The old token still works, and its next use tries again.
      log("warn", "Grant not renewed", { reason: messageOf(error) });
      return old;
    });
    if (!renewed) {
      await this.store.signIns.removeGrant(id);
      throw grantEnded();
    }
    if (renewed !== old) await this.store.signIns.renewGrant(await this.sealed(id, renewed));
    return renewed;
  }

  async #refresh(old: OAuthTokens): Promise<OAuthTokens | undefined> {
    if (this.app) return this.app.refresh(old);
    throw new DuetError(
      "invalid_config",
      "This process cannot renew a GitLab sign-in. Give every server and worker DUET_OAUTH_CLIENT_ID and its secret.",
    );
  }

  async #load(id: string): Promise<OAuthTokens> {
    const grant = await this.store.signIns.grant(id);
    if (!grant) throw grantEnded();
    return this.#unsealed(grant);
  }

  async #unsealed({ id, tokens }: StoredGrant): Promise<OAuthTokens> {
    return JSON.parse(unseal(tokens, await this.key(), id));
  }
}

function isUsable({ access, renewAt }: OAuthTokens, refused: string | undefined): boolean {
  return access !== refused && Date.now() < renewAt;
}

function grantEnded(): DuetError {
  return new DuetError(
    "sign_in_ended",
    "GitLab has ended the sign-in that this session acts with. Sign in again, and then retry the session.",
  );
}
