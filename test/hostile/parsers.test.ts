import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { cronExpression } from "../../src/config/cron.js";
import { cardOf } from "../../src/core/call-card.js";
import { Exclusions } from "../../src/core/exclusions.js";
import { globMatcher } from "../../src/core/glob.js";
import { IgnoreRules } from "../../src/core/ignore-rules.js";
import { maskSecrets, redact } from "../../src/core/redact.js";
import { brief, plain, withoutEscapes } from "../../src/core/text.js";
import { DuetError } from "../../src/errors.js";
import { contextEnvelope } from "../../src/flow/additional-context.js";
import { checkAgentConfig } from "../../src/flow/agent-config.js";
import { checkFile } from "../../src/flow/check.js";
import { excessIn } from "../../src/flow/json-bounds.js";
import { compileResponseSchema } from "../../src/flow/response-schema.js";
import { parseTemplate } from "../../src/flow/template/index.js";
import { parseJson } from "../../src/flow/values.js";
import { parseWorkspaceAgent } from "../../src/flow/workspace-agent.js";
import { isMarked, unmarked } from "../../src/gitlab/notes.js";
import { pageOf, targetOf } from "../../src/gitlab/paths.js";
import { neutraliseQuickActions } from "../../src/gitlab/quick-actions.js";
import { projectAt } from "../../src/gitlab/submodule-address.js";
import { parseArguments } from "../../src/models/arguments.js";
import { legalToolName } from "../../src/models/names.js";
import { splitThinking } from "../../src/models/think-tags.js";
import { linesOf } from "../../src/tools/gitlab/diffs.js";
import { likelyFailures, parseLog } from "../../src/tools/gitlab/job-log.js";
import { withoutHiddenText } from "../../src/tools/hidden-text.js";
import { cleanOutput } from "../../src/tools/output.js";
import { toolSignatures } from "../../src/tools/registry.js";
import { inert } from "../../src/triggers/markdown.js";
import { mentionsIn } from "../../src/triggers/mentions.js";
import { readReply } from "../../src/triggers/replies.js";
import { pointersInText } from "../../src/workspace/lfs-pointers.js";
import { allowedPath } from "../../src/workspace/paths.js";
import { permittedImage } from "../../src/workspace/podman.js";
import { findReplacement, inFormOf } from "../../src/workspace/text-form.js";
import { tempDir, writeFiles } from "../support/files.js";
import { agent, definition } from "../support/flows.js";
import { hostileTexts, repeated, unlessItHangs } from "./support.js";

const TEXTS_EACH = 6;
const GITLAB = "https://gitlab.example.com";
const FILTERS = ["trim", "title", "wordcount", "striptags", "urlencode", "indent", "wordwrap", "int", "float"];

const check = (source: string) => checkFile(source, { tools: toolSignatures() });

/** Everything that reads text from a user, a model, a repository or GitLab. */
const PARSERS: Record<string, (text: string) => unknown> = {
  "a flow's file": check,
  "a flow's values": (text) => check(JSON.stringify(definition([agent("one", { inputs: [text] })]))),
  "agent-config.yml": (text) => checkAgentConfig(`network_policy: { allowed_domains: [${JSON.stringify(text)}] }`),
  "a workspace agent": (text) => parseWorkspaceAgent("a.md", `---\n${text}`),
  "a template": (text) => parseTemplate(text).render({}),
  "an expression": (text) => parseTemplate(`{{ ${text} }}`).render({}),
  ...Object.fromEntries(
    FILTERS.map((name) => [
      `the filter ${name}`,
      (text: string) => parseTemplate(`{{ text | ${name} }}`).render({ text }),
    ]),
  ),
  "a response schema": (text) => compileResponseSchema("a", text),
  JSON: (text) => [excessIn(text), parseJson(text)],
  "additional context": (text) => contextEnvelope.safeParse({ category: text, metadata: text }),
  "a cron expression": (text) => cronExpression.safeParse(text),
  "a glob": (text) => globMatcher(text.slice(0, 1000))(text.slice(-255)),
  "ignore rules": (text) => new IgnoreRules(text.slice(0, 10_000)).cover("src/a.txt"),
  "an excluded path": (text) => new Exclusions(["*.env", "secrets/**"]).cover(text),
  "a path": (text) => [allowedPath(text.slice(0, 4096)), allowedPath(text)],
  "an image's name": (text) => permittedImage(`a${text}`, ["*.example.com/*"]),
  "a page's address": (text) => [pageOf(new URL(`${GITLAB}/a${text}b`), GITLAB), targetOf(`/projects/${text}`)],
  "a submodule's address": (text) => projectAt(text, `${GITLAB}/acme/app.git`, GITLAB),
  "an LFS pointer": pointersInText,
  "a file's line ends": (text) => inFormOf(text, `${text}\n`),
  "an edit": (text) => findReplacement(text, { oldText: `${text.slice(0, 50_000)}!`, newText: "" }, "a.txt"),
  "a patch": linesOf,
  "a job's log": (text) => likelyFailures(parseLog(text)),
  secrets: (text) => [redact(text, ["secret"]), maskSecrets(text, ["secret"])],
  "terminal text": (text) => [plain(text), withoutEscapes(text), brief(text)],
  "hidden text": (text) => withoutHiddenText(text, {}),
  "a tool's output": (text) => [cleanOutput(text), cleanOutput(JSON.stringify({ body: text }))],
  "a call's card": (text) => cardOf({ name: "run_command", args: { command: text } }),
  "quick actions": neutraliseQuickActions,
  "quoted Markdown": inert,
  mentions: mentionsIn,
  "a reply in a thread": (text) => readReply(text, ["bot"]),
  "a note's mark": (text) => [isMarked(text), unmarked(text)],
  "a model's reasoning": splitThinking,
  "a model's arguments": (text) =>
    parseArguments(JSON.stringify({ a: text }), { type: "object", properties: { a: { type: "array" } } }),
  "a tool's name": legalToolName,
};

