import { expect, test } from "vitest";
import { setUp } from "./setup.js";

async function withGraphQL() {
  const world = await setUp();
  const ask = async (user, query, variables = {}) =>
    (await world.call(user, "POST /api/graphql", { query, variables })).body;
  return { ...world, ask };
}

test("work items are the issues, filtered and in pages", async () => {
  const { ask } = await withGraphQL();
  const query = `query($after: String) { namespace(fullPath: "acme") {
    workItems(includeDescendants: true, state: opened, sort: CREATED_ASC, first: 2, after: $after) {
      nodes { title } pageInfo { hasNextPage endCursor } } } }`;
  const first = (await ask("dev", query)).data.namespace.workItems;
  expect(first).toMatchObject({
    nodes: [{ title: "Sum is wrong" }, { title: "Leak" }],
    pageInfo: { hasNextPage: true },
  });
  const rest = (await ask("dev", query, { after: first.pageInfo.endCursor })).data.namespace.workItems;
  expect(rest).toMatchObject({ nodes: [{ title: "Typo" }], pageInfo: { hasNextPage: false } });
  expect((await ask("guest", query)).data.namespace.workItems.nodes).not.toContainEqual({ title: "Leak" });
  expect(await ask("outsider", query)).toEqual({ data: { namespace: null } });
});

test("mutations have the effects that REST would", async () => {
  const { ask, app } = await withGraphQL();
  const { data } = await ask(
    "dev",
    `{ project(fullPath: "acme/app") { workItemTypes { nodes { id name } } }
       note(id: "gid://gitlab/Note/1") { discussion { replyId } } }`,
  );
  const workItemTypeId = data.project.workItemTypes.nodes.find(({ name }) => name === "Task").id;
  const id = "gid://gitlab/WorkItem/1001";
  const reply = await ask(
    "dev",
    `mutation($create: WorkItemCreateInput!, $update: WorkItemUpdateInput!, $note: CreateNoteInput!) {
      workItemCreate(input: $create) { errors workItem { widgets { ... on WorkItemWidgetHierarchy { parent { iid } } } } }
      workItemUpdate(input: $update) { errors }
      createNote(input: $note) { note { discussion { notes { count } } } }
      mergeRequestSetReviewers(input: { projectPath: "acme/app", iid: "1", reviewerUsernames: ["lead"] }) { errors }
    }`,
    {
      create: { namespacePath: "acme/app", workItemTypeId, title: "Add a test", hierarchyWidget: { parentId: id } },
      update: { id, stateEvent: "CLOSE", labelsWidget: { addLabelIds: ["gid://gitlab/Label/2"] } },
      note: { noteableId: id, body: "Agreed", discussionId: data.note.discussion.replyId },
    },
  );
  expect(reply.data.workItemCreate.workItem.widgets).toContainEqual({ parent: { iid: "1" } });
  expect(reply.data.createNote.note.discussion.notes.count).toBe(2);
  expect(app.issues()).toMatchObject([{ state: "closed", labels: ["bug", "needs review"] }, {}, { type: "task" }]);
  expect(app.mergeRequests()).toMatchObject([{ reviewers: ["lead"] }]);
});

test("errors come with status 200, at the top or in the payload", async () => {
  const { ask, app } = await withGraphQL();
  const note = (body) =>
    `mutation { createNote(input: { noteableId: "gid://gitlab/Issue/1001", body: "${body}" }) { errors } }`;
  expect((await ask("dev", "{ currentUser { shoeSize } }")).errors[0].message).toContain("shoeSize");
  expect((await ask("dev", note(""))).data.createNote.errors).toEqual([expect.stringContaining("blank")]);
  for (const user of ["outsider", "reader"])
    expect((await ask(user, note("Hi"))).errors[0].message).toContain("permission");
  expect(app.notes()).toEqual([]);
});
