import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { ROLES } from "../../core/directory.js";
import { isMarked, marked } from "../../gitlab/notes.js";
import type { Query } from "../../gitlab/paths.js";
import { boolean, integer, text } from "../parameters.js";
import type { Tool } from "../tool.js";
import { type Args, type Call, gitLabTool, record } from "./declare.js";
import { reportCreated } from "./details.js";
import { date, ids, list, markdown, oneOf, optional, structured } from "./fields.js";
import { connection, dig, globalId, homeOf, mutate } from "./graphql.js";
import { invalid, PARENT, WORK_ITEM } from "./locators.js";
import { allNotes, listOf, selectionOf, WRITTEN, widgetsOf, workItem, workItems } from "./work-item-queries.js";
import { itemParameters } from "./work-items.js";
import { earliest, fullPath, noteParameters, refuseMaskedDescription, sameText } from "./writes.js";

const labelIds = list(text).describe("Ids of labels, not their names");
const state = oneOf("opened", "closed");

const fields = optional({
  description: markdown,
  assignee_ids: ids,
  confidential: boolean,
  start_date: date,
  due_date: date,
  is_fixed: boolean.describe("Whether the dates are set here, and not taken from the children"),
  health_status: oneOf("onTrack", "needsAttention", "atRisk"),
  weight: integer.pipe(z.number().int().min(0)),
  clear_weight: boolean,
  hierarchy_widget: structured(z.object({ parent_id: text.describe("The parent's global id") })),
  agent_plan: text,
});

const changes = {
  ...fields,
  ...optional({
    title: text,
    state,
    add_label_ids: labelIds,
    remove_label_ids: labelIds,
    todo_action: oneOf("add", "mark_as_done"),
    todo_id: text,
    status_id: text.describe("From get_work_item_statuses"),
  }),
};
type Changes = Args<typeof changes> & { label_ids?: string[] };

/** A widget's input, or nothing if none of its fields is set. */
function widget(input: Query): Query | undefined {
  return Object.values(input).some((value) => value !== undefined) ? input : undefined;
}

function isLabelId(given: string): boolean {
  return /^(gid:\/\/gitlab\/(Project|Group)?Label\/)?\d+$/.test(given);
}

