import type { FieldNode, SelectionSetNode } from "graphql";
import { z } from "zod";
import { GitLabError } from "../http.js";
import { comment, create, type Issuable, listOf, notesOn, update } from "./issuables.js";
import { type Fields, fields, isMade, type Pretence, type Reader } from "./pretence.js";

export interface GraphQLRequest {
  pretence: Pretence;
  reader: Reader;
  query: string;
  variables: Fields;
}

const LOOK_UP = `query Item($id: WorkItemID!) { workItem(id: $id) {
  id iid title description state webUrl confidential namespace { fullPath } project { fullPath } workItemType { name } } }`;

const place = z.object({ fullPath: z.string() }).nullable();
const lookedUp = z.object({
  workItem: z.looseObject({ iid: z.string(), namespace: place, project: place }).nullable(),
});

/** The states that GitLab's mutations of a vulnerability lead to. */
const STATES = new Map([
  ["vulnerabilityDismiss", "DISMISSED"],
  ["vulnerabilityConfirm", "CONFIRMED"],
  ["vulnerabilityRevertToDetected", "DETECTED"],
]);

/** Takes a mutation into the pretence, and resolves to its name and to the `data` of GitLab's answer. */
export async function pretendMutation(request: GraphQLRequest): Promise<{ name: string; data: Fields }> {
  const selection = await selectionOf(request.query);
  const name = fieldsIn(selection)[0]?.name.value ?? "";
  const payload = await payloadOf(request, name, fields.catch({}).parse(request.variables.input));
  return { name, data: select(selection, { [name]: { errors: [], ...payload } }) };
}

/** The `data` for a query about a work item that the run has made, or `undefined` for any other query. */
export async function readWorkItem(request: GraphQLRequest): Promise<Fields | undefined> {
  const { pretence, query, variables } = request;
  const isAsked = ({ id, iid }: Fields): boolean =>
    variables.iid === String(iid) || variables.id === `gid://gitlab/WorkItem/${id}`;
  const [address, thing] =
    pretence.below("").find(([key, one]) => /\/-\/(issues|epics)\/\d+$/.test(key) && isMade(one) && isAsked(one)) ?? [];
  if (!address || !thing) return undefined;
  const on = await issuableAt(request, address.split("/-/")[0] ?? "", address.includes("/-/issues/"), thing.iid);
  const workItem = asWorkItem(on, thing);
  const found = { workItems: { nodes: [workItem] } };
  return select(await selectionOf(query), { workItem, project: found, group: found });
}

async function payloadOf(request: GraphQLRequest, name: string, input: Fields): Promise<Fields> {
  const { pretence, reader } = request;
  const description = input.description ?? fields.safeParse(input.descriptionWidget).data?.description;
  const body = JSON.parse(JSON.stringify({ title: input.title, description, confidential: input.confidential }));
  switch (name) {
    case "workItemCreate": {
      const path = String(input.namespacePath);
      const list = await issuableAt(request, path, true).catch(() => issuableAt(request, path, false));
      const made = await create(list, body);
      return { workItem: asWorkItem({ ...list, path: `${list.path}/${made.iid}` }, made) };
    }
    case "workItemUpdate": {
      const { on, item } = await find(request, input.id);
      const state = input.stateEvent && { state: input.stateEvent === "CLOSE" ? "closed" : "opened" };
      const now = pretence.set(on.home.address + on.path, { ...body, ...(state as Fields) });
      return { workItem: { ...item, ...now, id: item.id, iid: item.iid, state: stateOf(now) ?? item.state } };
    }
    case "createNote": {
      const { on, item } = await find(request, input.noteableId);
      const thread = typeof input.discussionId === "string" ? input.discussionId.split("/").at(-1) : undefined;
      return { note: asNote(await comment(on, input, thread), item.webUrl) };
    }
    case "mergeRequestSetReviewers": {
      const home = await pretence.home(reader, { kind: "project", ref: String(input.projectPath) });
      const path = `/merge_requests/${input.iid}`;
      const before = listOf(fields.parse(await reader.get(home.rest + path)).reviewers);
      const added = [input.reviewerUsernames].flat().map((username) => ({ username }));
      await update({ pretence, reader, home, path }, { reviewers: [...before, ...added] });
      return {};
    }
    case "vulnerabilitiesCreateIssue": {
      const list = await issuableAt(request, String(input.project).split("/").at(-1) ?? "", true);
      return { issue: asWorkItem(list, await create(list, { title: "Investigate vulnerabilities" })) };
    }
    default: {
      pretence.set(`graphql/${name}`, {});
      const ids = [input.vulnerabilityIds ?? input.vulnerabilityId ?? input.id].flat();
      const vulnerabilities = ids.map((id) => ({ id, state: STATES.get(name), severity: input.severity }));
      return { vulnerability: vulnerabilities[0], vulnerabilities, issueLinks: [{ issue: { id: input.issueId } }] };
    }
  }
}

