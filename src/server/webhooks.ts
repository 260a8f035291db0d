import { Hono } from "hono";
import type { Duet } from "../client.js";
import { DuetError } from "../errors.js";
import { excessIn } from "../flow/json-bounds.js";
import { WEBHOOK_PATH } from "../triggers/webhooks.js";
import { limitBody } from "./body.js";
import type { HttpEnv } from "./context.js";

/** Answers as soon as the event is stored, since GitLab disables a webhook that is slow or keeps failing. */
export function webhooks({ triggers }: Duet): Hono<HttpEnv> {
  return new Hono<HttpEnv>().post(
    WEBHOOK_PATH,
    (context, next) => {
      if (triggers.isSecret(context.req.header("x-gitlab-token") ?? "")) return next();
      throw new DuetError("unauthorized", "The webhook's secret token is not this server's DUET_WEBHOOK_SECRET.");
    },
    limitBody,
    async (context) => {
      const headers = context.req.header();
      const payload = payloadOf(await context.req.text());
      const accepted = await triggers.receive(payload, headers["webhook-id"] ?? headers["idempotency-key"]);
      return context.json({ status: accepted ? "accepted" : "ignored" }, accepted ? 202 : 200);
    },
  );
}

function payloadOf(body: string): unknown {
  const excess = excessIn(body);
  if (excess) throw new DuetError("invalid_webhook", `The body ${excess}.`);
  try {
    return JSON.parse(body);
  } catch {
    throw new DuetError("invalid_webhook", "The body is not JSON.");
  }
}
