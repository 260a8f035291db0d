import type { Hono } from "hono";
import type { z } from "zod";
import type { Account } from "../client.js";
import type { HttpContext, HttpEnv } from "./context.js";
import { check, paramsOf } from "./params.js";

interface NoContent {
  status: 101 | 204;
  schema?: undefined;
}

interface Content<Result> {
  /** Default: 200. */
  status?: 200 | 201;
  /** Default: JSON. */
  mediaType?: string;
  /** For a stream of JSON lines, the schema of one line. */
  schema: z.ZodType<Result>;
}

/** A value that fits a response's schema. Lists in it may be read-only, as the library's are. */
type Fitting<Value> = Value extends object ? { readonly [Key in keyof Value]: Fitting<Value[Key]> } : Value;

type Reply<Result> = Fitting<Result> | Response;

/** One declaration validates a route's requests and describes it in the OpenAPI document. */
export interface Route<Params = unknown, Result = unknown> {
  /** The route's OpenAPI operation id, which must be unique. */
  name: string;
  method: "GET" | "POST" | "PATCH" | "DELETE";
  path: string;
  summary: string;
  /**
   * All parameters, including those in the path. The others are documented as the query of a GET or a DELETE, and
   * otherwise as the body.
   */
  params: z.ZodType<Params>;
  returns: { description: string } & (NoContent | Content<Result>);
  /** The route starts a session, and so counts against the caller's start rate. */
  starts?: boolean;
  /** Resolves to a `Response`, or to the value to send as JSON, which must fit the schema in `returns`. */
  handle(params: Params, account: Account, context: HttpContext): NoInfer<Reply<Result> | Promise<Reply<Result>>>;
}

export function route<Params, Result = void>(declaration: Route<Params, Result>): Route {
  return declaration;
}

export function mount(app: Hono<HttpEnv>, { method, path, params, returns, starts, handle }: Route): void {
  app.on(method, path, async (context) => {
    const checked = check(params, await paramsOf(context));
    if (starts) await context.var.countStart();
    const result = await handle(checked, context.var.account, context);
    if (result instanceof Response) return result;
    return result === undefined ? context.body(null, 204) : context.json(result, returns.status === 201 ? 201 : 200);
  });
}
