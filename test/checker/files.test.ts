import { join, relative } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { parse, stringify } from "yaml";
import { z } from "zod";
import { readCatalogFiles, readShippedPrompts } from "../../src/catalog/files.js";
import { readYamlFile } from "../../src/config/yaml-file.js";
import { formatProblem } from "../../src/flow/problems.js";
import { YamlDocument } from "../../src/flow/yaml.js";
import { tempDir } from "../support/files.js";
import { agent, chain, check, findings, flow, human, oneOff, pin, step } from "./support.js";

const FAULTY = `version: v1
environment: ambient
components:
  - name: review
    type: AgentComponent
    prompt_id: review
    inputs: ["context:goal"]
    toolset: [read_fil]
prompts:
  - prompt_id: review
    name: Review
    unit_primitives: []
    prompt_template:
      system: |
        Review the diff.
        It is {{ diff }}.
      user: "{{ goal }}"
routers:
  - { from: review, to: ned }
flow: { entry_point: review }
`;

const AGENT = "name: Reviewer\ndescription: Reviews.\nsystem_prompt: Review {{ this }}.\ntools: [read_file]\n";

describe("positions", () => {
  it.each([
    ["clean", FAULTY],
    ["with CRLF", FAULTY.replaceAll("\n", "\r\n")],
    ["with a byte-order mark", `\ufeff${FAULTY}`],
  ])("finds every problem of a file in one pass, %s", (_, source) => {
    const { problems } = check(source);
    expect(problems.map(({ line, column, code }) => `${line}:${column} ${code}`)).toEqual([
      "8:15 unknown_tool",
      "16:18 unknown_variable",
      "19:25 unknown_component",
    ]);
    expect(formatProblem("f.yml", problems[2], source).split("\n")).toEqual([
      "f.yml:19:25: error unknown_component: There is no component `ned`. Did you mean `end`?",
      "  18 | routers:",
      "  19 |   - { from: review, to: ned }",
      "     |                         ^",
    ]);
  });

  it("keeps a file's control characters off the terminal", () => {
    const source = flow({ routers: [{ from: "a", to: "\u001b[2J" }] });
    expect(formatProblem("f.yml", check(source).problems[0], source)).not.toContain("\u001b");
  });
});

