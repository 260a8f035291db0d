import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import type { Account } from "../../src/client.js";
import { acceptanceCopy, startDuet, type TestDuet } from "../support/duet.js";
import { writeFiles } from "../support/files.js";
import { agent, agentItem, definition, flowItem, human, reference } from "../support/flows.js";

let duet: TestDuet;
let maintainer: Account;
let developer: Account;
let outsider: Account;
beforeAll(async () => {
  duet = await startDuet({ dir: acceptanceCopy() });
  [maintainer, developer, outsider] = await Promise.all(
    ["maintainer", "developer", "outsider"].map((name) => duet.client.as(name)),
  );
});
afterAll(() => duet.stop());

const file = (source: string, more = {}) => ({ file: "item.yml", source, ...more });
const lead = (references: Record<string, unknown>[], ...rest: Record<string, unknown>[]) =>
  definition([agent("lead", { subagents: references }), ...rest], { include: references });

describe("saving", () => {
  test("changed content gets the next version, unchanged content none, and a released version never changes", async () => {
    const draft = (system_prompt: string, version?: string) => agentItem(60, "Drafter", { version, system_prompt });
    const versions = [];
    for (const [prompt, bump] of [["a"], ["a"], ["b"], ["c", "patch"], ["d", "major"]]) {
      versions.push((await maintainer.catalog.publish(file(draft(prompt), { bump }))).version);
    }
    expect(versions).toEqual(["1.0.0", "1.0.0", "1.1.0", "1.1.1", "2.0.0"]);
    await expect(maintainer.catalog.publish(file(draft("other", "1.1.0")))).rejects.toMatchObject({
      code: "version_immutable",
    });
    expect((await developer.catalog.show(60, "1.1.0")).source).toContain("system_prompt: b");
  });

  test("it takes a Maintainer of the managing project, and the refusal is audited", async () => {
    await expect(developer.catalog.publish(file(agentItem(61, "Mine")))).rejects.toMatchObject({ code: "forbidden" });
    await expect(
      outsider.catalog.publish(file(agentItem(42, "Stolen", { project: "globex/site" }))),
    ).rejects.toMatchObject({
      code: "id_taken",
      message: expect.not.stringContaining("Note writer"),
    });
    expect(await duet.client.catalog.audit({ action: "item_refused", limit: 2 })).toMatchObject([
      { user: "outsider" },
      { user: "developer" },
    ]);
    await expect(maintainer.catalog.audit()).rejects.toMatchObject({ code: "forbidden" });
  });

  test.each([
    ["unknown_version", lead([reference(41, "9.9.9")]), {}],
    ["unknown_item", lead([reference(999)]), {}],
    ["visibility", lead([reference(42)]), { visibility: "public" }],
    ["location", lead([reference(42)]), { project: "acme/platform" }],
    ["invalid_definition", lead([reference(41, "^1.0.0")]), {}],
    ["invalid_definition", lead(Array.from({ length: 21 }, (_, index) => reference(200 + index))), {}],
  ])("a bad reference is refused as %s, and nothing is stored", async (code, content, fields) => {
    await expect(maintainer.catalog.publish(file(flowItem(70, content, fields)))).rejects.toMatchObject({ code });
    await expect(maintainer.catalog.show(70)).rejects.toMatchObject({ code: "unknown_item" });
  });
});

describe("reading", () => {
  test("uses and used by", async () => {
    expect((await developer.catalog.show(100)).uses).toEqual([
      { itemId: 41, version: "1.0.0", name: "Risk reviewer" },
      { itemId: 42, version: "1.0.0", name: "Note writer" },
    ]);
    expect((await developer.catalog.show(41)).usedBy).toEqual([
      { itemId: 100, version: "1.0.0", name: "Release check", pins: "1.0.0", current: true, pinnedIn: [] },
    ]);
  });

  test("an outsider sees only public items, and not where others have enabled them", async () => {
    await maintainer.catalog.publish(file(agentItem(62, "Open", { visibility: "public" })));
    await maintainer.catalog.enable({ itemId: 62, place: "acme/platform" });
    expect(await outsider.catalog.list()).toMatchObject([{ id: 62, enabledIn: [] }]);
  });
});

