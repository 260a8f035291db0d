import picomatch from "picomatch";
import { parse } from "yaml";
import { z } from "zod";
import { DuetError, messageOf } from "../../errors.js";
import { type Call, gitLabTool } from "./declare.js";
import { type DiffLine, diffRefs, type FileDiff, fileDiff, linesOf, type MergeRequest, mergeRequest } from "./diffs.js";
import { off } from "./fields.js";
import { MERGE_REQUEST } from "./locators.js";
import { inBatches, readTextIfAny } from "./remote-files.js";

const INSTRUCTIONS_FILE = ".gitlab/duo/mr-review-instructions.yaml";
const MAX_ORIGINAL_LINES = 10_000;
const MAX_ORIGINALS = 200;

const instructionsFile = z.object({
  instructions: z.array(
    z.object({ name: z.coerce.string(), instructions: z.string(), fileFilters: z.array(z.string().min(1)).nullish() }),
  ),
});

export const reviewContext = gitLabTool({
  name: "build_review_merge_request_context",
  catalogId: 85,
  description:
    "Gather all that a review of a merge request needs: its title and description, its changes with line numbers, " +
    "the changed files as they were, and the project's review instructions.",
  at: MERGE_REQUEST,
  parameters: {
    only_diffs: off.describe("Leave out the files as they were"),
    lightweight: off.describe("Give only the changed paths and the instructions"),
    include_diff_links: off.describe("Add the address of each changed file"),
  },
  output: { keepComments: true, maxBytes: 1024 * 1024, keepBytes: 800 * 1024 },
  async run(call) {
    const { gitlab, place, args } = call;
    const request = await gitlab.get(mergeRequest, place.path);
    const all = (await gitlab.all(fileDiff, `${place.path}/diffs`)).filter(({ generated_file }) => !generated_file);
    const files = all.filter(({ diff }) => diff);
    const instructions = await instructionsFor(call, files);
    if (args.lightweight) {
      return [
        block(
          "changed_files",
          files.map(({ new_path }) => `- ${new_path}`),
        ),
        instructions,
      ]
        .filter(Boolean)
        .join("\n");
    }
    const renamed = all
      .filter(({ renamed_file }) => renamed_file)
      .map(({ old_path, new_path }) => `<file${attributes({ old_path, new_path })} />`);
    const parts = [
      block("mr_title", [escaped(request.title)]),
      block("mr_description", [escaped(request.description ?? "")]),
      args.include_diff_links
        ? block(
            "diff_links",
            files.map((file) => linkTo(request, file)),
          )
        : "",
      instructions,
      block("git_diffs", [
        ...files.map((file) => block("file_diff", linesOf(file).map(taggedLine), { filename: file.new_path })),
        block("renamed_files", renamed),
      ]),
      args.only_diffs ? "" : block("original_files", await originals(call, request, files)),
    ];
    return `This is the merge request to review.\n${block("input", parts)}`;
  },
});

function escaped(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll('"', "&quot;");
}

function attributes(values: Record<string, string | number>): string {
  return Object.entries(values)
    .map(([name, value]) => ` ${name}="${escaped(String(value))}"`)
    .join("");
}

/** Nothing at all when there are no parts. */
function block(tag: string, parts: readonly string[], values: Record<string, string> = {}): string {
  return parts.length === 0 ? "" : [`<${tag}${attributes(values)}>`, ...parts.filter(Boolean), `</${tag}>`].join("\n");
}

function taggedLine({ type, old_line, new_line, text }: DiffLine): string {
  if (type === "header") return `<chunk_header>${text}</chunk_header>`;
  return `<line${attributes({ type, old_line: old_line ?? "", new_line: new_line ?? "" })}>${text}</line>`;
}

function linkTo(request: MergeRequest, { new_path: path }: FileDiff): string {
  const [project] = request.web_url.split("/-/");
  const url = `${project}/-/blob/${diffRefs(request).head_sha}/${path.split("/").map(encodeURIComponent).join("/")}`;
  return `<file${attributes({ path, url })} />`;
}

async function originals(
  { gitlab, place: { target } }: Call,
  request: MergeRequest,
  files: readonly FileDiff[],
): Promise<string[]> {
  // The diff's line numbers are those of its base, which the target branch may have left behind.
  const ref = request.diff_refs?.base_sha ?? request.target_branch;
  const existing = files.filter(({ new_file }) => !new_file).slice(0, MAX_ORIGINALS);
  return inBatches(existing, async ({ old_path: path }) => {
    const content = await readTextIfAny(gitlab, { target, ref, path }).catch((error: unknown) => {
      if (error instanceof DuetError && error.code === "gitlab_reply_too_large") return undefined;
      throw error;
    });
    return content === undefined || content.split("\n").length > MAX_ORIGINAL_LINES
      ? ""
      : block("full_file", [content], { filename: path });
  });
}

/** From the default branch, so that a merge request cannot write the rules of its own review. */
async function instructionsFor({ gitlab, place: { target } }: Call, files: readonly FileDiff[]): Promise<string> {
  const source = await readTextIfAny(gitlab, { target, ref: "HEAD", path: INSTRUCTIONS_FILE });
  if (!source?.trim()) return "";
  let rules: z.infer<typeof instructionsFile>["instructions"];
  try {
    rules = instructionsFile.parse(parse(source, { logLevel: "error" })).instructions;
  } catch (error) {
    const why = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
    return block("custom_instructions", [`${INSTRUCTIONS_FILE} could not be read. Say so in the review. ${why}`]);
  }
  const applying = rules.flatMap(({ name, instructions, fileFilters }) => {
    const filters = fileFilters ?? [];
    const wanted = filters.filter((filter) => !filter.startsWith("!"));
    const ignore = filters.filter((filter) => filter.startsWith("!")).map((filter) => filter.slice(1));
    const matches = picomatch(wanted.length > 0 ? wanted : "**", { ignore, dot: true, bash: true });
    return files.some(({ new_path }) => matches(new_path))
      ? [`"${name}", for ${filters.join(", ") || "all files"}:\n${instructions.trim()}`]
      : [];
  });
  const lead = "The project asks for the following in its reviews. When a comment rests on one of these, name it.";
  return block("custom_instructions", applying.length > 0 ? [lead, ...applying] : []);
}
