import { createHash } from "node:crypto";
import { type Fields, fields, type Home, type Pretence, type Reader } from "./pretence.js";

/** An issue, merge request or epic, or the list of one of these kinds. */
export interface Issuable {
  pretence: Pretence;
  reader: Reader;
  home: Home;
  /** Below its home, such as `/issues/3` or `/issues`. */
  path: string;
}

export async function create({ pretence, reader, home, path }: Issuable, body: Fields): Promise<Fields> {
  const born = await pretence.birth(reader);
  const blank = { description: null, state: "opened", confidential: false, labels: [], assignees: [], reviewers: [] };
  return pretence.set(`${home.address}${path}/${born.iid}`, {
    ...blank,
    ...changesOf(blank, body),
    ...born,
    [home.rest.startsWith("/projects/") ? "project_id" : "group_id"]: home.id,
    web_url: `${home.webUrl}/-${path}/${born.iid}`,
  });
}

export async function update({ pretence, reader, home, path }: Issuable, body: Fields): Promise<Fields> {
  const before = fields.parse(await reader.get(home.rest + path));
  return { ...before, ...pretence.set(home.address + path, changesOf(before, body)) };
}

/** Adds a comment. Without `thread`, it begins a new one. */
export async function comment(
  { pretence, reader, home, path }: Issuable,
  body: Fields,
  thread?: string,
): Promise<Fields> {
  const { iid: _, ...born } = await pretence.birth(reader);
  return pretence.set(`${home.address}${path}/notes/${born.id}`, {
    ...born,
    body: body.body,
    position: body.position,
    internal: body.internal === true,
    system: false,
    resolvable: path.startsWith("/merge_requests/"),
    resolved: false,
    discussion_id: thread ?? createHash("sha1").update(String(born.id)).digest("hex"),
  });
}

export function notesOn({ pretence, home, path }: Issuable): Fields[] {
  return pretence.below(`${home.address}${path}/notes/`).map(([, note]) => note);
}

/** Puts the pretended comments and resolutions into real threads. `withNew` adds the threads that the run began. */
export function threadsOn(on: Issuable, real: readonly Fields[], withNew: boolean): Fields[] {
  const notes = notesOn(on);
  const begun = notes.filter((note) => note.discussion_id === createHash("sha1").update(String(note.id)).digest("hex"));
  const added = withNew ? begun.map(({ discussion_id }) => ({ id: discussion_id, notes: [] })) : [];
  return [...real, ...added].map((thread) => {
    const state = on.pretence.at(`${on.home.address}${on.path}/discussions/${thread.id}`);
    const all = [...listOf(thread.notes), ...notes.filter(({ discussion_id }) => discussion_id === thread.id)];
    return { ...thread, notes: all.map((note) => ({ ...note, ...state })) };
  });
}

export function listOf(value: unknown): Fields[] {
  return fields.array().catch([]).parse(value);
}

/** Turns the parameters of a write into the fields that a read shows. */
function changesOf(before: Fields, body: Fields): Fields {
  const { labels, add_labels, remove_labels, state_event, assignee_ids, reviewer_ids, ...plain } = body;
  const names = (given: unknown): string[] =>
    String(given ?? "")
      .split(",")
      .flatMap((name) => name.trim() || []);
  const people = (ids: unknown): Fields[] => [ids].flat().flatMap((id) => (id ? [{ id }] : []));
  const changes: Record<string, unknown> = plain;
  if ((labels ?? add_labels ?? remove_labels) !== undefined) {
    const all = new Set([...names(labels ?? before.labels), ...names(add_labels)]);
    changes.labels = [...all].filter((name) => !names(remove_labels).includes(name));
  }
  if (state_event) changes.state = state_event === "close" ? "closed" : "opened";
  if (assignee_ids) changes.assignees = people(assignee_ids);
  if (reviewer_ids) changes.reviewers = people(reviewer_ids);
  return changes;
}
