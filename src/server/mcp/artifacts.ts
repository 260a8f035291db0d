import { z } from "zod";
import type { Entry } from "../../client.js";
import { DuetError } from "../../errors.js";
import { decoded, pageOf, type Target } from "../../gitlab/paths.js";
import { type Caller, cut } from "./tool.js";

const LIMIT = 20;
const MAX_BODY_LENGTH = 160;

/** A tool call that succeeded. */
interface Done {
  name: string;
  args: Record<string, unknown>;
  result: string;
}

/** By tool, the path to what it made within its result. */
type Makers = Record<string, readonly string[]>;

const MERGE_REQUESTS: Makers = { create_merge_request: ["created_merge_request"] };

const WORK_ITEMS: Makers = {
  create_issue: ["created_issue"],
  create_epic: ["created_epic"],
  create_work_item: ["work_item"],
  create_vulnerability_issue: ["issue"],
};

const NOTE_IDS: Makers = {
  create_issue_note: ["response", "id"],
  create_work_item_note: ["note", "id"],
  create_merge_request_note: ["created_merge_request_note", "id"],
  create_merge_request_diff_note: ["created_diff_note", "notes", "0", "id"],
  reply_to_discussion: ["note_id"],
};

const PAGES = { issue_iid: "issues", merge_request_iid: "merge_requests", work_item_iid: "work_items" };

const item = z.object({ title: z.string(), web_url: z.string().optional(), webUrl: z.string().optional() });

/** What a session's tool calls have created on GitLab, as GitLab's lists and as lines of text. */
export async function artifactsOf(
  entries: readonly Entry[],
  caller: Caller,
): Promise<{ lists: object; lines: string[] }> {
  const done = successes(entries);
  const by = (makers: Makers): Done[] => done.filter(({ name }) => Object.hasOwn(makers, name));
  const made = {
    created_merge_requests: by(MERGE_REQUESTS),
    created_work_items: by(WORK_ITEMS),
    created_notes: by(NOTE_IDS),
  };
  const mergeRequests = made.created_merge_requests.slice(0, LIMIT).map((call) => itemRow(call, MERGE_REQUESTS));
  const workItems = made.created_work_items.slice(0, LIMIT).map((call) => itemRow(call, WORK_ITEMS));
  const notes = await Promise.all(made.created_notes.slice(0, LIMIT).map((call) => noteRow(call, caller)));
  const truncated = Object.entries(made).flatMap(([list, calls]) => (calls.length > LIMIT ? [list] : []));
  return {
    lists: {
      created_merge_requests: mergeRequests,
      created_work_items: workItems,
      created_notes: notes,
      ...(truncated.length > 0 && { artifacts_truncated: truncated, artifact_limit: LIMIT }),
    },
    lines: [
      ...[...mergeRequests, ...workItems].map(({ title, url }) => `Created ${JSON.stringify(title)} ${url ?? ""}`),
      ...notes.map(({ body, url }) => `Commented ${JSON.stringify(body)} ${url ?? ""}`),
    ],
  };
}

function successes(entries: readonly Entry[]): Done[] {
  const replies = new Map(entries.flatMap((entry) => (entry.kind === "reply" ? [[entry.seq, entry] as const] : [])));
  return entries.flatMap((entry) => {
    if (entry.kind !== "result" || !entry.ok) return [];
    const [seq = 0, index = 0] = entry.call.split(".").map(Number);
    const call = replies.get(seq)?.calls[index];
    return call && typeof call.args === "object" ? [{ name: call.name, args: call.args, result: entry.text }] : [];
  });
}

function madeBy({ name, result }: Done, makers: Makers): unknown {
  try {
    return makers[name]?.reduce((value, key) => value?.[key], JSON.parse(result));
  } catch {
    // A result that was too long has been cut, and is no longer JSON.
    return undefined;
  }
}

function itemRow(call: Done, makers: Makers): { title: string; url: string | null } {
  const made = item.safeParse(madeBy(call, makers)).data;
  return { title: made?.title ?? String(call.args.title ?? ""), url: made?.web_url ?? made?.webUrl ?? null };
}

/** GitLab's API gives a note no address, so it is put together from the page that the call named. */
async function noteRow(call: Done, caller: Caller): Promise<{ body: string; url: string | null }> {
  const id = /\d+$/.exec(String(madeBy(call, NOTE_IDS)))?.[0];
  const page = await pageNamedBy(call.args, caller);
  return {
    body: cut(String(call.args.body ?? ""), MAX_BODY_LENGTH),
    url: page ? page + (id ? `#note_${id}` : "") : null,
  };
}

async function pageNamedBy(args: Done["args"], { account, installation }: Caller): Promise<string | undefined> {
  const instance = installation.config.gitlab?.url;
  if (!instance) return undefined;
  const url = URL.parse(String(args.url));
  const byId: Target = {
    kind: args.group_id ? "group" : "project",
    ref: decoded(String(args.group_id || args.project_id)),
  };
  const { target, rest } = url ? pageOf(url, instance) : { target: byId, rest: "" };
  const [field, kind] = Object.entries(PAGES).find(([name]) => args[name]) ?? [];
  const page = field ? `${kind}/${args[field]}` : /^\D+\d+/.exec(rest)?.[0];
  const path = /^\d+$/.test(String(target.ref))
    ? await account.place(target).then(
        (place) => place.path,
        (error: unknown) => (error instanceof DuetError ? undefined : Promise.reject(error)),
      )
    : target.ref;
  return path && page ? `${instance}/${target.kind === "group" ? "groups/" : ""}${path}/-/${page}` : undefined;
}
