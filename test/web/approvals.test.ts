import { describe, expect, test } from "vitest";
import { agent, definition, flowItem } from "../support/flows.js";
import { APP, SEED, startTeam } from "../triggers/support.js";
import { flawsOf, press, shows, useBrowser } from "./browser.js";
import { needsStack } from "./stack.js";

const FILES = { "three.txt": "one\ntwo\nthree\n", "pair.txt": "left\nright\n", "old.txt": "a\nb\n", "gone.txt": "x\n" };
const actions = [
  { action: "move", previous_path: "old.txt", file_path: "new.txt" },
  { action: "delete", file_path: "gone.txt" },
  { action: "create", file_path: "<b>.txt", content: "<img src=x>\n" },
  { action: "update", file_path: "three.txt", content: "one\n2\n" },
];
const CALLS = [
  { create_file_with_contents: { file_path: "three.txt", contents: "only\n" } },
  { edit_file: { file_path: "pair.txt", old_str: "left\n", new_str: "left" } },
  { create_commit: { ...APP, branch: "tidy", commit_message: "Tidy up", actions } },
];
const CHANGES = [
  "Update three.txt +1 −3",
  "Update pair.txt +1 −2",
  "Move old.txt to new.txt +0 −0",
  "Delete gone.txt +0 −1",
  "Create <b>.txt +1 −0",
  "Update three.txt +1 −2",
];

describe.runIf(needsStack())("approving changes", () => {
  const site = useBrowser((setup) => {
    const seed = structuredClone(SEED);
    Object.assign(seed.projects["acme/app"].files, FILES);
    const editor = agent("editor", { toolset: CALLS.flatMap(Object.keys), require_tool_approval: true });
    const files = { "catalog/editor.yml": flowItem(7, definition([editor], { coding_environment: "full" })) };
    return startTeam({ triggers: [{ flow: 7, events: ["mention"], groups: ["acme"] }] }, files, { ...setup, seed });
  });

  test("the thread and the page show what each file would gain and lose, and the transcript what it did", async () => {
    const team = site.server;
    team.play({ editor: [{ calls: CALLS }, "Done."] });
    const { id } = await team.triggered(() => team.comment("dev", "@bot tidy up"));
    const posted = () =>
      team
        .notes()
        .map(({ body }) => body)
        .join("\n");
    await expect.poll(posted).toContain("```diff\n@@ -1,2 +1,1 @@\n-left\n-right\n+leftright\n```");
    expect(posted().match(/^.* \(\+\d+ −\d+\)$/gm)).toEqual(CHANGES.map((line) => line.replace(/\+.*/, "($&)")));

    const page = await site.open(`/sessions/${id}`);
    await page.getByLabel("Token").fill(team.gitlab.token("dev"));
    await page.keyboard.press("Enter");

    const captions = async (within: string) =>
      (await page.locator(`${within} .diff figcaption`).allInnerTexts()).map((text) => text.replaceAll("\n", " "));
    await expect.poll(() => captions(".request")).toEqual(CHANGES);
    const joined = page.locator(".request .diff").nth(1);
    expect(await joined.locator("del, ins").allTextContents()).toEqual(["-left\n-right\n", "+leftright\n"]);
    expect(await page.locator(".request dt").allInnerTexts()).toEqual(["project_id", "branch", "commit_message"]);
    expect(await flawsOf(page)).toEqual([]);

    for (const left of [2, 1, 0]) {
      await press(page.locator(".request").first(), "Approve");
      await expect.poll(() => page.locator(".request").count()).toBe(left);
    }
    await shows(page, "Finished after");
    for (const call of await page.locator(".call summary").all()) await call.click();
    await expect.poll(() => captions(".call")).toEqual(CHANGES);
  });
});
