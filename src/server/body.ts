import type { MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { DuetError } from "../errors.js";
import { type HttpEnv, MAX_MESSAGE_BYTES } from "./context.js";

/**
 * Refuses a body that is too large. To count a body whose length is not declared, it reads all of it into memory, so it
 * must come after the guard that checks who the caller is.
 */
export const limitBody: MiddlewareHandler<HttpEnv> = bodyLimit({
  maxSize: MAX_MESSAGE_BYTES,
  onError() {
    throw new DuetError("body_too_large", `A request's body may have at most ${MAX_MESSAGE_BYTES / 1024 / 1024} MiB.`);
  },
});
