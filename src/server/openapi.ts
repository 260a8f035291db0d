import { createRequire } from "node:module";
import { z } from "zod";
import { type Route, route } from "./route.js";

type Schema = z.core.JSONSchema.BaseSchema;

const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };

const refusal = z.object({
  code: z.string().describe("Stable, for programs."),
  message: z.string().describe("The cause, for people."),
});

/** The route that serves the OpenAPI document of `routes` and of itself. */
export function openApiRoute(routes: readonly Route[]): Route {
  const own: Route = route({
    name: "getOpenApi",
    method: "GET",
    path: "/api/openapi.json",
    summary: "Describe this API",
    params: z.object({}),
    returns: { description: "An OpenAPI 3.1 document." },
    handle: () => documentOf([...routes, own]),
  });
  return own;
}

function documentOf(routes: readonly Route[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const one of routes) {
    const path = one.path.replace(/:(\w+)/g, "{$1}");
    paths[path] = { ...paths[path], [one.method.toLowerCase()]: operationOf(one) };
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
      securitySchemes: {
        bearer: { type: "http", scheme: "bearer" },
        privateToken: { type: "apiKey", in: "header", name: "PRIVATE-TOKEN" },
      },
      responses: {
        Refusal: { description: "A refusal.", content: { "application/json": { schema: schemaOf(refusal) } } },
      },
    },
  };
}

function operationOf({ name, method, path, summary, params, returns }: Route): object {
  const { properties = {}, required = [], ...rest } = schemaOf(params);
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
  const { status = 200, description, mediaType = "application/json", schema } = returns;
  const hasContent = status === 200 || status === 201;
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
      [status]: {
        description,
        content: hasContent ? { [mediaType]: { schema: schema && schemaOf(schema) } } : undefined,
      },
      default: { $ref: "#/components/responses/Refusal" },
    },
  };
}

function schemaOf(type: z.ZodType): Schema {
  const { $schema: _, ...schema } = z.toJSONSchema(type, { io: "input" });
  return schema;
}
