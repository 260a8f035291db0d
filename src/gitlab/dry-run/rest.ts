import { z } from "zod";
import { GitLabError, type Reply } from "../http.js";
import { decoded, segment } from "../paths.js";
import { branchesOf, commit, createBranch, describeBranch, fileOn, findBranch, type Repository } from "./branches.js";
import { diffsOf } from "./diffs.js";
import { comment, create, type Issuable, listOf, notesOn, threadsOn, update } from "./issuables.js";
import { type Fields, fields, isMade } from "./pretence.js";

/** A request below a project or group. */
export interface RestRequest extends Repository {
  /** Below the project or group. */
  path: string;
}

export interface RestRead extends RestRequest {
  query: URLSearchParams;
  /** Asks the real GitLab. */
  ask(query?: URLSearchParams): Promise<Reply>;
  /** Says that the answer lacks something that the run has pretended. */
  markStale(): void;
}

const branchReply = z.object({ commit: z.object({ id: z.string() }) });

const ISSUABLE = /^(\/(?:issues|merge_requests|epics))(?:\/(\d+))?(?:\/(\w+))?(?:\/([^/]+))?/;
const PARTS_OF_BRANCH = ["diffs", "changes", "commits", "versions", "pipelines"];

/** Takes a write into the pretence, and resolves to the body with which GitLab would have answered. */
export async function pretendRest(request: RestRequest, method: string, body: Fields): Promise<unknown> {
  const { pretence, reader, home, path } = request;
  if (path === "/repository/commits") return commit(request, body);
  if (path === "/repository/branches")
    return describeBranch(request, await createBranch(request, String(body.branch), String(body.ref)));

  const [, kind, iid, part, thread] = ISSUABLE.exec(path) ?? [];
  if (!kind) return body;
  if (!iid) {
    const commits = kind === "/merge_requests" && (await commitsOf(request, body));
    return create({ ...request, path: kind }, { ...body, ...commits });
  }
  const on: Issuable = { ...request, path: `${kind}/${iid}` };
  if (!part) return update(on, body);
  await reader.get(`${home.rest}${on.path}${part === "discussions" && thread ? `/discussions/${thread}` : ""}`);
  if (part === "draft_notes" && !thread) {
    const draft = await comment(on, { body: body.note, position: body.position });
    return { id: draft.id, note: body.note, position: body.position, line_code: "" };
  }
  if (part === "notes" && method === "POST") return comment(on, body);
  if (part !== "discussions") return body;
  if (method === "PUT") return pretence.set(`${home.address}${on.path}/discussions/${thread}`, body);
  const note = await comment(on, body, thread);
  return thread ? note : { id: note.discussion_id, individual_note: false, notes: [note] };
}

/** The commits that a new merge request lies between. A flow that forgets to push fails here, as it would live. */
async function commitsOf({ reader, home }: RestRequest, { source_branch, target_branch }: Fields): Promise<Fields> {
  const tipOf = async (name: unknown): Promise<string> =>
    branchReply.parse(await reader.get(`${home.rest}/repository/branches/${segment(String(name))}`)).commit.id;
  const [head, base] = [await tipOf(source_branch), await tipOf(target_branch)];
  return { sha: head, diff_refs: { base_sha: base, start_sha: base, head_sha: head } };
}

/** Answers a read as GitLab would if the run's writes had been made, as far as that can be worked out. */
export async function readRest(read: RestRead): Promise<Reply> {
  const { pretence, home, path, ask, markStale } = read;
  if (path.startsWith("/repository/")) return readRepository(read);
  const [, kind, iid, part, id] = ISSUABLE.exec(path) ?? [];
  if (!kind || !iid) {
    const listed = path === "/search" ? "" : kind;
    if (listed !== undefined && pretence.below(`${home.address}${listed}/`).length > 0) markStale();
    return ask();
  }

  const on: Issuable = { ...read, path: `${kind}/${iid}` };
  const thing = pretence.at(home.address + on.path);
  const isOwn = isMade(thing);
  if (!part) return isOwn ? json(thing) : amend(await ask(), (real) => ({ ...fields.parse(real), ...thing }));
  if (part === "notes" || part === "discussions") {
    const own = (part === "notes" ? notesOn(on) : threadsOn(on, [], true)).find((one) => String(one.id) === id);
    if (own) return json(own);
    const reply = isOwn && !id ? json([]) : await ask();
    return amend(reply, (real) => (id ? withReplies(on, part, real) : withNotes(on, part, listOf(real), read, reply)));
  }
  const diffs = thing && isOwn && part === "diffs" && (await diffsOf(read, thing));
  if (diffs) return json(diffs);
  if (isOwn && PARTS_OF_BRANCH.includes(part)) throw onlyPretended(`the merge request !${iid}`);
  if (isOwn) return json([]);
  if (PARTS_OF_BRANCH.includes(part) && branchesOf(read).length > 0) markStale();
  return ask();
}

function withReplies(on: Issuable, part: string, real: unknown): unknown {
  return part === "notes" ? real : threadsOn(on, [fields.parse(real)], false)[0];
}

/** Comments are listed newest first unless the query says otherwise, and threads oldest first. */
function withNotes(on: Issuable, part: string, real: Fields[], { query }: RestRead, { headers }: Reply): Fields[] {
  const isLastPage = !headers.get("x-next-page");
  if (part === "discussions") return threadsOn(on, real, isLastPage);
  if (query.get("sort") === "asc") return isLastPage ? [...real, ...notesOn(on)] : real;
  return (query.get("page") ?? "1") === "1" ? [...notesOn(on).reverse(), ...real] : real;
}

async function readRepository(read: RestRead): Promise<Reply> {
  const { path, query, ask, markStale } = read;
  const [, , part, name, more] = path.split("/").map(decoded);
  const named = part === "files" ? undefined : findBranch(read, name);
  if (named && part === "branches") return json(describeBranch(read, named));
  const parameter = ["ref", "ref_name", "to", "from"].find((key) => findBranch(read, query.get(key)));
  const branch = parameter ? findBranch(read, query.get(parameter)) : named;
  if (!branch) {
    if (part === "branches" && !name && branchesOf(read).length > 0) markStale();
    return ask();
  }
  if (!parameter || !branch.base) throw onlyPretended(`the new commits of ${branch.name}`);
  const file = part === "files" && name ? fileOn(read, branch, name) : undefined;
  if (file && !more) return json(file);
  if (file || (part !== "files" && branch.commit !== branch.base)) markStale();
  const onBase = new URLSearchParams(query);
  onBase.set(parameter, branch.base);
  return ask(onBase);
}

function onlyPretended(what: string): GitLabError {
  const advice = "Nothing went wrong, so do not repeat the write. If the session has a checkout, look there.";
  return new GitLabError(409, `This is a dry run, so GitLab was not sent ${what}, and cannot show this. ${advice}`);
}

export function json(body: unknown): Reply {
  return { status: 200, headers: new Headers({ "content-type": "application/json" }), text: JSON.stringify(body) };
}

function amend(reply: Reply, change: (body: unknown) => unknown): Reply {
  return reply.status === 200 ? { ...reply, text: JSON.stringify(change(JSON.parse(reply.text))) } : reply;
}
