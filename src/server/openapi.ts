import { createRequire } from "node:module";
import { z } from "zod";
import { anyObject, failure } from "./responses/fields.js";
import { type Route, route } from "./route.js";

type Schema = z.core.JSONSchema.BaseSchema;

/** Converts a schema, and adds the named schemas that it refers to to the document. */
type Convert = (type: z.ZodType) => Schema;

const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };

/** The route that serves the OpenAPI document of `routes` and of itself. */
export function openApiRoute(routes: readonly Route[]): Route {
  const own: Route = route({
    name: "getOpenApi",
    method: "GET",
    path: "/api/openapi.json",
    summary: "Describe this API",
    params: z.object({}),
    returns: { description: "An OpenAPI 3.1 document.", schema: anyObject },
    handle: () => documentOf([...routes, own]),
  });
  return own;
}

function documentOf(routes: readonly Route[]): object {
  const schemas: Record<string, unknown> = {};
  const convert: Convert = (type) => {
    // Inside a wrapper, a named schema becomes a reference even when it is the whole response.
    const converted = JSON.stringify(z.toJSONSchema(z.object({ type }), { io: "input" }));
    const { $defs, properties } = JSON.parse(converted.replaceAll('"#/$defs/', '"#/components/schemas/'));
    Object.assign(schemas, $defs);
    return properties.type;
  };
  const paths: Record<string, Record<string, object>> = {};
  for (const one of routes) {
    const path = one.path.replace(/:(\w+)/g, "{$1}");
    paths[path] = { ...paths[path], [one.method.toLowerCase()]: operationOf(one, convert) };
  }
  return {
    openapi: "3.1.0",
    info: {
      title: "Duet",
      version,
      description: "GitLab's session API under /api/v4, and Duet's own under /api/duet.",
    },
    security: [{ bearer: [] }, { privateToken: [] }],
    paths,
    components: {
      schemas,
      securitySchemes: {
        bearer: { type: "http", scheme: "bearer" },
        privateToken: { type: "apiKey", in: "header", name: "PRIVATE-TOKEN" },
      },
      responses: {
        Refusal: { description: "A refusal.", content: { "application/json": { schema: convert(failure) } } },
      },
    },
  };
}

function operationOf({ name, method, path, summary, params, returns }: Route, convert: Convert): object {
  const { properties = {}, required = [], ...rest } = convert(params);
  const placeOf = (key: string): string => {
    if (path.split("/").includes(`:${key}`)) return "path";
    return method === "GET" || method === "DELETE" ? "query" : "body";
  };
  const fields = Object.entries(properties);
  const inBody = fields.filter(([key]) => placeOf(key) === "body");
  const body = {
    ...rest,
    properties: Object.fromEntries(inBody),
    required: required.filter((key) => placeOf(key) === "body"),
  };
  return {
    operationId: name,
    summary,
    tags: [path.startsWith("/api/v4/") ? "GitLab" : "Duet"],
    parameters: fields
      .filter(([key]) => placeOf(key) !== "body")
      .map(([key, field]) => ({ name: key, in: placeOf(key), required: required.includes(key), schema: field })),
    requestBody:
      inBody.length > 0
        ? { required: body.required.length > 0, content: { "application/json": { schema: body } } }
        : undefined,
    responses: {
      [returns.status ?? 200]: {
        description: returns.description,
        content: returns.schema && { [returns.mediaType ?? "application/json"]: { schema: convert(returns.schema) } },
      },
      default: { $ref: "#/components/responses/Refusal" },
    },
  };
}