describe("YAML", () => {
  it("reads scalars as GitLab does", () => {
    const { value } = new YamlDocument(
      "[yes, Off, y, n, 010, 1e3, 1.5, 1.0e+3, ., 2026-01-02, 1.0.0, ~, context:goal, <<]",
    );
    expect(value).toEqual([
      true,
      false,
      "y",
      "n",
      8,
      "1e3",
      1.5,
      1000,
      ".",
      "2026-01-02",
      "1.0.0",
      null,
      "context:goal",
      "<<",
    ]);
  });

  it("follows anchors and merge keys", () => {
    const source = flow({ components: "HERE", routers: chain("a", "b") }).replace(
      "HERE",
      '\n  - &base { name: a, type: AgentComponent, prompt_id: p, toolset: [], inputs: ["context:goal"] }\n  - { name: b, <<: *base }',
    );
    expect(check(source).definition).toEqual(
      check(flow({ components: [agent("a"), agent("b")], routers: chain("a", "b") })).definition,
    );
  });

  it("lets the last of two equal keys win, and says so", () => {
    const { flow: checked, problems } = check(`${flow({ coding_environment: "full" })}coding_environment: none\n`);
    expect([checked.codingEnvironment, problems.map(({ code }) => code)]).toEqual(["none", ["duplicate_key"]]);
  });

  it("takes an unquoted id, and a literal as it was typed", () => {
    const component = agent("a", { subagents: [pin(41)], inputs: [{ from: "HERE", as: "goal", literal: true }] });
    const { flow: checked } = check(
      flow({ include: [pin(41)], components: [component] })
        .replaceAll('"41"', "41")
        .replace("HERE", "1.10"),
    );
    expect(checked.components.get("a")).toMatchObject({ claims: [{ itemId: 41 }], inputs: [{ value: "1.10" }] });
  });

  it("takes a file that starts and ends with ---", () => {
    expect(findings(`---\n${flow()}---\n`)).toEqual([]);
  });

  it("treats __proto__ as an ordinary key", () => {
    expect(findings(`${flow()}__proto__: { polluted: true }\n`)).toEqual(["gitlab:unknown_key"]);
  });

  const levels = (count, item) =>
    Array.from({ length: count }, (_, index) => `a${index + 1}: &a${index + 1} ${item(`*a${index}`)}`).join("\n");
  it.each([
    ["an alias bomb", `a0: &a0 x\n${levels(30, (alias) => `[${Array(9).fill(alias)}]`)}`, "too_many_aliases"],
    ["nesting through aliases", `a0: &a0 x\n${levels(100, (alias) => `[${alias}]`)}`, "nesting_too_deep"],
    ["10,000 brackets", "[".repeat(10_000) + "]".repeat(10_000), "nesting_too_deep"],
    ["10,000 dashes", `${"- ".repeat(10_000)}x`, "nesting_too_deep"],
    ["2 MB of text", `a: ${"x".repeat(2_000_000)}`, "file_too_large"],
    ["an alias inside its anchor", "a: &a [*a]", "yaml_syntax"],
    ["a tab", "a:\n\tb: 1", "yaml_syntax"],
    ["two documents", "a: 1\n---\nb: 2", "yaml_syntax"],
    ["a second document behind an empty one", "a: 1\n---\n---\nb: 2", "yaml_syntax"],
    ["200,000 stray brackets", "]".repeat(200_000), "yaml_syntax"],
    ["an unquoted template", "user: {{ goal }}", "yaml_syntax"],
  ])("refuses %s", (_, source, code) => {
    expect(findings(source)).toEqual([`both:${code}`]);
  });

  it("never throws, and runs only what has no error, whatever stands in place of a value", () => {
    const condition = { input: "context:d.approval", routes: { approve: "end", default_route: "a" } };
    const whole = flow({
      include: [pin(1)],
      components: [
        agent("a", { subagents: [pin(1)], max_cycles: { threshold: 5 }, response_schema_id: "s" }),
        step("b"),
        oneOff("c"),
        human("d"),
      ],
      response_schemas: [{ schema_id: "s", definition: { type: "object", properties: { x: { type: "string" } } } }],
      routers: [...chain("a", "b", "c", "d").slice(0, -1), { from: "d", condition }],
      flow: { entry_point: "a", inputs: [{ category: "x", input_schema: { y: { type: "string" } } }] },
    });
    const slots = (value) =>
      value && typeof value === "object"
        ? Object.keys(value).flatMap((key) => [[value, key], ...slots(value[key])])
        : [];
    const junk = fc.oneof(
      fc.constantFrom(undefined, null, "", "a", "end", "constructor", 0, true, [], {}, [null], [[]], [{}]),
      fc.jsonValue({ maxDepth: 2 }),
    );
    const damaged = fc.property(fc.nat(), junk, (index, value) => {
      const file = parse(whole);
      const all = slots(file);
      const [holder, key] = all[index % all.length];
      holder[key] = value;
      const { flow: checked, problems } = check(stringify(file));
      expect(checked === undefined).toBe(problems.some(({ severity }) => severity === "error"));
      if (checked) expect(checked.components.has(checked.entryPoint)).toBe(true);
    });
    fc.assert(damaged, { seed: 1, numRuns: 200 });
  });
});

