import { afterAll, beforeAll, expect, test } from "vitest";
import type { Task } from "../../src/core/entries.js";
import { maskSecrets } from "../../src/core/redact.js";
import { DuetError } from "../../src/errors.js";
import { createGitLab } from "../../src/gitlab/client.js";
import type { FakeGitLab } from "../../src/testing/fake-gitlab/index.js";
import { cleanOutput } from "../../src/tools/output.js";
import { allTools, findTool, offerOf, parseArguments } from "../../src/tools/registry.js";
import type { Tool } from "../../src/tools/tool.js";
import { directoryWorkspace, sandboxSetting } from "../../src/workspace/index.js";
import { ROWS } from "../gitlab/rows.js";
import { startGitLab } from "../gitlab/support.js";
import { tempDir } from "../support/files.js";
import { HANG_MS, hostileTexts, LENGTH, repeated } from "./support.js";

// biome-ignore lint/suspicious/noExplicitAny: a JSON Schema
type Schema = any;

const LONG_NAME = `${"a".repeat(90)}.txt`;

let gitlab: FakeGitLab;
let context: object;

beforeAll(async () => {
  gitlab = await startGitLab();
  const { signal } = new AbortController();
  const root = tempDir({ a: "a\n", [LONG_NAME]: "a\n", "line.txt": repeated("ab") });
  const files = directoryWorkspace(root, { sandbox: sandboxSetting.parse({}), signal, notify() {}, hidden: [] });
  const client = createGitLab({ url: gitlab.url, token: gitlab.token("bot"), limits: { backoffMs: 1 } });
  const refuse = () => Promise.reject(new DuetError("forbidden", "There is no session."));
  let tasks: readonly Task[] = [];
  context = {
    ...{ callKey: "call", startedAt: new Date(), signal, report() {}, asked: { agent: "one", args: {} } },
    gitlab: async () => client,
    gitlabUrl: gitlab.url,
    // A command is split into words and its output is cleaned, but no hostile text is executed.
    workspace: async () => ({ ...files, run: async (command: object) => JSON.stringify(command) }),
    plan: { get: () => tasks, set: (next: Task[]) => (tasks = next) },
    describeSession: refuse,
    flows: { start: refuse },
    mask: (code: string) => maskSecrets(code, []),
  };
});
afterAll(() => gitlab.close());

/** What the model would read: the result, or why the call is refused. Any other error is thrown. */
async function call(tool: Tool, args: Record<string, unknown>): Promise<string> {
  const parsed = parseArguments(tool, args);
  if ("error" in parsed) return parsed.error;
  try {
    return cleanOutput(await tool.run(parsed.input, context), tool.output);
  } catch (error) {
    if (error instanceof DuetError) return error.message;
    throw error;
  }
}

/** A value that fits the schema, with `text` for every string in it. */
function filled(schema: Schema, text: string): unknown {
  const {
    type,
    items,
    properties = {},
    required = [],
    enum: choices,
    const: only,
  } = (schema.anyOf ?? schema.oneOf)?.[0] ?? schema;
  if (choices || only) return only ?? choices[0];
  if (type === "array") return [filled(items ?? {}, text)];
  if (type === "object") return Object.fromEntries(required.map((key: string) => [key, filled(properties[key], text)]));
  return { integer: 1, number: 1, boolean: true }[type as string] ?? text;
}

// Writes come last, so that the reads do not fetch what the writes have stored.
const TOOLS = allTools().toSorted((a, b) => a.effect.localeCompare(b.effect));

test.each(TOOLS)("$name answers or refuses, whichever of its arguments is hostile", async (tool) => {
  const { parameters }: Schema = offerOf(tool);
  const ordinary = JSON.parse(
    JSON.stringify(ROWS[tool.name]?.[0] ?? filled(parameters, "a")).replaceAll("URL", gitlab.url),
  );
  const attempts = Object.entries<Schema>(parameters.properties ?? {}).flatMap(([key, schema]) => {
    const [{ text }] = hostileTexts(`${tool.name} ${key}`, 1);
    if (key === "url") return [text, `${repeated("/")}x`].map((path) => [key, `${gitlab.url}/acme/app${path}`]);
    const value = filled(schema, text);
    const isPlain = typeof value !== "object" && value !== text;
    return [
      [key, isPlain ? text : value],
      ...(Array.isArray(value) ? [[key, Array(LENGTH / 30).fill(filled(schema.items ?? {}, "a"))]] : []),
    ];
  });
  for (const [key, value] of attempts) {
    const began = Date.now();
    await call(tool, { ...(key === "url" ? { ...ordinary, project_id: undefined } : ordinary), [key]: value });
    expect(Date.now() - began, `${key} made it hang`).toBeLessThan(HANG_MS);
  }
});

test("a glob with many wildcards is matched against a long name", async () => {
  const find = (name_pattern: string) => call(findTool("find_files"), { name_pattern });
  expect(await find("*?*?*?*?*?*?*?*.py")).toBe("No file matches *?*?*?*?*?*?*?*.py.");
  expect(await find("*?*?*?*?*?*?*?*?*?*?*.txt")).toBe(LONG_NAME);
});

test("a pattern that is too slow even for RE2 is given up, and the next search works", async () => {
  const grep = (keywords: string) => call(findTool("grep"), { keywords, regex: true, search_directory: "line.txt" });
  expect(await grep(`${"[ab]{0,999}".repeat(20)}\\b[cd]`)).toBe(
    "Matching took over 3 s. Use a simpler pattern, or search less.",
  );
  expect(await grep("^(ab)+")).toMatch(/^line.txt:0-0\nabab/);
});
