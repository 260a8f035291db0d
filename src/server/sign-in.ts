import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { z } from "zod";
import type { Duet } from "../client.js";
import { DuetError } from "../errors.js";
import { log } from "../telemetry/log.js";
import { handOver, SIGN_OUT_PATH, signOut } from "./browser-keys.js";
import type { HttpEnv } from "./context.js";
import { BASE } from "./duet-api/common.js";
import { check, name, paramsOf } from "./params.js";

const answer = z.strictObject({ query: z.string(), state: name, verifier: name });

const limitAnswer = bodyLimit({
  maxSize: 8 * 1024,
  onError() {
    throw new DuetError("body_too_large", "GitLab's answer to a sign-in may have at most 8 KiB.");
  },
});

/**
 * The calls that a browser makes with no token that works: signing in with GitLab, and signing out. Nothing is stored
 * until GitLab has vouched for the person. The page remembers where they were going, so the server redirects nobody.
 */
export function signInAndOut({ config, signIns }: Duet): Hono<HttpEnv> {
  if (config.env.DUET_OAUTH_CLIENT_ID && !signIns.gitlabUrl) {
    log("warn", "DUET_OAUTH_CLIENT_ID is ignored: signing in with GitLab needs `directory: gitlab`");
  }
  return new Hono<HttpEnv>()
    .use((context, next) => {
      context.set("signIns", signIns);
      return next();
    })
    .post("/sign-in/ways", (context) => context.json({ gitlab: signIns.gitlabUrl }))
    .post("/sign-in/begin", async (context) => context.json(await signIns.beginWithGitLab(context.var.serverUrl)))
    .post("/sign-in/finish", limitAnswer, async (context) => {
      const { query, ...attempt } = check(answer, await paramsOf(context));
      const secrets = await signIns.finishWithGitLab(context.var.serverUrl, query, attempt);
      return context.json(handOver(context, secrets, new URL(context.var.serverUrl + BASE).pathname));
    })
    .post(SIGN_OUT_PATH, signOut);
}
