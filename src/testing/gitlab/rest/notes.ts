import { Hono } from "hono";
import { z } from "zod";
import type { Draft, MergeRequest, Note } from "../model.js";
import {
  type Comment,
  comment,
  type Discussion,
  deleteNote,
  discussionOf,
  discussionsOf,
  editNote,
  isInDiff,
} from "../notes.js";
import { hasRole, visibleNotes } from "../permissions.js";
import { forbidden, notFound } from "../refusal.js";
import { isResolvable } from "../state.js";
import {
  type Call,
  type Env,
  ISSUE,
  idOf,
  issuableOf,
  MERGE_REQUEST,
  mergeRequestOf,
  page,
  paramsOf,
  signedIn,
} from "./call.js";
import { type Json, noteJson } from "./entities.js";
import { ordered } from "./issuables.js";
import { boolean, direction, integer, optional, text } from "./params.js";

export const notes = new Hono<Env>();

const position = z.object({
  base_sha: text,
  start_sha: text,
  head_sha: text,
  position_type: z.enum(["text", "image", "file"]),
  ...optional({ old_path: text, new_path: text, old_line: integer, new_line: integer }),
});

function onBoth(path: string): string[] {
  return [ISSUE + path, MERGE_REQUEST + path];
}

function noteOf(c: Call): Note {
  return visibleNotes(c.env.user, issuableOf(c)).find(({ id }) => id === idOf(c, "note_id")) ?? notFound("Note");
}

function threadOf(c: Call): Discussion {
  return discussionOf(c.env.user, issuableOf(c), c.req.param("discussion_id") ?? "");
}

function discussionJson(c: Call, thread: Discussion): Json {
  const [{ discussionId: id, type }] = thread;
  return { id, individual_note: type === null, notes: thread.map((note) => noteJson(c.env.state, note)) };
}

function post(c: Call, options: Omit<Comment, "body">): Response {
  const on = issuableOf(c);
  const note = comment(c.env.state, signedIn(c), on, { ...paramsOf(c, { body: text }), ...options });
  if (!note) return c.json({ commands_changes: {}, summary: ["Commands applied."] }, 202);
  return c.json(options.thread ? discussionJson(c, [note]) : noteJson(c.env.state, note), 201);
}

notes.on("GET", onBoth("/notes"), (c) => {
  const order = paramsOf(c, optional({ order_by: z.enum(["created_at", "updated_at"]), sort: direction }));
  return page(c, ordered(visibleNotes(c.env.user, issuableOf(c)), order), (note) => noteJson(c.env.state, note));
});

notes.on("POST", onBoth("/notes"), (c) => post(c, paramsOf(c, optional({ internal: boolean }))));

const NOTE = [...onBoth("/notes/:note_id"), ...onBoth("/discussions/:discussion_id/notes/:note_id")];

notes.on("GET", NOTE, (c) => c.json(noteJson(c.env.state, noteOf(c))));

notes.on("PUT", NOTE, (c) => {
  const note = noteOf(c);
  editNote(c.env.state, signedIn(c), note, paramsOf(c, { body: text }).body);
  return c.json(noteJson(c.env.state, note));
});

notes.on("DELETE", NOTE, (c) => {
  deleteNote(signedIn(c), noteOf(c));
  return c.body(null, 204);
});

notes.on("GET", onBoth("/discussions"), (c) =>
  page(c, discussionsOf(c.env.user, issuableOf(c)), (thread) => discussionJson(c, thread)),
);

notes.on("POST", onBoth("/discussions"), (c) => post(c, { thread: true, ...paramsOf(c, optional({ position })) }));

notes.on("GET", onBoth("/discussions/:discussion_id"), (c) => c.json(discussionJson(c, threadOf(c))));

notes.on("POST", onBoth("/discussions/:discussion_id/notes"), (c) =>
  post(c, { replyTo: c.req.param("discussion_id") }),
);

notes.on("PUT", onBoth("/discussions/:discussion_id"), (c) => {
  const [user, thread] = [signedIn(c), threadOf(c)];
  const { resolved } = paramsOf(c, { resolved: boolean });
  const [first] = thread;
  const entitled = hasRole(user, first.on.project, "developer") || [first.author, first.on.author].includes(user);
  if (!entitled || !isResolvable(first)) forbidden();
  for (const note of thread) note.resolvedBy = resolved ? user : undefined;
  return c.json(discussionJson(c, thread));
});

function draftsOf(c: Call, request: MergeRequest): Draft[] {
  return request.drafts.filter((draft) => draft.author === signedIn(c));
}

function draftJson(request: MergeRequest, { id, author, body, discussionId, position }: Draft): Json {
  const place = { discussion_id: discussionId ?? null, position: position ?? null };
  return { id, author_id: author.id, merge_request_id: request.id, note: body, resolve_discussion: false, ...place };
}

notes.get(`${MERGE_REQUEST}/draft_notes`, (c) => {
  const request = mergeRequestOf(c);
  return c.json(draftsOf(c, request).map((draft) => draftJson(request, draft)));
});

notes.post(`${MERGE_REQUEST}/draft_notes`, (c) => {
  const request = mergeRequestOf(c);
  const given = paramsOf(c, { note: text, ...optional({ position, in_reply_to_discussion_id: text }) });
  const { note: body, in_reply_to_discussion_id: discussionId } = given;
  const draft = { id: c.env.state.nextId("Draft"), author: signedIn(c), body, discussionId, position: given.position };
  request.drafts.push(draft);
  return c.json(draftJson(request, draft), 201);
});

notes.delete(`${MERGE_REQUEST}/draft_notes/:draft_note_id`, (c) => {
  const request = mergeRequestOf(c);
  const draft = draftsOf(c, request).find(({ id }) => id === idOf(c, "draft_note_id")) ?? notFound("Draft Note");
  request.drafts = request.drafts.filter((other) => other !== draft);
  return c.body(null, 204);
});

notes.post(`${MERGE_REQUEST}/draft_notes/bulk_publish`, (c) => {
  const [user, request] = [signedIn(c), mergeRequestOf(c)];
  const verdict = z.enum(["requested_changes", "reviewed"]);
  const { note: summary, internal } = paramsOf(c, optional({ note: text, internal: boolean, reviewer_state: verdict }));
  const drafts = draftsOf(c, request);
  request.drafts = request.drafts.filter((draft) => !drafts.includes(draft));
  for (const { body, discussionId: replyTo, position } of drafts) {
    // GitLab accepts a draft on a line that is not in the diff, and loses it here.
    if (!position || isInDiff(request, position))
      comment(c.env.state, user, request, { body, replyTo, position, thread: true });
  }
  if (summary) comment(c.env.state, user, request, { body: summary, internal });
  return c.body(null, 204);
});
