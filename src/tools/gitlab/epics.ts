import { ROLES } from "../../core/directory.js";
import { boolean, integer, text } from "../parameters.js";
import type { Tool } from "../tool.js";
import { gitLabTool, quotedUnder, readTool, record } from "./declare.js";
import {
  date,
  labelChanges,
  labels,
  markdown,
  object,
  oneOf,
  optional,
  pageNumber,
  sort,
  stateEvent,
  time,
} from "./fields.js";
import { EPIC as EPIC_BY_IID, GROUP, type Locator } from "./locators.js";
import { allNotes } from "./work-item-queries.js";
import { creates, updates } from "./writes.js";

const EPIC: Locator = {
  ...EPIC_BY_IID,
  shape: { ...EPIC_BY_IID.shape, epic_id: integer.optional().describe("Not used") },
};

const details = {
  description: markdown,
  labels,
  confidential: boolean,
  start_date_is_fixed: boolean,
  start_date_fixed: date,
  due_date_is_fixed: boolean,
  due_date_fixed: date,
  parent_id: integer.describe("The id, not the number, of the parent epic"),
};

export const epicTools: readonly Tool[] = [
  readTool({ name: "get_epic", catalogId: 15, description: "Read one epic.", at: EPIC, result: quotedUnder("epic") }),
  gitLabTool({
    name: "list_epics",
    catalogId: 31,
    description: "List a group's epics, 20 to a page.",
    at: GROUP,
    parameters: {
      ...optional({
        author_id: integer,
        author_username: text,
        labels,
        with_labels_details: boolean,
        order_by: oneOf("created_at", "updated_at", "title"),
        sort,
        search: text.describe("Words in the title or description"),
        state: oneOf("opened", "closed", "all"),
        created_after: time,
        created_before: time,
        updated_after: time,
        updated_before: time,
        include_ancestor_groups: boolean,
        include_descendant_groups: boolean,
        my_reaction_emoji: text,
        negate: object.describe("What to leave out, by author_id, author_username or labels"),
      }),
      page: pageNumber,
    },
    run: async ({ gitlab, place, args: { negate, ...filters } }) =>
      quotedUnder("epics")(
        await gitlab.get(record.array(), `${place.path}/epics`, { query: { ...filters, not: negate } }),
      ),
  }),
  gitLabTool({
    name: "create_epic",
    catalogId: 5,
    description: "Create an epic in a group.",
    at: { shape: EPIC.shape, locate: GROUP.locate },
    parameters: { title: text, ...optional(details) },
    ...creates("epic"),
  }),
  gitLabTool({
    name: "update_epic",
    catalogId: 42,
    description: "Change, close or reopen an epic. Whatever is not given stays as it is.",
    at: EPIC,
    parameters: optional({ title: text, ...details, ...labelChanges, state_event: stateEvent }),
    ...updates("updated_epic", ROLES.reporter),
  }),
  gitLabTool({
    name: "list_epic_notes",
    catalogId: 30,
    description: "List every comment on an epic, oldest first.",
    at: EPIC,
    parameters: optional({
      sort: text.describe("Not used"),
      order_by: text.describe("Not used"),
      page: integer.describe("Not used"),
    }),
    run: ({ gitlab, place }) => allNotes(gitlab, place),
  }),
  gitLabTool({
    name: "get_epic_note",
    catalogId: 16,
    description: "Read one comment on an epic.",
    duetOnly: true,
    at: EPIC,
    parameters: { note_id: integer },
    async run({ gitlab, place, args }) {
      // Unlike the epic itself, its notes are addressed by the epic's id.
      const { id, confidential } = await gitlab.get(record, place.path);
      const note = await gitlab.get(record, place.path.replace(/(?<!\d)\d+$/, `${Number(id)}/notes/${args.note_id}`));
      return { note, confidential };
    },
  }),
];
