import { baseUrl, type Config } from "../config/index.js";
import { oauthAppOf } from "../gitlab/oauth.js";
import { failed, type Outcome, ok, warning } from "./findings.js";
import { redirectUriAt } from "./sign-ins.js";

/** GitLab shows a wrong redirect URI or scope only to a person who signs in, so those are named and not checked. */
export async function checkSignIn(config: Config): Promise<Outcome> {
  const app = oauthAppOf(config);
  if (!app) return failed("DUET_OAUTH_CLIENT_ID is ignored", "Set `directory: gitlab` in duet.yml.");
  const { env } = config;
  const redirectUri = redirectUriAt(env.DUET_PUBLIC_URL ? baseUrl(env, "DUET_PUBLIC_URL") : "http://localhost");
  await app.check(redirectUri);
  const known = "GitLab knows the application";
  return env.DUET_PUBLIC_URL
    ? ok(`${known}, which needs the scope api and the redirect URI ${redirectUri}`)
    : warning(`${known}, but its redirect URI will be whatever address people open`, "Set DUET_PUBLIC_URL.");
}