function labelsFrom(given: readonly string[] | undefined): string[] | undefined {
  return given?.filter(isLabelId).map((id) => globalId("Label", id.replace(/^.*\//, "")));
}

function warningsOf({ label_ids = [], add_label_ids = [], remove_label_ids = [] }: Changes): string[] | undefined {
  const skipped = [...label_ids, ...add_label_ids, ...remove_label_ids].filter((id) => !isLabelId(id));
  return skipped.length > 0 ? skipped.map((name) => `"${name}" was skipped: it is not the id of a label.`) : undefined;
}

async function save({ gitlab, place: { target } }: Call, name: string, identity: Query, args: Changes): Promise<Query> {
  const parentId = args.hierarchy_widget && globalId("WorkItem", args.hierarchy_widget.parent_id);
  if (parentId && gitlab.guarded)
    await homeOf(gitlab, { field: "workItem", type: "WorkItem", id: parentId, role: ROLES.reporter });
  const input = {
    ...identity,
    title: args.title,
    confidential: args.confidential,
    stateEvent: args.state && (args.state === "closed" ? "CLOSE" : "REOPEN"),
    descriptionWidget: widget({ description: args.description }),
    assigneesWidget: widget({ assigneeIds: args.assignee_ids?.map((id) => globalId("User", id)) }),
    labelsWidget: widget({
      labelIds: labelsFrom(args.label_ids),
      addLabelIds: labelsFrom(args.add_label_ids),
      removeLabelIds: labelsFrom(args.remove_label_ids),
    }),
    weightWidget: widget({ weight: args.clear_weight ? null : args.weight }),
    hierarchyWidget: widget({ parentId }),
    statusWidget: widget({ status: args.status_id }),
    currentUserTodosWidget: args.todo_action && {
      action: args.todo_action.toUpperCase(),
      todoId: args.todo_id && globalId("Todo", args.todo_id),
    },
    agentPlanWidget: widget({ content: args.agent_plan }),
    startAndDueDateWidget: widget({ startDate: args.start_date, dueDate: args.due_date, isFixed: args.is_fixed }),
    healthStatusWidget: widget({ healthStatus: args.health_status }),
  };
  const select = `workItem { ${selectionOf(WRITTEN)} }`;
  const payload = await mutate(gitlab, { name, input, select, target, role: ROLES.reporter });
  return record.parse(payload.workItem);
}

const CHECKED = {
  fields: WRITTEN.fields,
  widgets: {
    ...WRITTEN.widgets,
    Assignees: "assignees { nodes { id username } }",
    Hierarchy: "parent { id webUrl confidential }",
    Status: "status { id }",
  },
};

/** A change that cannot be read back counts as not shown. */
function shows(item: Query, args: Changes): boolean {
  const now = { ...item, ...widgetsOf(item) };
  const numbers = (given: readonly unknown[]): Set<string> =>
    new Set(given.map((id) => String(id).replace(/^.*\//, "")));
  const present = (field: string): Set<string> =>
    numbers(connection.parse(now[field] ?? { nodes: [] }).nodes.map(({ id }) => id));
  const equal = {
    title: args.title?.trim(),
    confidential: args.confidential,
    startDate: args.start_date,
    dueDate: args.due_date,
    healthStatus: args.health_status,
    weight: args.clear_weight ? null : args.weight,
  };
  return [
    ...Object.entries(equal).map(([field, value]) => value === undefined || now[field] === value),
    args.description === undefined || sameText(now.description, args.description),
    !args.state || now.state === (args.state === "closed" ? "CLOSED" : "OPEN"),
    !args.assignee_ids || isDeepStrictEqual(present("assignees"), numbers(args.assignee_ids)),
    [...numbers(labelsFrom(args.add_label_ids) ?? [])].every((id) => present("labels").has(id)),
    [...numbers(labelsFrom(args.remove_label_ids) ?? [])].every((id) => !present("labels").has(id)),
    !args.hierarchy_widget || dig(now, "parent", "id") === globalId("WorkItem", args.hierarchy_widget.parent_id),
    !args.status_id || dig(now, "status", "id") === args.status_id,
    [args.todo_action, args.agent_plan, args.is_fixed].every((value) => value === undefined),
  ].every(Boolean);
}

function created(call: Call<Changes>, item: Query): Query {
  reportCreated(call, "work_item", item);
  return { message: `Work item ${item.iid} was created.`, work_item: item, warnings: warningsOf(call.args) };
}

function commented(call: Call<{ body: string }>, note: unknown): Query {
  reportCreated(call, "note", { title: call.args.body, webUrl: dig(note, "url") });
  return { status: "success", message: "The comment was posted.", note };
}

/** Looks among the item's own comments, so that a reply cannot land on another item. */
async function threadOf({ gitlab, place }: Call, noteId: number): Promise<unknown> {
  const note = (await allNotes(gitlab, place)).notes.find(({ id }) => String(id).endsWith(`/${noteId}`));
  if (note) return dig(note, "discussion", "replyId");
  throw invalid(`There is no comment ${noteId} to reply to here.`);
}

export const workItemWriteTools: readonly Tool[] = [
  gitLabTool({
    name: "create_work_item",
    catalogId: 75,
    description: "Create a work item in a project or group.",
    at: PARENT,
    parameters: {
      title: text,
      type_name: text.describe("Such as Issue, Task or, in a group, Epic"),
      ...fields,
      ...optional({ label_ids: labelIds, state: state.describe("Not used") }),
    },
    async run(call) {
      const { gitlab, place, args, callKey } = call;
      const types = await listOf(call, place.target.kind, "workItemTypes", "id name");
      const type = types.find(({ name }) => String(name).toLowerCase() === args.type_name.toLowerCase());
      if (!type)
        throw invalid(`There is no type "${args.type_name}" here, only ${types.map(({ name }) => name).join(", ")}.`);
      const identity = { namespacePath: await fullPath(gitlab, place.target), workItemTypeId: type.id };
      return created(
        call,
        await save(call, "workItemCreate", identity, {
          ...args,
          state: undefined,
          description: marked(args.description, callKey),
        }),
      );
    },
    async recover(call) {
      const { nodes } = await workItems(
        call.gitlab,
        call.place,
        { createdAfter: ["Time", earliest(call).toISOString()], first: ["Int", 100] },
        WRITTEN,
      );
      const found = nodes.find(({ description }) => isMarked(description, call.callKey));
      return found && created(call, found);
    },
  }),
  gitLabTool({
    name: "update_work_item",
    catalogId: 70,
    description: "Change, close or reopen a work item. Whatever is not given stays as it is.",
    at: WORK_ITEM,
    parameters: { ...changes, ...itemParameters },
    async run(call) {
      const { id } = await workItem(call.gitlab, call.place, { fields: "id" });
      await refuseMaskedDescription(call, () => workItem(call.gitlab, call.place, { fields: "id description" }));
      return {
        updated_work_item: await save(call, "workItemUpdate", { id }, call.args),
        warnings: warningsOf(call.args),
      };
    },
    async recover({ gitlab, place, args }) {
      const item = await workItem(gitlab, place, CHECKED);
      return shows(item, args) ? { updated_work_item: item, warnings: warningsOf(args) } : undefined;
    },
  }),
  gitLabTool({
    name: "create_work_item_note",
    catalogId: 60,
    description: "Comment on a work item, or reply to one of its comments.",
    at: WORK_ITEM,
    parameters: { ...noteParameters, ...itemParameters },
    async run(call) {
      const { gitlab, place, args, callKey } = call;
      const input = {
        noteableId: (await workItem(gitlab, place, { fields: "id" })).id,
        body: marked(args.body, callKey),
        internal: args.internal || undefined,
        discussionId: args.note_id ? await threadOf(call, args.note_id) : undefined,
      };
      const select = "note { id url body createdAt author { username name } }";
      return commented(
        call,
        (await mutate(gitlab, { name: "createNote", input, select, target: place.target, role: ROLES.reporter })).note,
      );
    },
    async recover(call) {
      const note = (await allNotes(call.gitlab, call.place)).notes.find(({ body }) => isMarked(body, call.callKey));
      return note && commented(call, note);
    },
  }),
];
