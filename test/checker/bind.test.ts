import { describe, expect, it } from "vitest";
import { agentFlow, bindIncludes } from "../../src/flow/bind.js";
import { checkWorkspaceAgents, parseWorkspaceAgent } from "../../src/flow/workspace-agent.js";
import { toolSignatures } from "../../src/tools/registry.js";
import { agent, check, flow, pin, WORKSPACE } from "./support.js";

const definition = {
  name: "Docs v2.0",
  description: "Writes.",
  systemPrompt: "Keep {{ this }}.",
  tools: ["grep"],
  mcpServers: ["docs"],
  mcpTools: [],
};
const fromCatalog = (itemId, extra = {}) => ({
  ...definition,
  source: "ai-catalog",
  itemId,
  version: "1.0.0",
  ...extra,
});
const fromWorkspace = (name, extra = {}) => ({ ...definition, source: "workspace", name, ...extra });

function claiming(claims, extra = {}) {
  const components = [
    agent("a", { subagents: [...claims, { name: "h" }], ...extra }),
    agent("h", { description: "Helps." }),
  ];
  return check(flow({ include: claims, components })).flow;
}

describe("bindIncludes", () => {
  it("appends every claimed agent after the named ones, and no other", () => {
    const bound = bindIncludes(claiming([pin(7), WORKSPACE, pin(8)]), [
      fromCatalog(8),
      fromCatalog(9),
      fromWorkspace("w"),
      fromCatalog(7),
    ]);
    const names = ["h", "ai-catalog/agents/Docs v2-0 (7)", "workspace/agents/w", "ai-catalog/agents/Docs v2-0 (8)"];
    expect(bound.components.get("a")).toMatchObject({ subagents: names, claims: [] });
    expect([...bound.components.keys()]).toEqual(["a", ...names]);
  });

  it("gives an included agent its prompt as written, and its claimant's gate but none of its exemptions", () => {
    const claimant = { require_tool_approval: true, pre_approved_tools: ["edit_file"], model_tags: ["large"] };
    const included = bindIncludes(claiming([pin(7)], claimant), [fromCatalog(7)]).components.get(
      "ai-catalog/agents/Docs v2-0 (7)",
    );
    expect(included).toMatchObject({
      requireToolApproval: true,
      preApprovedTools: [],
      modelTags: [],
      toolset: [{ name: "grep" }],
    });
    expect(included.prompt.messages[0].template.render({})).toBe("Keep {{ this }}.");
  });

  it("shortens a long name and keeps its id", () => {
    const [, name] = bindIncludes(claiming([pin(7)]), [fromCatalog(7, { name: "x".repeat(255) })]).components.get(
      "a",
    ).subagents;
    expect([name.length, name.slice(-5)]).toEqual([255, "x (7)"]);
  });

  it("refuses a claim that was not resolved, unless catalog agents are skipped", () => {
    expect(() => bindIncludes(claiming([pin(7)]), [fromCatalog(7, { version: "2.0.0" })])).toThrow(
      "agent 7, version 1.0.0",
    );
    expect(bindIncludes(claiming([pin(7)]), [], { skipCatalog: true }).components.get("a").subagents).toEqual(["h"]);
  });

  it.each([
    [[], ""],
    [[fromWorkspace("w")], "true"],
  ])("tells the claimant whether there are workspace agents", (agents, value) => {
    expect(
      bindIncludes(claiming([WORKSPACE]), agents)
        .components.get("a")
        .inputs.at(-1),
    ).toMatchObject({ name: "has_workspace_agents", value });
  });
});

it("runs an agent as a chat, with a checkout only if a tool needs one", () => {
  const chat = agentFlow(definition, () => false);
  expect(chat).toMatchObject({ environment: "chat-partial", codingEnvironment: "none" });
  expect(chat.components.get(chat.entryPoint).included.mcpServers).toEqual(["docs"]);
  expect(agentFlow(definition, (tool) => tool === "grep").codingEnvironment).toBe("full");
});

describe("workspace agents", () => {
  const FILE = "---\ndescription: Reviews.\ntools: read_file, grep\n---\n\nReview it.\n---\nTwice.\n";

  it.each([FILE, `\ufeff${FILE.replaceAll("\n", "\r\n")}`, FILE.replace("read_file, grep", "[read_file, grep]")])(
    "reads %j",
    (text) => {
      expect(parseWorkspaceAgent("review.md", text).agent).toMatchObject({
        name: "review",
        description: "Reviews.",
        tools: ["read_file", "grep"],
        systemPrompt: "Review it.\n---\nTwice.",
      });
    },
  );

  it.each([
    ["Only a prompt.", "front matter"],
    ["---\nname: x\n---\nPrompt.", "`description` is missing"],
    ["---\ndescription: x\n---\n", "no prompt"],
    ["---\ndescription: a: b\n---\nPrompt.", "Line 2"],
    [FILE + "x".repeat(65_536), "64 KiB"],
  ])("skips a file that cannot be an agent (%#)", (text, reason) => {
    expect(parseWorkspaceAgent("x.md", text).skipped).toContain(reason);
  });

  it.each([
    [[fromWorkspace("w"), fromWorkspace("workspace/agents/w")], "same name"],
    [[fromWorkspace("w", { tools: ["gerp"] })], "Did you mean `grep`"],
    [[fromWorkspace("w", { tools: [""] })], "blank"],
    [[fromWorkspace("w", { systemPrompt: "x".repeat(10_001) })], "the limit is 10000"],
    [Array.from({ length: 11 }, (_, index) => fromWorkspace(`w${index}`)), "the limit is 10"],
  ])("refuses to start with faulty agents (%#)", (agents, reason) => {
    expect(() => checkWorkspaceAgents(agents, toolSignatures())).toThrow(reason);
  });
});
