import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { APPLICATION, authorize, HOUR_MS } from "../sign-in/support.js";
import { useClock } from "../support/clock.js";
import { setUp } from "./setup.js";

const REDIRECT_URI = "https://duet.example/sign-in";
const VERIFIER = "v".repeat(43);

async function setUpApplication() {
  const { gitlab } = await setUp();
  gitlab.state.oauth.applications.push({ ...APPLICATION, redirectUri: REDIRECT_URI, scopes: ["api"] });
  const client = { client_id: APPLICATION.id, redirect_uri: REDIRECT_URI };
  const challenge = createHash("sha256").update(VERIFIER).digest("base64url");
  const asked = { ...client, response_type: "code", code_challenge: challenge, code_challenge_method: "S256" };
  const address = (changes = {}) => `${gitlab.url}/oauth/authorize?${new URLSearchParams({ ...asked, ...changes })}`;
  async function token(given: object) {
    const body = new URLSearchParams({ ...client, client_secret: APPLICATION.secret, ...given });
    const response = await fetch(`${gitlab.url}/oauth/token`, { method: "POST", body });
    return { status: response.status, ...(await response.json()) };
  }
  async function newCode() {
    const code = new URLSearchParams(await authorize(address(), "dev")).get("code");
    return (changes = {}) => token({ grant_type: "authorization_code", code, code_verifier: VERIFIER, ...changes });
  }
  const statusWith = async ({ access_token }, headers: object = { authorization: `Bearer ${access_token}` }) =>
    (await fetch(`${gitlab.url}/api/v4/user`, { headers: { ...headers } })).status;
  return { address, token, newCode, statusWith };
}

test("a code needs its verifier, client and address, and works once within ten minutes", async () => {
  const { address, newCode } = await setUpApplication();
  for (const changes of [{ redirect_uri: "https://other.example/" }, { scope: "sudo" }, { client_id: "unknown" }]) {
    const page = await fetch(address(changes), { headers: { cookie: "_gitlab_session=dev" }, redirect: "manual" });
    expect(await page.text()).toContain("An error has occurred");
  }
  const [redeem, late] = [await newCode(), await newCode()];
  expect(await redeem({ code_verifier: "" })).toMatchObject({ status: 400, error: "invalid_request" });
  expect(await redeem({ code_verifier: "wrong" })).toMatchObject({ status: 400, error: "invalid_grant" });
  expect(await redeem({ redirect_uri: "https://other.example/" })).toMatchObject({ error: "invalid_grant" });
  expect(await redeem({ client_secret: "" })).toMatchObject({ status: 401, error: "invalid_client" });
  expect(await redeem()).toMatchObject({ status: 200, token_type: "Bearer", expires_in: 7200, scope: "api" });
  expect(await redeem()).toMatchObject({ error: "invalid_grant" });
  useClock()(600_000);
  expect(await late()).toMatchObject({ error: "invalid_grant" });
});

test("a refresh token works once, ends its access token, and outlasts it", async () => {
  const { token, newCode, statusWith } = await setUpApplication();
  const refresh = ({ refresh_token }) => token({ grant_type: "refresh_token", refresh_token });
  const first = await (await newCode())();
  const second = await refresh(first);
  expect([await statusWith(first), await statusWith(second)]).toEqual([401, 200]);
  expect(await statusWith(second, { "private-token": second.access_token })).toBe(401);
  expect(await refresh(first)).toMatchObject({ status: 400, error: "invalid_grant" });
  useClock()(2 * HOUR_MS);
  expect([await statusWith(second), await statusWith(await refresh(second))]).toEqual([401, 200]);
});