describe("rolling out", () => {
  const visibility = "restricted";
  const publishAgent = (system_prompt) =>
    maintainer.catalog.publish(file(agentItem(80, "Rolled", { system_prompt, visibility, version: undefined })));
  const publishFlow = (pin) =>
    maintainer.catalog.publish(
      file(flowItem(81, lead([reference(80, pin)]), { name: "Roller", visibility, version: undefined })),
    );

  const outdated = async () => (await developer.catalog.outdated()).filter(({ itemId }) => itemId === 81);

  test("a flow is outdated until its newest version pins the newest agent", async () => {
    await publishAgent("One.");
    await publishFlow("1.0.0");
    await maintainer.catalog.enable({ itemId: 81, place: "acme/platform" });
    expect(await outdated()).toEqual([]);

    await publishAgent("Two.");
    const includes = [{ itemId: 80, type: "agent", name: "Rolled", pins: "1.0.0", newest: "1.1.0" }];
    expect(await outdated()).toEqual([{ itemId: 81, name: "Roller", version: "1.0.0", includes }]);
    expect(await outsider.catalog.outdated()).toEqual([]);

    await publishFlow("1.1.0");
    expect(await outdated()).toEqual([]);
    expect((await maintainer.catalog.show(80)).usedBy).toMatchObject([
      { version: "1.0.0", pins: "1.0.0", current: false, pinnedIn: ["acme/platform"] },
      { version: "1.1.0", pins: "1.1.0", current: true, pinnedIn: [] },
    ]);
  });

  test("a flow is pinned back in its own project, across a reload of the directory, until it is enabled again", async () => {
    const version = (version) =>
      flowItem(82, definition([agent(`v${version[2]}`)]), { version, enabled_in: ["acme/app"] });
    writeFiles(duet.dir, { "catalog/82-a.yml": version("1.0.0"), "catalog/82-b.yml": version("1.1.0") });
    duet.play({ "*": ["Done."] });
    const versionThatRuns = async () => {
      expect((await duet.client.catalog.load()).refused.size).toBe(0);
      return (await developer.sessions.start({ run: { flow: 82 }, project: "acme/app", goal: "Go" })).subject.version;
    };
    expect(await versionThatRuns()).toBe("1.1.0");
    await maintainer.catalog.enable({ itemId: 82, place: "acme/app", version: "1.0.0" });
    expect(await versionThatRuns()).toBe("1.0.0");
    await maintainer.catalog.enable({ itemId: 82, place: "acme/app" });
    expect(await versionThatRuns()).toBe("1.1.0");
  });
});

describe("running", () => {
  test("a flow runs once a Maintainer has enabled it", async () => {
    await maintainer.catalog.publish(file(flowItem(71, definition([agent("solo")]))));
    const start = () => developer.sessions.start({ project: "acme/app", run: { flow: 71 } });
    await expect(start()).rejects.toMatchObject({ code: "flow_not_enabled" });
    await expect(developer.catalog.enable({ itemId: 71, place: "acme/app" })).rejects.toMatchObject({
      code: "forbidden",
    });
    await maintainer.catalog.enable({ itemId: 71, place: "acme/app" });
    duet.play({ solo: ["{{ message }}"] });
    expect((await developer.sessions.wait((await start()).id)).answer).toBe("Does job 71.");
  });

  test("a catalog agent runs directly as a chat, which only its owner sees", async () => {
    duet.play({ "Note writer": ["First.", "You said {{ message }}"] });
    const { id } = await developer.sessions.start({ project: "acme/app", run: { agent: 42 }, goal: "Hello" });
    expect(await developer.sessions.wait(id)).toMatchObject({
      status: "input_required",
      answer: "First.",
      environment: "chat",
    });
    await expect(maintainer.sessions.input(id, { text: "mine now" })).rejects.toMatchObject({
      code: "session_not_found",
    });
    await developer.sessions.input(id, { text: "thanks" });
    expect((await developer.sessions.wait(id)).answer).toBe("You said thanks");
  });

  test("an agent deleted during a pause ends the session at its next turn", async () => {
    await maintainer.catalog.publish(file(agentItem(63, "Fleeting")));
    await maintainer.catalog.publish(file(flowItem(72, lead([reference(63)], human("check", "lead")))));
    await maintainer.catalog.enable({ itemId: 72, place: "acme/app" });
    duet.play({ lead: ["Ready."] });
    const { id } = await developer.sessions.start({ project: "acme/app", run: { flow: 72 } });
    await developer.sessions.wait(id);
    await expect(developer.catalog.delete(63)).rejects.toMatchObject({ code: "forbidden" });
    await maintainer.catalog.delete(63);
    await developer.sessions.approval(id, { approved: true });
    expect((await developer.sessions.wait(id)).error).toEqual({
      code: "unknown_item",
      message: expect.stringContaining("Agent 63, version 1.0.0"),
    });
    expect(await duet.client.catalog.audit({ sessionId: id })).toMatchObject([{ action: "reference_refused" }]);
    expect((await developer.catalog.show(72)).uses).toEqual([{ itemId: 63, version: "1.0.0" }]);
  });
});

test("a role lost during a pause ends the session with the reason, and an approval is audited", async () => {
  const before = await startDuet({ dir: acceptanceCopy() });
  before.play({ lead: ["Ready."] });
  const starts = ["developer", "maintainer"].map(async (name) => {
    const { sessions } = await before.client.as(name);
    return (await sessions.wait((await sessions.start({ project: "acme/app", run: { flow: 100 }, goal: "Go" })).id)).id;
  });
  const [demoted, kept] = await Promise.all(starts).finally(before.stop);
  const config = readFileSync(join(before.dir, "duet.yml"), "utf8");
  writeFiles(before.dir, { "duet.yml": config.replace("developer: developer", "developer: reporter") });

  const after = await startDuet({ dir: before.dir, env: before.env });
  onTestFinished(after.stop);
  await (await after.client.as("developer")).sessions.approval(demoted, { approved: true });
  await (await after.client.as("maintainer")).sessions.approval(kept, { approved: true });
  expect((await after.client.sessions.wait(demoted)).error?.message).toContain(
    "developer has the Reporter role in acme/app",
  );
  expect((await after.client.sessions.wait(kept)).status).toBe("finished");
  expect(await after.client.catalog.audit({ action: "request_answered" })).toMatchObject([
    { user: "maintainer", details: { decision: "approve" } },
  ]);
});
