import * as oauth from "oauth4webapi";
import type { Config } from "../config/index.js";
import { proxiedFetch } from "../config/proxy.js";
import { codeOf, DuetError, messageOf } from "../errors.js";

export const OAUTH_TIMEOUT_MS = 10_000;

/** Sessions act with the person's token, and no narrower scope lets them write. */
const SCOPE = "api";

/** GitLab's default, which a reply that names no lifetime is taken to mean. */
const LIFETIME_SECONDS = 7200;
/** The share of its lifetime after which a token is renewed. */
const RENEW_AFTER = 0.9;

export interface OAuthTokens {
  access: string;
  refresh: string;
  /** The one that the sign-in used. GitLab's documentation has it sent with each renewal too. */
  redirectUri: string;
  /** A little before `expiresAt`, so that a token outlasts the git command that is given it. */
  renewAt: number;
  expiresAt: number;
}

/** What a browser keeps while it is at GitLab. It shows that the browser which comes back is the one that left. */
export interface Attempt {
  state: string;
  verifier: string;
}

/** Duet as an OAuth application of its GitLab, if it is registered as one. */
export function oauthAppOf({ directory, gitlab, env }: Config): OAuthApp | undefined {
  const id = env.DUET_OAUTH_CLIENT_ID?.trim();
  if (!id || !gitlab || directory !== "gitlab") return undefined;
  return new OAuthApp(gitlab.url, id, env.DUET_OAUTH_CLIENT_SECRET?.trim());
}

/** The authorization code flow with PKCE. */
export class OAuthApp {
  readonly #server: oauth.AuthorizationServer;
  readonly #client: oauth.Client;
  readonly #authentication: oauth.ClientAuth;
  readonly #http: oauth.TokenEndpointRequestOptions;

  constructor(
    readonly url: string,
    id: string,
    secret: string | undefined,
  ) {
    this.#server = { issuer: url, token_endpoint: `${url}/oauth/token`, revocation_endpoint: `${url}/oauth/revoke` };
    this.#client = { client_id: id };
    this.#authentication = secret ? oauth.ClientSecretPost(secret) : oauth.None();
    this.#http = {
      [oauth.allowInsecureRequests]: url.startsWith("http:"),
      [oauth.customFetch]: proxiedFetch,
      signal: () => AbortSignal.timeout(OAUTH_TIMEOUT_MS),
    };
  }

  /** Begins a sign-in. The browser goes to `url`, and GitLab sends it back to `redirectUri`. */
  async begin(redirectUri: string): Promise<Attempt & { url: string }> {
    const [state, verifier] = [oauth.generateRandomState(), oauth.generateRandomCodeVerifier()];
    const query = new URLSearchParams({
      client_id: this.#client.client_id,
      redirect_uri: redirectUri,
      response_type: "code",
      scope: SCOPE,
      state,
      code_challenge: await oauth.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
    });
    return { url: `${this.url}/oauth/authorize?${query}`, state, verifier };
  }

  /** Exchanges the query that GitLab sent the browser back with. */
  async finish(redirectUri: string, query: string, { state, verifier }: Attempt): Promise<OAuthTokens> {
    const [server, client] = [this.#server, this.#client];
    const answer = this.#checked(query, state);
    return oauth
      .authorizationCodeGrantRequest(server, client, this.#authentication, answer, redirectUri, verifier, this.#http)
      .then((response) => oauth.processAuthorizationCodeResponse(server, client, response))
      .then(
        (reply) => tokensOf(redirectUri, reply),
        (error: unknown) => {
          throw isInvalidGrant(error) ? failed("GitLab's code has expired or was used already.") : this.#explain(error);
        },
      );
  }

  /** Gets new tokens, which ends the old ones. Resolves to nothing if GitLab has ended them already. */
  refresh({ refresh, redirectUri }: OAuthTokens): Promise<OAuthTokens | undefined> {
    const options = { ...this.#http, additionalParameters: { redirect_uri: redirectUri } };
    return oauth
      .refreshTokenGrantRequest(this.#server, this.#client, this.#authentication, refresh, options)
      .then((response) => oauth.processRefreshTokenResponse(this.#server, this.#client, response))
      .then(
        (reply) => tokensOf(redirectUri, reply),
        (error: unknown) => (isInvalidGrant(error) ? undefined : Promise.reject(this.#explain(error))),
      );
  }

  /** An older Doorkeeper leaves a refresh token working if its access token has expired, so those are renewed first. */
  async revoke(tokens: OAuthTokens): Promise<void> {
    const live = tokens.expiresAt > Date.now() ? tokens : await this.refresh(tokens);
    if (!live) return;
    await oauth
      .revocationRequest(this.#server, this.#client, this.#authentication, live.refresh, this.#http)
      .then(oauth.processRevocationResponse)
      .catch((error: unknown) => Promise.reject(this.#explain(error)));
  }

  /** Rejects unless GitLab knows the application and its secret. It checks those before the code, which is made up. */
  async check(redirectUri: string): Promise<void> {
    const attempt = await this.begin(redirectUri);
    await this.finish(redirectUri, `code=none&state=${attempt.state}`, attempt).catch((error: unknown) => {
      if (codeOf(error) !== "sign_in_failed") throw error;
    });
  }

  #checked(query: string, state: string): URLSearchParams {
    const given = new URLSearchParams(query);
    // GitLab may know itself by another address than GITLAB_URL, and there is no second issuer to mistake it for.
    given.delete("iss");
    try {
      const answer = oauth.validateAuthResponse(this.#server, this.#client, given, state);
      if (answer.has("code")) return answer;
    } catch (error) {
      if (error instanceof oauth.AuthorizationResponseError) {
        throw failed(
          error.error === "access_denied" ? "Duet was not authorized in GitLab." : `GitLab answered ${error.error}.`,
        );
      }
    }
    throw failed("GitLab's answer does not belong to the sign-in that this tab began.");
  }

  #explain(error: unknown): DuetError {
    const refusal = refusalIn(error);
    if (refusal === "invalid_client") {
      return new DuetError(
        "invalid_config",
        "GitLab does not know Duet's application. The operator should check DUET_OAUTH_CLIENT_ID and DUET_OAUTH_CLIENT_SECRET.",
      );
    }
    const cause = error instanceof Error && error.cause instanceof Response ? `status ${error.cause.status}` : error;
    const said = refusal ?? messageOf(cause);
    return new DuetError("directory_unavailable", `Duet cannot get a token from GitLab at ${this.url}: ${said}.`);
  }
}

/** OAuth's name for what GitLab refused. GitLab repeats it in a challenge, which the library reports in place of the body. */
function refusalIn(error: unknown): string | undefined {
  if (error instanceof oauth.WWWAuthenticateChallengeError) return error.cause[0]?.parameters.error;
  return error instanceof oauth.ResponseBodyError ? error.error : undefined;
}

function isInvalidGrant(error: unknown): boolean {
  return refusalIn(error) === "invalid_grant";
}

function failed(why: string): DuetError {
  return new DuetError("sign_in_failed", `${why} Try again.`);
}

function tokensOf(
  redirectUri: string,
  { access_token, refresh_token = "", expires_in = LIFETIME_SECONDS }: oauth.TokenEndpointResponse,
): OAuthTokens {
  const after = (share: number): number => Date.now() + expires_in * 1000 * share;
  return {
    redirectUri,
    access: access_token,
    refresh: refresh_token,
    renewAt: after(RENEW_AFTER),
    expiresAt: after(1),
  };
}