test.each(Object.entries(PARSERS))(
  "reading %s ends with a result or a refusal, however hostile the text",
  (seed, parse) => {
    const failures = hostileTexts(seed, TEXTS_EACH).flatMap(({ name, text }) => {
      try {
        unlessItHangs(() => parse(text));
        return [];
      } catch (error) {
        return error instanceof DuetError ? [] : [`${name}: ${String(error).slice(0, 200)}`];
      }
    });
    expect(failures).toEqual([]);
  },
);

test("the texts that once made a pattern backtrack are read correctly", () => {
  const name = `${"a".repeat(90)}.txt`;
  const url = new URL(`${GITLAB}/acme/app${repeated("/")}x`);
  unlessItHangs(() => {
    expect(globMatcher(`${"*?".repeat(100)}*.py`)(name)).toBe(false);
    expect(globMatcher(`${"*?".repeat(80)}*.txt`)(name)).toBe(true);
    expect(new Exclusions([`${"*a".repeat(30)}*.py`]).cover(name)).toBe(false);
    expect(pageOf(url, GITLAB).target.ref).toBe(url.pathname.slice(1));
    expect(inert(repeated("```a\n"))).not.toContain("```");
  });
});

test("a flow whose patterns would take minutes to compile is refused", () => {
  const field = { type: "string", pattern: ".{0,999}".repeat(120) };
  const properties = Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`field${index}`, field]));
  const response_schemas = [{ schema_id: "slow", definition: { type: "object", properties } }];
  const source = JSON.stringify(definition([agent("one", { response_schema_id: "slow" })], { response_schemas }));
  expect(JSON.stringify(unlessItHangs(() => check(source)).problems)).toContain("take too long to compile");
});

test("ignore rules cover the paths that git ignores", () => {
  const root = tempDir();
  execFileSync("git", ["init", "--quiet", root]);
  const part = fc.constantFrom("a", "b", "a.js", "*", "*.js", "?", "**", "[ab]", "[!a]", "a*", "\\*", "{a,b}");
  const rule = fc
    .tuple(
      fc.constantFrom("", "", "!"),
      fc.constantFrom("", "/"),
      fc.array(part, { minLength: 1, maxLength: 3 }),
      fc.constantFrom("", "/", " "),
    )
    .map(([not, start, parts, end]) => not + start + parts.join("/") + end);
  const names = ["a", "b", "a.js", "*"];
  const below = (paths: string[]) => paths.flatMap((path) => names.map((name) => `${path}/${name}`));
  const paths = [...names, ...below(names), ...below(below(names))];
  const ruleSets = fc.sample(fc.array(rule, { minLength: 1, maxLength: 4 }), { seed: 1, numRuns: 150 });
  // Each set gets a directory of its own, so that one run of git judges them all.
  writeFiles(root, Object.fromEntries(ruleSets.map((rules, index) => [`${index}/.gitignore`, rules.join("\n")])));
  const input = ruleSets.flatMap((_, index) => paths.map((path) => `${index}/${path}`)).join("\n");
  const ignored = new Set(
    execFileSync("git", ["check-ignore", "--stdin"], { cwd: root, input, encoding: "utf8" }).split("\n"),
  );
  for (const [index, rules] of ruleSets.entries()) {
    const own = new IgnoreRules(rules.join("\r\n"));
    expect(
      paths.filter((path) => own.cover(path)),
      rules.join(" | "),
    ).toEqual(paths.filter((path) => ignored.has(`${index}/${path}`)));
  }
});