async function find(request: GraphQLRequest, id: unknown): Promise<{ on: Issuable; item: Fields }> {
  const { workItem: item } = lookedUp.parse(await request.reader.query(LOOK_UP, { id }));
  const path = (item?.project ?? item?.namespace)?.fullPath;
  if (!item || !path) throw new GitLabError(404, `GitLab has no ${id} that this session can see (404).`);
  return { on: await issuableAt(request, path, item.project !== null, item.iid), item };
}

/** A project's work items are its issues to the REST API, and a group's are its epics. */
async function issuableAt(request: GraphQLRequest, ref: string, inProject: boolean, iid?: unknown): Promise<Issuable> {
  const { pretence, reader } = request;
  const home = await pretence.home(reader, { kind: inProject ? "project" : "group", ref });
  return { pretence, reader, home, path: `${inProject ? "/issues" : "/epics"}${iid ? `/${iid}` : ""}` };
}

function asWorkItem(on: Issuable, thing: Fields): Fields {
  const home = { fullPath: on.home.path };
  return {
    ...thing,
    id: `gid://gitlab/WorkItem/${thing.id}`,
    iid: String(thing.iid),
    state: stateOf(thing),
    webUrl: thing.web_url,
    createdAt: thing.created_at,
    updatedAt: thing.updated_at,
    namespace: home,
    project: thing.project_id === undefined ? null : home,
    widgets: [{ notes: { nodes: notesOn(on).map((note) => asNote(note, thing.web_url)) } }],
  };
}

function asNote(note: Fields, page: unknown): Fields {
  const thread = `gid://gitlab/Discussion/${note.discussion_id}`;
  return {
    ...note,
    id: `gid://gitlab/Note/${note.id}`,
    url: `${page}#note_${note.id}`,
    createdAt: note.created_at,
    discussion: { id: thread, replyId: thread },
  };
}

function stateOf({ state }: Fields): string | undefined {
  return state === undefined ? undefined : state === "closed" ? "CLOSED" : "OPEN";
}

async function selectionOf(query: string): Promise<SelectionSetNode | undefined> {
  const { parse } = await import("graphql");
  return parse(query).definitions.find((definition) => definition.kind === "OperationDefinition")?.selectionSet;
}

function fieldsIn(selection: SelectionSetNode | undefined): FieldNode[] {
  return (selection?.selections ?? []).flatMap((part) =>
    part.kind === "Field" ? [part] : part.kind === "InlineFragment" ? fieldsIn(part.selectionSet) : [],
  );
}

/** Gives each selected field its value in `facts`, as a GraphQL server would. A field that has none is left out. */
function select(selection: SelectionSetNode | undefined, facts: Fields): Fields {
  const selected = fieldsIn(selection).flatMap(({ name, alias, selectionSet }) => {
    const value = facts[name.value];
    const shaped = (one: unknown): unknown => (selectionSet && one ? select(selectionSet, one as Fields) : one);
    return value === undefined
      ? []
      : [[(alias ?? name).value, Array.isArray(value) ? value.map(shaped) : shaped(value)]];
  });
  return Object.fromEntries(selected);
}
