import { expect, test } from "vitest";
import { compileResponseSchema } from "../../src/flow/response-schema.js";
import { toText } from "../../src/flow/values.js";

function answer(field, value) {
  const schema = compileResponseSchema("verdict", { type: "object", properties: { field }, required: ["field"] });
  const result = schema.parse({ field: value });
  return "error" in result ? result.error : toText(result.value.field ?? null);
}

test("is a tool named by its title, in which every declared key exists", () => {
  const properties = { score: { type: "number", default: 1 }, constructor: { $ref: "#/x" } };
  const schema = compileResponseSchema("id", JSON.stringify({ type: "object", title: "review", properties }));
  expect(schema).toMatchObject({ toolName: "review", fields: ["score", "constructor"] });
  expect(schema.parameters).toEqual({ type: "object", properties: { ...properties, constructor: { type: "string" } } });
  expect(toText(schema.parse({ unknown: 1 }))).toBe("{'value': {'score': 1.0, 'constructor': None}}");
});

test.each([
  [{ type: "number" }, 3, "3.0"],
  [{ type: "integer" }, "3", "3"],
  [{ type: "boolean" }, "false", "False"],
  [{ enum: ["a", 1] }, 1, "1"],
  [{ type: "array", items: { type: "number" } }, [1, "2.5"], "[1.0, 2.5]"],
  [{ type: "object" }, { any: 1 }, "{'any': 1}"],
  [{ maxLength: 1, pattern: "." }, "😀", "😀"],
])("%j takes %j", (field, value, text) => {
  expect(answer(field, value)).toBe(text);
});

test.each([
  [{}, undefined, "Required"],
  [{ type: "integer" }, 1.5, "int"],
  [{ type: "number", exclusiveMaximum: 1 }, 1, "<1"],
  [{ type: "boolean" }, "maybe", "true or false"],
  [{ type: "boolean" }, ["true"], "true or false"],
  [{ const: "a" }, "b", '"a"'],
  [{ type: "array", items: {} }, ["a", 1], "field[1]"],
  [{ pattern: "^(a+)+$" }, `${"a".repeat(60)}!`, "matches"],
])("%j refuses %j", (field, value, message) => {
  expect(answer(field, value)).toMatch(/^The answer does not fit/);
  expect(answer(field, value)).toContain(message);
});

test("refuses a definition that it cannot enforce", () => {
  const nested = (depth) => (depth === 0 ? {} : { type: "array", items: nested(depth - 1) });
  expect(() => compileResponseSchema("id", { type: "string" })).toThrow("type: object");
  expect(() => answer({ type: ["string", "null"] }, "")).toThrow("properties.field.type");
  expect(() => answer({ pattern: "(a)\\1" }, "")).toThrow("backreferences");
  expect(() => answer(nested(10), [])).toThrow("10 levels");
  expect(answer(nested(9), [])).toBe("[]");
});
