import { expect, onTestFinished, test } from "vitest";
import { Compiler } from "../../src/catalog/compile.js";
import { foundationalItems } from "../../src/catalog/foundational.js";
import { startDuet } from "../support/duet.js";

const compiler = new Compiler(undefined, []);
const items = await foundationalItems(compiler);

test("Duet ships GitLab's references", () => {
  const references = (type: string) => items.flatMap((item) => (item.type === type ? item.reference : [])).sort();
  expect(references("flow")).toEqual(["code_review/v1", "developer/v1", "fix_pipeline/v1"]);
  expect(references("agent")).toEqual([
    "analytics_agent/v1",
    "chat",
    "ci_expert_agent/v1",
    "duo_permissions_assistant/v1",
    "duo_planner/v1",
    "flow_creator/v1",
    "security_analyst_agent/v1",
    "support_assistant/v1",
  ]);
});

test.each(items)(
  "$reference passes the checker without a warning, and needs a checkout only if it is a flow",
  ({ reference, source, type }) => {
    const { problems, flow } = compiler.flow(reference, source);
    // GitLab's catalog would not save a chat agent or a workspace include, and is never asked to.
    expect(problems.filter(({ code }) => code !== "engine_only")).toEqual([]);
    expect(flow.codingEnvironment).toBe(type === "agent" ? "none" : "full");
  },
);

test("the example that Flow Creator learns from passes too", () => {
  const source = items.find(({ reference }) => reference === "flow_creator/v1")?.source ?? "";
  const [, indent = "", example = ""] = /( +)```yaml\n(.*?)```/s.exec(source) ?? [];
  expect(compiler.flow("example", example.replace(new RegExp(`^${indent}`, "gm"), "")).problems).toEqual([]);
});

test("each one starts, and its prompt tells it the project", async () => {
  const config = { users: { dev: {} }, projects: { "acme/app": { id: 42, members: { dev: "developer" } } } };
  const duet = await startDuet({ files: { "duet.yml": JSON.stringify(config) } });
  onTestFinished(() => duet.stop());
  const { sessions } = await duet.client.as("dev");
  for (const { reference, name, source, type } of items) {
    duet.play({ [type === "agent" ? name : compiler.flow(reference, source).flow.entryPoint]: ["Done."] });
    const { id } = await sessions.start({
      project: "acme/app",
      run: type === "agent" ? { agent: reference } : { flow: reference },
      goal: "1",
    });
    expect(await sessions.wait(id), reference).toMatchObject({
      status: type === "agent" ? "input_required" : "finished",
    });
    const [prompt] = duet.requests[0]?.messages ?? [];
    expect(prompt, reference).toMatchObject({ text: expect.stringContaining("acme/app (project_id 42)") });
    expect(prompt, reference).not.toMatchObject({ text: expect.stringContaining("None") });
  }
});
