import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startGitLab } from "../gitlab/support.js";
import { agent, flow } from "../support/flows.js";
import { needs } from "../support/needs.js";
import { inTerminal } from "../support/terminal.js";
import { RUN, SCRIPTED, script, useTemporal, workspace, writes } from "./helpers.js";

const env = useTemporal();

test.runIf(needs("tmux"))(
  "a dry run shows what it would write, and a live fork asks first",
  async ({ onTestFinished }) => {
    const gitlab = await startGitLab();
    onTestFinished(() => gitlab.close());
    const comment = { create_issue_note: { project_id: 11, issue_iid: 1, body: "Looks fine" } };
    const toolset = ["create_file_with_contents", "create_issue_note"];
    const place = workspace(
      {
        "flow.yml": flow([agent("writer", { toolset })], { coding_environment: "full" }),
        "script.yml": script({ writer: [{ call: writes("notes.md") }, { call: comment }, "Done."] }),
      },
      { ...env, GITLAB_URL: gitlab.url, GITLAB_TOKEN: gitlab.token("bot") },
    );
    const posted = () => gitlab.requests.filter(({ method, path }) => method === "POST" && path.includes("/issues/1/"));

    const dry = await place.duet(...RUN, ...SCRIPTED, "--yes", "--dry-run");
    expect([dry.code, dry.stdout], dry.stderr).toEqual([0, "Done.\n"]);
    const listed = /Dry run: 1 write not made\n.*create_issue_note: POST \/projects\/11\/issues\/1\/.*Looks fine/s;
    expect(dry.stderr).toMatch(listed);
    expect((await place.duet("sessions", "show", "1")).stdout).toMatch(listed);
    expect([posted(), existsSync(join(place.cwd, "notes.md"))]).toEqual([[], false]);

    await place.duet(...RUN, ...SCRIPTED, "--yes");
    const terminal = inTerminal(["sessions", "fork", "2", "--at", "1"], place);
    await terminal.answer(/This fork is live[^>]*Fork it live\?/, "n");
    await terminal.shows(/Session 2 was not forked/);
    expect(posted()).toHaveLength(1);
  },
);
