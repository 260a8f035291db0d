import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { route } from "../../src/flow/route.js";
import { readInputs } from "../../src/flow/state.js";
import type { Input } from "../../src/flow/types.js";
import { merge, parseJson, toPlain, toText, type ValueMap } from "../../src/flow/values.js";

const map = (json) => parseJson(json) as ValueMap;
const coded = (code, message) => expect.objectContaining({ code, message: expect.stringContaining(message) });

describe("values", () => {
  test.each([
    ["[null, true, 3, 3.0, 2.5, 1e3, 1e-5, 1e16]", "[None, True, 3, 3.0, 2.5, 1000.0, 1e-05, 1e+16]"],
    [String.raw`["it's", "'\"", "a\\\n", "é\u00a0", "1.0"]`, String.raw`["it's", '\'"', 'a\\\n', 'é\xa0', '1.0']`],
    ['{"k": {"$duet.float": "x"}}', "{'k': {'$duet.float': 'x'}}"],
  ])("%s reads as in Python, also after being stored", (json, text) => {
    expect(toText(JSON.parse(JSON.stringify(parseJson(json))))).toBe(text);
  });

  test("the plain form is what JSON.parse gives, except that a large integer keeps its digits", () => {
    expect(toPlain(parseJson("[9007199254740993]"))).toEqual(["9007199254740993"]);
    const agrees = fc.property(fc.json(), (json) => {
      expect(toPlain(parseJson(json), Number)).toEqual(JSON.parse(json));
    });
    fc.assert(agrees, { seed: 1 });
  });

  test("deep JSON is refused", () => {
    expect(() => parseJson("[".repeat(201) + "]".repeat(201))).toThrow(coded("bad_json", "200 levels"));
  });

  test("only maps merge, and __proto__ is a key like any other", () => {
    const base = map('{"a": {"x": 1}, "list": [1], "n": {"x": 1}}');
    const merged = merge(base, map('{"a": {"y": 2}, "list": [2], "n": 3.0, "__proto__": {"x": 1}}'));
    expect(toText(merged)).toBe("{'a': {'x': 1, 'y': 2}, 'list': [2], 'n': 3.0, '__proto__': {'x': 1}}");
    expect(base).toEqual({ a: { x: 1 }, list: [1], n: { x: 1 } });
  });
});

const state = {
  context: map('{"text": "approve\\n", "nothing": null, "yes": true, "whole": 3.0, "a": {"x": 1}, "b": {"y": 2}}'),
  conversation_history: {},
  status: "Not Started",
  ui_chat_log: [],
  agent_context_limits: {},
};

function input(path, optional = false): Input {
  return { kind: "key", name: "value", key: { target: "context", path: path.split(".") }, optional };
}

describe("inputs", () => {
  test("of two with one name the later wins, and maps merge", () => {
    expect(readInputs([input("a"), input("b")], state)).toEqual({ value: { x: 1, y: 2 } });
    expect(readInputs([input("a"), input("nothing")], state)).toEqual({ value: null });
  });

  test.each(["gone", "gone.x", "nothing.x", "constructor"])("%s is missing, or null if optional", (path) => {
    expect(() => readInputs([input(path)], state)).toThrow(coded("missing_input", `context:${path}`));
    expect(readInputs([input(path, true)], state)).toEqual({ value: null });
  });

  test.each(["text.length", "whole.x"])("%s is an error even if optional", (path) => {
    expect(() => readInputs([input(path, true)], state)).toThrow(coded("bad_input_path", "not a map"));
  });
});

describe("routers", () => {
  const routes = new Map(["approve", "None", "True", "3", "3.0"].map((text) => [text, `to ${text}`]));
  const target = (path, defaultRoute?) => route({ kind: "condition", input: input(path), routes, defaultRoute }, state);

  test("compare Python's text exactly", () => {
    const targets = ["nothing", "yes", "whole", "text"].map((path) => target(path, "other"));
    expect(targets).toEqual(["to None", "to True", "to 3.0", "other"]);
  });

  test("try the trimmed text where there is no default", () => {
    expect(target("text")).toBe("to approve");
  });

  test("fail without a match, and on a missing key despite a default", () => {
    const router = { kind: "condition", input: input("text"), routes: new Map([["Approve", "end"]]) };
    expect(() => route(router, state)).toThrow(coded("no_route", '"approve\\n"'));
    expect(() => target("gone", "other")).toThrow(coded("missing_input", "context:gone"));
  });
});
