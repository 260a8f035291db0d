import { describe, expect, test } from "vitest";
import { connectRemote } from "../../src/client.js";
import { startGitLab } from "../gitlab/support.js";
import { agent, definition, flowItem, startFlow } from "../support/flows.js";
import { startServer } from "../support/server.js";
import { flawsOf, shows, useBrowser } from "./browser.js";
import { needsStack } from "./stack.js";

describe.runIf(needsStack())("the page of a dry run", () => {
  const site = useBrowser(async (setup) => {
    const gitlab = await startGitLab();
    const toolset = ["create_issue_note", "start_flow"];
    const server = await startServer({
      files: {
        "duet.yml": "directory: gitlab\ncatalog: catalog\n",
        "catalog/flow.yml": flowItem(1, definition([agent("writer", { toolset })])),
        "catalog/child.yml": flowItem(2, definition([agent("committer", { toolset: ["create_commit"] })])),
      },
      env: { ...setup.env, GITLAB_URL: gitlab.url, GITLAB_TOKEN: gitlab.token("bot") },
    });
    return { ...server, gitlab, stop: () => server.stop().finally(() => gitlab.close()) };
  });

  test("shows what it and its children would have written", async () => {
    const { url, gitlab, play } = site.server;
    const actions = [{ action: "update", file_path: "README.md", old_str: "Hello", new_str: "Bye" }];
    play({
      writer: [
        { call: { create_issue_note: { project_id: 11, issue_iid: 1, body: "Looks <b>fine</b>" } } },
        { call: startFlow(2, "Commit", true) },
        "Done.",
      ],
      committer: [
        { call: { create_commit: { project_id: 11, branch: "fix", commit_message: "Say bye", actions } } },
        "Done.",
      ],
    });
    const { sessions } = await connectRemote(url, gitlab.token("lead"));
    const { id } = await sessions.start({ run: { flow: 1 }, project: "acme/app", goal: "Go", dryRun: true });

    const page = await site.open(`/sessions/${id}`);
    await page.getByLabel(/token/i).fill(gitlab.token("lead"));
    await page.keyboard.press("Enter");
    await shows(page, "2 writes not made");
    const listed = await page.getByRole("region", { name: "What would have been written" }).innerText();
    expect(listed).toMatch(/create_issue_note.*Looks.*fine.*create_commit.*in #2.*Hello.*Bye/s);
    expect(await flawsOf(page)).toEqual([]);
    await page.getByRole("link", { name: "Sessions", exact: true }).click();
    await page.locator(".session-row").getByText("Dry run").first().waitFor();
  });
});
