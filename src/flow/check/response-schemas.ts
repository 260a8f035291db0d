import { DuetError } from "../../errors.js";
import { suggest } from "../nearest.js";
import { compileResponseSchema, type ResponseSchema } from "../response-schema.js";
import type { ToolUse } from "../types.js";
import { watched } from "../watchdog.js";
import type { Written } from "./flow-schema.js";
import type { CheckOptions } from "./options.js";
import { entriesOf } from "./read.js";
import type { Place } from "./report.js";
import { findSubstitute } from "./shipped.js";

/**
 * A flow's response schemas by id. A faulty one keeps its id, so that the components which use it get no second error.
 */
export type ResponseSchemas = ReadonlyMap<string, ResponseSchema | undefined>;

export function checkResponseSchemas(written: Written<"flow">["response_schemas"], place: Place): ResponseSchemas {
  if (!JSON.stringify(written ?? []).includes("pattern")) return compileAll(written, place);
  return watched(
    () => compileAll(written, place),
    () => {
      place.error("invalid_response_schema", "These patterns take too long to compile. Use smaller repeat counts.");
      return new Map(written?.map((entry) => [entry?.schema_id ?? "", undefined]));
    },
  );
}

function compileAll(written: Written<"flow">["response_schemas"], place: Place): ResponseSchemas {
  const schemas = new Map<string, ResponseSchema | undefined>();
  for (const [{ schema_id: id, definition }, entry] of entriesOf(written, place)) {
    if (id === undefined) continue;
    if (schemas.has(id))
      entry.at("schema_id").error("invalid_response_schema", `Another response schema has the id \`${id}\`.`);
    const refuse = (why: string): undefined => entry.at("definition").error("invalid_response_schema", why);
    schemas.set(id, definition === undefined ? undefined : compile(id, definition, refuse));
  }
  return schemas;
}

export function findResponseSchema(
  written: Written<"agent">,
  place: Place,
  toolset: readonly ToolUse[],
  { schemas, options }: { schemas: ResponseSchemas; options: CheckOptions },
): ResponseSchema | undefined {
  const { response_schema_id: id, response_schema_version: version } = written;
  if (id === undefined) {
    for (const key of ["response_schema_version", "response_schema_tracking"] as const) {
      if (written[key])
        place.at(key).key.error("invalid_response_schema", `\`${key}\` needs a \`response_schema_id\`.`);
    }
    return undefined;
  }
  const at = place.at("response_schema_id");
  if (!schemas.has(id) && !version) {
    const advice = suggest(id, schemas.keys());
    return at.error("unknown_response_schema", `There is no schema \`${id}\` under \`response_schemas\`.${advice}`);
  }
  const schema = version && !schemas.has(id) ? shippedSchema(id, version, at, options) : schemas.get(id);
  const taken = [...toolset.map(({ name }) => name), ...(written.subagents?.length ? ["delegate_task"] : [])];
  if (schema && taken.includes(schema.toolName)) {
    at.error(
      "invalid_response_schema",
      `The schema is offered as the tool \`${schema.toolName}\`, which this agent already has. Give it another \`title\`.`,
    );
  }
  return schema;
}

function shippedSchema(id: string, constraint: string, at: Place, options: CheckOptions): ResponseSchema | undefined {
  const found = findSubstitute(options, { id, constraint, extension: ".json" });
  if (!found) {
    return at.duetRefuses(
      "unknown_response_schema",
      `Duet does not have GitLab's schema \`${id}\` ${constraint}. Write one under \`response_schemas\`, ` +
        `or put ${id}/base/VERSION.json in the directory that \`prompts\` in duet.yml names.`,
    );
  }
  return compile(id, found.source, (why) =>
    at.duetRefuses("invalid_response_schema", `The substitute ${found.path} cannot be used: ${why}`),
  );
}

function compile(
  id: string,
  definition: Parameters<typeof compileResponseSchema>[1],
  refuse: (why: string) => undefined,
): ResponseSchema | undefined {
  try {
    return compileResponseSchema(id, definition);
  } catch (error) {
    if (!(error instanceof DuetError)) throw error;
    return refuse(error.message);
  }
}