describe("catalog files", () => {
  it("reads a wrapped flow's metadata, and freezes the same definition as the bare flow's", () => {
    const wrapper = { id: "7", version: "1.2.0", name: "Triage", visibility: "Restricted", enabled_in: "acme/app" };
    const wrapped = check(stringify({ ...wrapper, definition: parse(flow()) }), { gitlab: true });
    expect(wrapped.problems).toEqual([]);
    expect(wrapped.metadata).toEqual({
      id: 7,
      version: "1.2.0",
      name: "Triage",
      visibility: "restricted",
      enabledIn: ["acme/app"],
    });
    const bare = check(flow({ name: "Renamed", public: true }));
    expect([bare.definition, bare.metadata]).toEqual([
      wrapped.definition,
      { name: "Renamed", visibility: "public", enabledIn: [] },
    ]);
  });

  it("reads an agent, whose prompt is plain text", () => {
    expect(check(`${AGENT}mcp_servers: [docs]`, { mcpServers: ["docs"] })).toMatchObject({
      kind: "agent",
      problems: [],
      agent: { name: "Reviewer", systemPrompt: "Review {{ this }}.", tools: ["read_file"], mcpServers: ["docs"] },
    });
  });

  it.each([
    ["a server's URL", `${AGENT}mcp_servers: ["https://example.com/mcp"]`, "both:invalid_value"],
    ["a server's command", `${AGENT}mcp_servers: [{ command: sh }]`, "both:wrong_type"],
    ["an undefined server", `${AGENT}mcp_servers: [doc]`, "warn:unknown_mcp_server"],
    ["an unknown tool", AGENT.replace("read_file", "reed"), "gitlab:unknown_tool"],
    ["a short version", `${AGENT}version: 1.0`, "both:invalid_value"],
    ["two visibilities", `${AGENT}public: true\nvisibility: private`, "both:invalid_value"],
    ["a long description", AGENT.replace("Reviews.", "x".repeat(1025)), "both:invalid_value"],
    ["no prompt", AGENT.replace(/system_prompt.*\n/, ""), "both:missing_key"],
  ])("reports an agent with %s", (_, source, finding) => {
    expect(findings(source, { mcpServers: ["docs"] })).toEqual([finding]);
  });

  it("finds items in a directory, and passes over what lies beside them", async () => {
    const names = [
      "a.yml",
      "deep/b.YAML",
      ".gitlab/c.yml",
      "duet.yml",
      "a.test.yml",
      ".gitlab-ci.yml",
      "node_modules/d.yml",
      "e.md",
    ];
    const dir = tempDir({ ...Object.fromEntries(names.map((name) => [name, "x"])), "replies.yml": "agents:\n  a: []" });
    const files = await readCatalogFiles([dir, join(dir, "a.yml")]);
    expect(files.map(({ file }) => relative(dir, file))).toEqual([".gitlab/c.yml", "a.yml", "deep/b.YAML"]);
  });

  it("takes substitutes for GitLab's prompts from a directory", async () => {
    const version = (text) => `prompt_template: { system: "${text} {% include 'common/tone/1.0.0.jinja' %}" }`;
    const dir = tempDir({
      "q/base/1.0.0.yml": version("Old."),
      "q/base/1.2.0.yml": version("New."),
      "q/base/2.0.0.yml": version("Next."),
      "common/tone/1.0.0.jinja": "Do {{ goal }}.",
    });
    const source = flow({ components: [agent("a", { prompt_id: "q", prompt_version: "^1.0.0" })] });
    const { flow: checked } = check(source, { shippedPrompts: await readShippedPrompts(dir) });
    expect(checked.components.get("a").prompt.messages[0].template.render({ goal: "it" })).toBe("New. Do it.");
  });

  it("takes substitutes for GitLab's response schemas from the same directory", async () => {
    const schema = (title) => JSON.stringify({ title, type: "object", properties: { ok: { type: "boolean" } } });
    const dir = tempDir({ "s/base/1.1.0.json": schema("fits"), "s/base/2.0.0.json": "{" });
    const shippedPrompts = await readShippedPrompts(dir);
    const using = (version) =>
      check(flow({ components: [agent("a", { response_schema_id: "s", response_schema_version: version })] }), {
        shippedPrompts,
      });
    expect(using("^1.0.0").flow.components.get("a").responseSchema.toolName).toBe("fits");
    expect(using("^2.0.0").problems.map(({ message }) => message)).toContainEqual(
      expect.stringMatching(/^The substitute s\/base\/2\.0\.0\.json cannot be used/),
    );
  });
});

describe("readYamlFile", () => {
  const schema = z.strictObject({
    port: z.number().optional(),
    model: z.union([z.string(), z.strictObject({ id: z.string() })]).optional(),
  });
  const read = async (text) => readYamlFile(join(tempDir({ "f.yml": text }), "f.yml"), schema);

  it("reads an empty file as an empty mapping", async () => {
    expect(await read("# nothing\n")).toEqual({});
  });

  it.each([
    ["\nprot: 1", "f.yml:2:1: `prot` is not a known key. Did you mean `port`?"],
    ['port: "80"', "f.yml:1:7: `port` must be a number. Remove its quotes."],
    ["port: many", "f.yml:1:7: `port` must be a number, not `many`."],
    ["model:\n  id: [x]", "f.yml:2:3: `model.id` must be text, not a list."],
    ["port: 1\nport: 2", "f.yml:2:1: `port` is already set on line 1."],
    ["```yaml\nport: 1\n```", "Remove the Markdown fence"],
    ["model: x\nport:\u00a01\n", "no-break space"],
    ["port: [", "This is not valid YAML"],
  ])("names the place and the cause in %j", async (text, message) => {
    await expect(read(text)).rejects.toThrow(message);
  });
});
