import { describe, expect, test } from "vitest";
import { APP, setUp } from "./setup.js";

describe("refusals", () => {
  const mergeRequest = { title: "Again", source_branch: "fix/sum", target_branch: "main" };
  const commit = { branch: "main", commit_message: "x", actions: [{ action: "delete", file_path: "README.md" }] };

  test.each([
    ["nobody", "GET /projects/12", undefined, 401, "401 Unauthorized"],
    [undefined, "GET /user", undefined, 401, "401 Unauthorized"],
    [undefined, "POST /projects/12/issues", { title: "x" }, 401, "401 Unauthorized"],
    [undefined, "GET /projects/11", undefined, 404, "404 Project Not Found"],
    ["gone", "GET /user", undefined, 403, "blocked"],
    ["reader", "POST /projects/11/issues", { title: "x" }, 403, "insufficient_scope"],
    ["outsider", "GET /projects/11/issues", undefined, 404, "404 Project Not Found"],
    ["outsider", "GET /groups/acme", undefined, 404, "404 Group Not Found"],
    ["dev", "GET /projects/acme/app", undefined, 404, "404 Not Found"],
    ["dev", "GET /projects/11/no_such_thing", undefined, 404, "404 Not Found"],
    ["dev", "GET /projects/11/issues/1001", undefined, 404, "404 Not found"],
    ["dev", "GET /projects/11/issues/first", undefined, 400, "issue_iid is invalid"],
    ["dev", "GET /projects/11/issues?state=open", undefined, 400, "state does not have a valid value"],
    ["dev", "GET /projects/11/repository/files/README.md", undefined, 400, "ref is missing"],
    ["dev", "GET /projects/11/repository/files/src/sum.js?ref=main", undefined, 404, "404 Not Found"],
    ["dev", "GET /projects/11/repository/files/nope?ref=main", undefined, 404, "404 File Not Found"],
    ["guest", "GET /projects/11/issues/2", undefined, 404, "404 Not found"],
    ["guest", "GET /projects/11/repository/tree", undefined, 403, "403 Forbidden"],
    ["guest", "PUT /projects/11/issues/1", { title: "x" }, 403, "403 Forbidden"],
    ["dev", "PUT /projects/11/issues/1", {}, 400, "at least one parameter must be provided"],
    ["dev", "POST /projects/11/issues", {}, 400, "title is missing"],
    ["dev", "POST /projects/11/issues/1/notes", { body: " " }, 400, "can't be blank"],
    ["reporter", "POST /projects/11/merge_requests", mergeRequest, 403, "403 Forbidden"],
    ["dev", "POST /projects/11/merge_requests", mergeRequest, 409, "already exists for this source branch: !1"],
    ["dev", "POST /projects/11/merge_requests", { ...mergeRequest, source_branch: "x" }, 400, "does not exist"],
    ["dev", "PUT /projects/11/merge_requests/1/merge", {}, 401, "401 Unauthorized"],
    ["dev", "POST /projects/11/repository/commits", commit, 403, "not allowed to push into this branch"],
    ["dev", "POST /projects/11/repository/commits", { ...commit, branch: "new" }, 400, "when you are on a branch"],
    ["dev", "POST /projects/11/repository/branches", { branch: "fix/sum", ref: "main" }, 400, "already exists"],
    ["dev", "POST /projects/11/repository/branches", { branch: "a b", ref: "main" }, 400, "name is invalid"],
    ["dev", "POST /projects/11/repository/branches", { branch: "fix", ref: "main" }, 400, "conflicts with"],
    ["dev", "GET /projects/11/hooks", undefined, 403, "403 Forbidden"],
    ["lead", "GET /audit_events", undefined, 403, "403 Forbidden"],
  ])("%s: %s", async (user, request, body, status, text) => {
    const reply = await (await setUp()).call(user, request, body);
    expect([reply.status, JSON.stringify(reply.body)]).toEqual([status, expect.stringContaining(text)]);
  });
});

