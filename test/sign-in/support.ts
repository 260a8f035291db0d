import type { FakeGitLab } from "../../src/testing/index.js";
import type { Setup } from "../support/duet.js";
import { agent, definition, flowItem, human } from "../support/flows.js";
import { startTeam } from "../triggers/support.js";

export const APPLICATION = { id: "duet-application", secret: "gloas-the-application-secret" };
export const HOUR_MS = 3_600_000;

export const [ASKS, WORKS] = [1, 2];

const toolset = ["get_issue", "create_issue_note", "run_git_command"];
const CATALOG = {
  "catalog/asks.yml": flowItem(ASKS, definition([agent("a"), human("ask", "a", { interaction_type: "input" })])),
  "catalog/works.yml": flowItem(WORKS, definition([agent("a", { toolset })], { coding_environment: "full" })),
};

/** A server that is registered as an application of its fake GitLab. */
export async function startWithApplication(setup: Setup = {}) {
  const env = { DUET_OAUTH_CLIENT_ID: APPLICATION.id, DUET_OAUTH_CLIENT_SECRET: APPLICATION.secret, ...setup.env };
  const team = await startTeam({}, CATALOG, { ...setup, env });
  team.gitlab.state.oauth.applications.push({ ...APPLICATION, redirectUri: `${team.url}/sign-in`, scopes: ["api"] });
  return team;
}

/** Answers GitLab's question as a user who is signed in there. Resolves to the query that they are sent back with. */
export async function authorize(url: string, user: string, decision = "authorize") {
  const response = await fetch(url, {
    method: "POST",
    headers: { cookie: `_gitlab_session=${user}` },
    body: new URLSearchParams({ decision }),
    redirect: "manual",
  });
  return new URL(response.headers.get("location")).search;
}

export const liveTokens = (gitlab: FakeGitLab) => gitlab.state.oauth.tokens.filter(({ revoked }) => !revoked);
