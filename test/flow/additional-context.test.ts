import { expect, test } from "vitest";
import { contextEnvelope, readAdditionalContext } from "../../src/flow/additional-context.js";

const fields = new Map([
  ["id", { type: "integer", optional: false }],
  ["note", { type: "string", optional: true }],
]);
const read = (...envelopes) =>
  readAdditionalContext([{ category: "ticket", versionConstraint: "^1.0.0", fields }], envelopes);
const ticket = (content, version?) => ({ category: "ticket", content, version });

test.each([
  { category: "a", content: "{}", version: "1.1.0" },
  { category: "a", content: "{}", id: null, metadata: { version: "1.1.0" } },
  { Category: "a", Content: "{}", metadata: '{"version": "1.1.0"}' },
])("reads the wire form %j", (wire) => {
  expect(contextEnvelope.parse(wire)).toEqual({ category: "a", content: "{}", version: "1.1.0" });
});

test("takes the highest version that fits, with its extra fields", () => {
  const sent = [
    ticket('{"id": 1, "extra": true}', "1.10.0"),
    ticket('{"id": 2}'),
    ticket("", "1.9.0"),
    ticket("", "2.0.0"),
  ];
  expect(read(...sent, ticket("", "latest"))).toEqual({ inputs: { ticket: { id: 1, extra: true } }, warnings: [] });
});

test("joins text categories, sets skills apart and drops what is not declared", () => {
  const rule = (content, id?) => ({ category: "user_rule", content, id });
  expect(
    read(rule("a"), rule("skills", "agent-skills-instructions"), rule("{"), { category: "other", content: "" }),
  ).toEqual({
    inputs: { user_rule: "a\n{", workspace_agent_skills: "skills" },
    warnings: [expect.stringContaining('"other"')],
  });
});

test.each([
  [ticket("{}", "2.0.0"), "takes ^1.0.0"],
  [ticket(" "), "is empty"],
  [ticket("{"), "not JSON"],
  [ticket("[]"), "not a list"],
  [ticket('{"note": 1}'), '"id" is missing; "note" must be of type string'],
])("refuses %j", (envelope, message) => {
  expect(() => read(envelope)).toThrow(message);
});