test("the directory gives users, inherited roles and a group's projects", async () => {
  const { as, call } = await setUp();
  const dev = as("dev");
  const [lead] = await dev.Users.all({ username: "LEAD" });
  expect(await dev.Users.showCurrentUser()).toMatchObject({ username: "dev", bot: false });
  expect(await dev.ProjectMembers.show(APP, lead.id, { includeInherited: true })).toMatchObject({ access_level: 40 });
  await expect(dev.ProjectMembers.show(APP, lead.id)).rejects.toThrow("404");
  expect((await dev.Projects.show("Acme/App")).permissions.project_access).toMatchObject({ access_level: 30 });
  expect(await dev.Groups.allProjects("acme")).toMatchObject([{ id: 11 }]);
  expect(await dev.Groups.allProjects("acme", { includeSubgroups: true })).toHaveLength(2);
  expect((await call("reader", "GET /personal_access_tokens/self")).body.scopes).toEqual(["read_api"]);
  expect((await call(undefined, "GET /projects/12/issues")).body).toMatchObject([{ title: "Typo" }]);
});

test("lists come in pages", async () => {
  const { as, call } = await setUp({ issues: Array.from({ length: 105 }, (_, n) => ({ title: `Issue ${n}` })) });
  const first = await call("dev", "GET /projects/11/issues");
  expect([first.body.length, first.body[0].iid, first.headers.get("x-next-page")]).toEqual([20, 105, "2"]);
  const last = await call("dev", "GET /projects/11/issues?per_page=500&page=2");
  expect([last.body.length, last.headers.get("x-next-page"), last.headers.get("x-total")]).toEqual([5, "", "105"]);
  expect(await as("dev").Issues.all({ projectId: APP })).toHaveLength(105);
});

test("issues are created, edited and filtered", async () => {
  const { as, app } = await setUp();
  const { Issues } = as("dev");
  const { iid } = await Issues.create(APP, "Slow start", { labels: "perf,bug", assigneeIds: [1] });
  await Issues.edit(APP, iid, { removeLabels: "bug", stateEvent: "close" });
  expect(app.issues()[2]).toMatchObject({ iid: 3, state: "closed", labels: ["perf"], assignees: ["dev"], notes: [] });
  expect(await Issues.all({ projectId: APP, labels: "bug", state: "opened", search: "WRONG" })).toMatchObject([
    { iid: 1 },
  ]);
  expect(await as("guest").Issues.all({ projectId: APP, state: "opened" })).toMatchObject([{ iid: 1 }]);
});

test("a reply joins its thread, and internal notes are hidden from guests", async () => {
  const { as, app } = await setUp();
  const [thread] = await as("dev").IssueDiscussions.all(APP, 1);
  expect(thread.individual_note).toBe(true);
  await as("lead").IssueDiscussions.addNote(APP, 1, thread.id, "On it <!-- mark -->");
  expect(app.notes()).toMatchObject([{ on: "#1", author: "lead", body: "On it <!-- mark -->", discussion: thread.id }]);
  const seen = await as("guest").IssueNotes.all(APP, 1);
  expect(seen.map((note) => note.body)).toEqual(["On it <!-- mark -->", "Seen too"]);
});

describe("quick actions", () => {
  test("run with their author's rights and leave the text", async () => {
    const { gitlab, call, app } = await setUp();
    const body = 'Done.\r\n/label ~"needs review" ~unknown\r\n/assign @lead\r\n/CLOSE';
    await call("guest", "POST /projects/11/issues/1/notes", { body });
    expect(app.issues()[0]).toMatchObject({ state: "opened", labels: ["bug"], assignees: [] });
    await call("dev", "POST /projects/11/issues/1/notes", { body });
    expect(app.issues()[0]).toMatchObject({ state: "closed", labels: ["bug", "needs review"], assignees: ["lead"] });
    expect(app.notes().map((note) => note.body)).toEqual(["Done.", "Done."]);
    expect(gitlab.quickActions.at(-1)).toEqual({ user: "dev", on: "acme/app#1", command: "close", argument: "" });
  });

  test("/approve and /merge really merge, and a note of only commands is not kept", async () => {
    const { call, app } = await setUp();
    const reply = await call("lead", "POST /projects/11/merge_requests/1/notes", { body: "/approve\n/merge" });
    expect([reply.status, app.notes()]).toEqual([202, []]);
    expect(app.mergeRequests()).toMatchObject([{ state: "merged", approved_by: ["lead"] }]);
    expect(app.files()["src/sum.js"]).toBe("one\n2\nthree\n");
  });

  test("run in descriptions", async () => {
    const { as } = await setUp();
    const issue = await as("dev").Issues.create(APP, "New", { description: "Text\n/label ~bug" });
    expect(issue).toMatchObject({ description: "Text", labels: ["bug"] });
  });

  test.each(["```\n/close\n```", "`/close`", "\\/close", "> /close", "/usr/bin/env", "/closet"])(
    "%j is text",
    async (body) => {
      const { gitlab, as } = await setUp();
      expect(await as("dev").IssueNotes.create(APP, 1, body)).toMatchObject({ body });
      expect(gitlab.quickActions).toEqual([]);
    },
  );
});

