/** Release 0.1 journaled no details, so what its calls created is read from the text of their results. */
import { z } from "zod";
import type { Call } from "../../client.js";
import type { Created } from "../../core/tool-details.js";
import { DuetError } from "../../errors.js";
import { decoded, pageOf, type Target } from "../../gitlab/paths.js";
import type { McpCaller } from "./tool.js";

/** For each tool: what it creates, and the path within its result to that item or, for a note, to its id. */
const MAKERS = new Map<string, [Created["type"], ...string[]]>([
  ["create_merge_request", ["merge_request", "created_merge_request"]],
  ["create_issue", ["issue", "created_issue"]],
  ["create_epic", ["epic", "created_epic"]],
  ["create_work_item", ["work_item", "work_item"]],
  ["create_vulnerability_issue", ["issue", "issue"]],
  ["create_issue_note", ["note", "response", "id"]],
  ["create_work_item_note", ["note", "note", "id"]],
  ["create_merge_request_note", ["note", "created_merge_request_note", "id"]],
  ["create_merge_request_diff_note", ["note", "created_diff_note", "notes", "0", "id"]],
  ["reply_to_discussion", ["note", "note_id"]],
]);

const PAGES = { issue_iid: "issues", merge_request_iid: "merge_requests", work_item_iid: "work_items" };

const item = z.object({ title: z.string(), web_url: z.string().optional(), webUrl: z.string().optional() });

export async function createdInText({ name, args, result }: Call, caller: McpCaller): Promise<Created[]> {
  const [type, ...path] = MAKERS.get(name) ?? [];
  if (!type || !result?.ok || typeof args === "string") return [];
  const made = valueAt(result.text, path);
  if (type !== "note") {
    const { title = String(args.title ?? ""), web_url, webUrl } = item.safeParse(made).data ?? {};
    return [{ type, title, url: web_url ?? webUrl }];
  }
  const id = /(?<!\d)\d+$/.exec(String(made))?.[0];
  const page = await pageNamedBy(args, caller);
  return [{ type, title: String(args.body ?? ""), url: page && page + (id ? `#note_${id}` : "") }];
}

function valueAt(json: string, path: readonly string[]): unknown {
  try {
    return path.reduce((value, key) => value?.[key], JSON.parse(json));
  } catch {
    // A result that was too long has been cut, and is not valid JSON.
    return undefined;
  }
}

/** GitLab's API gives a note no address, so the address is put together from the page that the call named. */
async function pageNamedBy(
  args: Record<string, unknown>,
  { account, installation }: McpCaller,
): Promise<string | undefined> {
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
