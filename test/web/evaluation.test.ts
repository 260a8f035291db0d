import { describe, expect, test } from "vitest";
import { evaluate, goalOf, modelOf, triage } from "../eval/support.js";
import { flowItem } from "../support/flows.js";
import { DARK_PHONE, flawsOf, shows, useSite } from "./browser.js";
import { needsStack } from "./stack.js";

describe.runIf(needsStack())("an evaluation's page", () => {
  const site = useSite({ "catalog/900.yml": flowItem(900, triage()) });

  test("it lists the cases, and shows one beside its original", async () => {
    const { client, play } = site.server;
    const developer = await client.as("developer");
    const sorting = (wrong: boolean) =>
      modelOf((request) => {
        const { agent, replies } = request.caller;
        if (agent === "judge")
          return { grade: { reason: "It is a crash.", score: /fixer/.test(goalOf(request)) ? 5 : 2 } };
        if (agent !== "sorter") return `The ${agent} has <b>answered</b>.`;
        const misleads = wrong && goalOf(request).includes("crash");
        if (replies < (misleads ? 2 : 1)) return { get_issue: { project_id: 11, issue_iid: replies + 1 } };
        return misleads ? "question" : "bug";
      });
    play(sorting(false));
    const sessions = [];
    for (const goal of ["Why does it crash?", "The total is wrong"]) {
      const { id } = await developer.sessions.start({ project: "acme/app", run: { flow: 900 }, goal });
      sessions.push((await developer.sessions.wait(id)).id);
    }
    play(sorting(true));
    await evaluate(developer, { sessions, repeat: 2, judge: { rubric: "A crash is a bug." } });

    const page = await site.signedIn("developer", "/evaluations");
    await page.getByRole("link", { name: /Evaluation #1/ }).click();
    await shows(page, "2 cases: 1 same, 1 different.");
    await shows(page, "are a model's judgement");
    expect(await page.locator("tbody tr").first().innerText()).toMatch(
      /Different\s+route, answer; 1 live read\s+300 → 400/,
    );
    expect(await flawsOf(page)).toEqual([]);

    await page.getByRole("link", { name: "Why does it crash?" }).click();
    const [original, rerun] = ["Original", "New run"].map((name) => page.getByRole("region", { name, exact: true }));
    await original.getByText("The fixer has <b>answered</b>.").waitFor();
    await rerun.getByText("The helper has <b>answered</b>.").waitFor();
    expect(await rerun.locator(".call .badge").allInnerTexts()).toEqual(["recorded", "live"]);
    const [left, right] = [await original.boundingBox(), await rerun.boundingBox()];
    expect([left.y, left.x + left.width < right.x]).toEqual([right.y, true]);
    expect(await flawsOf(page)).toEqual([]);

    const phone = await site.signedIn("developer", page.url(), DARK_PHONE);
    await shows(phone, "The helper has");
    expect(await flawsOf(phone)).toEqual([]);
  });
});
