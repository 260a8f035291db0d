import { z } from "zod";
import { globMatcher, MAX_GLOB_LENGTH, type Matcher } from "../../core/glob.js";
import { messageOf } from "../../errors.js";
import { watchedFilter } from "../../flow/watchdog.js";
import { YamlDocument } from "../../flow/yaml.js";
import type { Call } from "./declare.js";
import type { FileDiff } from "./diffs.js";
import { readTextIfAny } from "./remote-files.js";

const INSTRUCTIONS_FILE = ".gitlab/duo/mr-review-instructions.yaml";
/** Every changed file is compared with every filter, so the file is kept short. */
const MAX_FILE_BYTES = 256 * 1024;

const instructionsFile = z.object({
  instructions: z.array(
    z.object({
      name: z.coerce.string(),
      instructions: z.string(),
      fileFilters: z.array(z.string().min(1).max(MAX_GLOB_LENGTH)).nullish(),
    }),
  ),
});

/**
 * The paragraphs of the project's review instructions that apply to these files. They come from the default branch, so
 * that a merge request cannot write the rules of its own review.
 */
export async function instructionsFor(
  { gitlab, place: { target } }: Call,
  files: readonly FileDiff[],
): Promise<string[]> {
  const source = await readTextIfAny(gitlab, { target, ref: "HEAD", path: INSTRUCTIONS_FILE });
  if (!source?.trim()) return [];
  let rules: z.infer<typeof instructionsFile>["instructions"];
  try {
    rules = instructionsFile.parse(new YamlDocument(source, MAX_FILE_BYTES).value).instructions;
  } catch (error) {
    const why = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
    return [`${INSTRUCTIONS_FILE} could not be read. Say so in the review. ${why}`];
  }
  const paths = files.map(({ new_path }) => new_path);
  const applying = (await watchedFilter(rules, ({ fileFilters }) => paths.some(matcherOf(fileFilters ?? [])))).map(
    ({ name, instructions, fileFilters }) =>
      `"${name}", for ${fileFilters?.join(", ") || "all files"}:\n${instructions.trim()}`,
  );
  const lead = "The project asks for the following in its reviews. When a comment rests on one of these, name it.";
  return applying.length > 0 ? [lead, ...applying] : [];
}

/** A filter that starts with `!` leaves files out. If there is no other filter, all the remaining files match. */
function matcherOf(filters: readonly string[]): Matcher {
  const [wanted, unwanted]: [Matcher[], Matcher[]] = [[], []];
  for (const filter of filters) {
    if (/^!./s.test(filter)) unwanted.push(globMatcher(filter.slice(1), { crossing: true }));
    else wanted.push(globMatcher(filter, { crossing: true }));
  }
  return (path) =>
    (wanted.length === 0 || wanted.some((matches) => matches(path))) && !unwanted.some((matches) => matches(path));
}