test("a review comments on lines of the diff, and only on those", async () => {
  const { as, app } = await setUp();
  const lead = as("lead");
  const { diff_refs } = await lead.MergeRequests.show(APP, 1);
  expect(await lead.MergeRequests.allDiffs(APP, 1)).toMatchObject([
    { new_path: "src/sum.js", diff: "@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n" },
  ]);
  const at = (lines) => ({
    position: { ...diff_refs, positionType: "text", newPath: "src/sum.js", oldPath: "src/sum.js", ...lines },
  });
  const thread = await lead.MergeRequestDiscussions.create(APP, 1, "A digit?", at({ newLine: "2" }));
  await expect(lead.MergeRequestDiscussions.create(APP, 1, "Unchanged", at({ newLine: "1" }))).rejects.toThrow(
    "line_code",
  );
  await lead.MergeRequestDiscussions.resolve(APP, 1, thread.id, true);
  await lead.MergeRequestDraftNotes.create(APP, 1, "Draft", at({ newLine: "3", oldLine: "3" }));
  expect(app.notes()).toMatchObject([{ body: "A digit?", line: 2, resolved: true }]);
  await lead.MergeRequestDraftNotes.publishBulk(APP, 1);
  expect(app.notes()[1]).toMatchObject({ on: "!1", body: "Draft", file: "src/sum.js", line: 3, resolved: false });
});

test("pipelines have jobs, logs and bridges", async () => {
  const jobs = [
    { name: "lint" },
    { id: 70, name: "unit", status: "failed", log: "1 failed" },
    { name: "child", downstream: 5 },
  ];
  const dev = (await setUp({ pipelines: [{ id: 5 }, { merge_request: 1, jobs }] })).as("dev");
  const [pipeline] = await dev.MergeRequests.allPipelines(APP, 1);
  expect(pipeline).toMatchObject({ id: 6, status: "failed", sha: (await dev.MergeRequests.show(APP, 1)).sha });
  expect(await dev.Jobs.all(APP, { pipelineId: 6, scope: ["failed"] })).toMatchObject([{ id: 70, name: "unit" }]);
  expect(await dev.Jobs.showLog(APP, 70)).toBe("1 failed");
  expect(await dev.Jobs.allPipelineBridges(APP, 6)).toMatchObject([{ downstream_pipeline: { id: 5 } }]);
});

test.each([
  ["unit:\n  script: npm test", []],
  ["unit:\n  stage: qa\n  script: x", [expect.stringContaining("chosen stage qa does not exist")]],
  ["unit:\n  image: node", [expect.stringContaining("should implement the script:")]],
  ["just text", ["Invalid configuration format"]],
])("CI lint of %j", async (content, errors) => {
  expect(await (await setUp()).as("dev").Lint.lint(APP, content)).toMatchObject({ valid: errors.length === 0, errors });
});

test("search finds only what the user may see", async () => {
  const { as } = await setUp({ wiki: { "how/to": "Deploy on Mondays" } });
  const find = (user, scope, term, options = {}) => as(user).Search.all(scope, term, { projectId: APP, ...options });
  expect(await find("dev", "blobs", "THREE extension:js")).toMatchObject([{ path: "src/sum.js", startline: 1 }]);
  expect(await find("dev", "commits", "sum", { ref: "fix/sum" })).toMatchObject([{ title: "Fix the sum" }]);
  expect(await find("dev", "wiki_blobs", "deploy")).toMatchObject([{ path: "how/to.md" }]);
  for (const [scope, term] of [
    ["blobs", "three"],
    ["issues", "leak"],
    ["notes", "private"],
  ]) {
    expect([(await find("dev", scope, term)).length, await find("guest", scope, term)]).toEqual([1, []]);
  }
});

test("a developer sees only their own audit events", async () => {
  const { as } = await setUp({ audit_events: [{ author: "lead", message: "Added a key" }, { message: "Cloned" }] });
  expect(await as("dev").AuditEvents.all({ projectId: 11 })).toMatchObject([{ details: { custom_message: "Cloned" } }]);
  expect(await as("lead").AuditEvents.all({ projectId: 11 })).toHaveLength(2);
});
