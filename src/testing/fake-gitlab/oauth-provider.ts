import { createHash, randomBytes } from "node:crypto";
import type { User } from "./model.js";
import { Refusal } from "./refusal.js";

const CODE_SECONDS = 600;
const TOKEN_SECONDS = 7200;

export interface OAuthApplication {
  id: string;
  /** With a secret, the application is confidential. */
  secret?: string;
  redirectUri: string;
  scopes: string[];
}

export interface Authorization {
  application: OAuthApplication;
  user: User;
  scopes: string[];
}

interface Code extends Authorization {
  challenge?: string;
  challengeMethod?: string;
  expiresAt: number;
}

/** As in Doorkeeper, an access token and its refresh token are one record, and are revoked together. */
export interface IssuedToken extends Authorization {
  access: string;
  refresh: string;
  expiresAt: number;
  revoked: boolean;
}

type Given = Partial<Record<string, string>>;

/** GitLab as an OAuth provider: the authorization code flow, with PKCE and refresh tokens that work once. */
export class OAuthProvider {
  readonly applications: OAuthApplication[] = [];
  readonly tokens: IssuedToken[] = [];
  readonly #codes = new Map<string, Code>();

  /** The record of an access token that still works. */
  accessible(token: string | undefined): IssuedToken | undefined {
    return this.tokens.find(({ access, revoked, expiresAt }) => access === token && !revoked && expiresAt > Date.now());
  }

  issueCode(authorization: Authorization, { code_challenge, code_challenge_method }: Given): string {
    const code = randomHex();
    const expiresAt = Date.now() + CODE_SECONDS * 1000;
    this.#codes.set(code, {
      ...authorization,
      challenge: code_challenge,
      challengeMethod: code_challenge_method,
      expiresAt,
    });
    return code;
  }

  /** Answers `POST /oauth/token`. */
  exchange(given: Given): object {
    if (!given.grant_type) refuseOAuth("invalid_request", "Missing required parameter: grant_type.");
    if (given.grant_type !== "authorization_code" && given.grant_type !== "refresh_token") {
      refuseOAuth("unsupported_grant_type", "The server does not support this grant type.");
    }
    const { application, user, scopes } =
      given.grant_type === "refresh_token" ? this.#rotate(given) : this.#redeem(given);
    const [access, refresh, expiresAt] = [randomHex(), randomHex(), Date.now() + TOKEN_SECONDS * 1000];
    this.tokens.push({ application, user, scopes, access, refresh, expiresAt, revoked: false });
    return {
      access_token: access,
      token_type: "Bearer",
      expires_in: TOKEN_SECONDS,
      refresh_token: refresh,
      scope: scopes.join(" "),
      created_at: Math.floor(Date.now() / 1000),
    };
  }

  /** Answers `POST /oauth/revoke`. An unknown token is no error. As in an older Doorkeeper, an expired one stays. */
  revoke(given: Given): void {
    const application = this.#client(given);
    const token = this.tokens.find(({ access, refresh }) => given.token === access || given.token === refresh);
    if (!application || (token && token.application !== application)) {
      throw new Refusal(403, { error: "unauthorized_client", error_description: "You may not revoke this token." });
    }
    if (token && this.accessible(token.access)) token.revoked = true;
  }

  #redeem(given: Given): Authorization {
    const code = this.#codes.get(given.code ?? "");
    for (const name of ["code", ...(code?.challenge ? ["code_verifier"] : []), "redirect_uri"]) {
      if (!given[name]) refuseOAuth("invalid_request", `Missing required parameter: ${name}.`);
    }
    const application = this.#client(given) ?? invalidClient();
    if (code?.application !== application || code.expiresAt <= Date.now()) invalidGrant();
    if (given.redirect_uri !== application.redirectUri || !isVerified(code, given.code_verifier)) invalidGrant();
    this.#codes.delete(given.code ?? "");
    return code;
  }

  #rotate(given: Given): Authorization {
    if (!given.refresh_token) refuseOAuth("invalid_request", "Missing required parameter: refresh_token.");
    const token = this.tokens.find(({ refresh }) => refresh === given.refresh_token);
    if (!token || token.revoked) invalidGrant();
    const application = given.client_id ? (this.#client(given) ?? invalidClient()) : undefined;
    if (application !== token.application) invalidGrant();
    token.revoked = true;
    return token;
  }

  #client({ client_id, client_secret }: Given): OAuthApplication | undefined {
    return this.applications.find(({ id, secret }) => id === client_id && secret === (client_secret || undefined));
  }
}

function isVerified({ challenge, challengeMethod }: Code, verifier: string | undefined): boolean {
  if (!verifier) return !challenge;
  if (challengeMethod === "plain") return challenge === verifier;
  return challengeMethod === "S256" && challenge === createHash("sha256").update(verifier).digest("base64url");
}

function refuseOAuth(error: string, description: string): never {
  throw new Refusal(error === "invalid_client" ? 401 : 400, { error, error_description: description });
}

function invalidClient(): never {
  refuseOAuth("invalid_client", "The client is unknown, or did not authenticate.");
}

function invalidGrant(): never {
  refuseOAuth("invalid_grant", "The grant is invalid, expired or revoked, or belongs to another client or address.");
}

function randomHex(): string {
  return randomBytes(32).toString("hex");
}
