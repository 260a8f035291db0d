import { Hono } from "hono";
import { getCookie, setCookie } from "hono/cookie";
import { html } from "hono/html";
import { auth } from "hono/utils/basic-auth";
import { Refusal } from "./refusal.js";
import type { Call, Env } from "./rest/call.js";

const SESSION_COOKIE = "_gitlab_session";

/** The pages and endpoints with which another application signs people in. The fake asks for no password. */
export const oauth = new Hono<Env>()
  .on(["GET", "POST"], "/oauth/authorize", authorize)
  .get("/users/sign_in", (c) => signInPage(c))
  .post("/users/sign_in", (c) => {
    const user = c.env.state.user(givenIn(c).login ?? "");
    if (!user || user.blocked) return signInPage(c, user ? "Your account has been blocked." : "Invalid login.");
    setCookie(c, SESSION_COOKIE, user.username, { httpOnly: true, sameSite: "Lax" });
    return c.redirect(`/oauth/authorize${new URL(c.req.url).search}`);
  })
  .post("/oauth/token", (c) => {
    c.header("Cache-Control", "no-store");
    try {
      return c.json(c.env.state.oauth.exchange(givenIn(c)));
    } catch (error) {
      if (error instanceof Refusal) c.header("WWW-Authenticate", `Bearer realm="Doorkeeper", error="${error.message}"`);
      throw error;
    }
  })
  .post("/oauth/revoke", (c) => {
    c.env.state.oauth.revoke(givenIn(c));
    return c.json({});
  });

/** GitLab shows what is wrong with a request on a page of its own, and sends the browser back only with a decision. */
function authorize(c: Call): Response | Promise<Response> {
  const { state } = c.env;
  const given = givenIn(c);
  const user = state.user(getCookie(c, SESSION_COOKIE) ?? "");
  if (!user || user.blocked) return c.redirect(`/users/sign_in${new URL(c.req.url).search}`);
  const failure = (why: string): Response | Promise<Response> => page(c, "An error has occurred", html`<p>${why}</p>`);
  const application = state.oauth.applications.find(({ id }) => id === given.client_id);
  if (!application) return failure("The client is unknown.");
  if (given.redirect_uri !== application.redirectUri) return failure("The redirect URI is not valid.");
  if (given.response_type !== "code") return failure("The response type is not supported.");
  const scopes = given.scope?.split(" ") ?? ["api"];
  if (!scopes.every((scope) => application.scopes.includes(scope))) return failure("The requested scope is invalid.");
  if (given.code_challenge && !["S256", "plain"].includes(given.code_challenge_method ?? "")) {
    return failure("The code challenge method must be plain or S256.");
  }
  if (c.req.method === "GET") {
    const buttons = html`<button name="decision" value="authorize">Authorize</button> <button>Cancel</button>`;
    return page(c, `${application.id} asks for ${scopes.join(", ")}`, html`<form method="post">${buttons}</form>`);
  }
  const back = new URL(application.redirectUri);
  if (given.decision !== "authorize") back.searchParams.set("error", "access_denied");
  else back.searchParams.set("code", state.oauth.issueCode({ application, user, scopes }, given));
  if (given.state) back.searchParams.set("state", given.state);
  return c.redirect(back);
}

function signInPage(c: Call, problem = ""): Response | Promise<Response> {
  const fields = html`<label>Username <input name="login"></label> <button>Sign in</button>`;
  return page(c, "Sign in to GitLab", html`<p>${problem}</p><form method="post">${fields}</form>`);
}

function page(c: Call, title: string, body: ReturnType<typeof html>): Response | Promise<Response> {
  return c.html(html`<!doctype html><title>${title}</title><h1>${title}</h1>${body}`);
}

/** The parameters that are text. A client may send its id and secret among them, or by basic authentication. */
function givenIn(c: Call): Partial<Record<string, string>> {
  const texts = Object.entries(c.env.params).filter((pair): pair is [string, string] => typeof pair[1] === "string");
  const basic = auth(c.req.raw);
  return { ...Object.fromEntries(texts), ...(basic && { client_id: basic.username, client_secret: basic.password }) };
}
