import { listOf, suggest } from "../nearest.js";
import { parseTemplate, type Template, TemplateError } from "../template/index.js";
import type { Prompt } from "../types.js";
import { isMapping, YamlDocument, YamlError } from "../yaml.js";
import { flowSchema, type Written } from "./flow-schema.js";
import { PLATFORM_KEYS, type PlacedInput } from "./inputs.js";
import type { CheckOptions } from "./options.js";
import { entriesOf, sound } from "./read.js";
import type { Place } from "./report.js";
import { findSubstitute } from "./shipped.js";

const ROLES = ["system", "user", "assistant"] as const;
const AUTOMATIC = new Set(["history", "current_date", "current_time", "current_timezone"]);

const FORBIDDEN: readonly [RegExp, string][] = [
  [
    /<\s*(?:\/\s*)?(?:system|goal|truncated_tool_output|truncation_notice)\s*>/i,
    "This tag is reserved. Use another, such as <task>.",
  ],
  [
    /<!--(?:(?!<!--).)*?-->/s,
    "An HTML comment can hide text from reviewers. Remove it, or write a Jinja comment: {# ... #}.",
  ],
  [/^[ \t]*\[(?:\/\/|comment)\]:[ \t]*(?:#|<>)/im, "A Markdown comment can hide text from reviewers. Remove it."],
  [/[\u{e0000}-\u{e007f}]|[\u{e0100}-\u{e01ef}]/u, "There are invisible characters here. Remove them."],
];

/** GitLab adds unit primitives in most releases, so they are matched by a pattern and not listed. */
const UNIT_PRIMITIVE =
  /^(duo_|ask_|include_|generate_|summarize_|explain_|analyze_|resolve_|review_|complete_code$|fix_code$|refactor_code$|write_tests$|troubleshoot_job$|documentation_search$|code_suggestions$|security_review$|agent_quick_actions$|amazon_q_integration$|ai_gateway_|glab_|semantic_search_|description_composer$|measure_|observability_|categorize_)/;

export interface CheckedPrompt {
  prompt: Prompt;
  /** Each variable, and where it is first used. Absent when a template could not be parsed. */
  variables?: ReadonlyMap<string, { place: Place; offset: number }>;
}

/** Checks a flow's prompts, and returns them by id. */
export function checkPrompts(
  written: Written<"flow">["prompts"],
  place: Place,
  options: CheckOptions,
): Map<string, CheckedPrompt> {
  const prompts = new Map<string, CheckedPrompt>();
  for (const [prompt, entry] of entriesOf(written, place)) {
    for (const [primitive, at] of entriesOf(prompt.unit_primitives, entry.at("unit_primitives"))) {
      if (UNIT_PRIMITIVE.test(primitive)) continue;
      at.gitlabRefuses(
        "unknown_unit_primitive",
        `GitLab has no unit primitive \`${primitive}\`. The list may be empty: \`unit_primitives: []\`.`,
      );
    }
    const checked = compile(prompt, options, (role, index, source) => {
      const at = entry.at("prompt_template", role, ...(index === undefined ? [] : [index]));
      for (const [pattern, why] of FORBIDDEN) {
        const offset = source.search(pattern);
        if (offset >= 0) at.inText(offset).error("forbidden_text", `A prompt cannot hold this text. ${why}`);
      }
      return at;
    });
    const id = prompt.prompt_id;
    if (id === undefined) continue;
    if (prompts.has(id))
      entry.at("prompt_id").warn("duplicate_prompt", `This prompt replaces an earlier one with the id \`${id}\`.`);
    prompts.set(id, checked);
  }
  return prompts;
}

/**
 * Finds the prompt that a component names. It is one of the flow's own or, with `prompt_version`, a substitute for one
 * of GitLab's.
 */
export function findPrompt(
  { prompt_id: id, prompt_version: constraint }: Written<"agent" | "oneOff">,
  place: Place,
  inline: ReadonlyMap<string, CheckedPrompt>,
  options: CheckOptions,
): CheckedPrompt | undefined {
  if (id === undefined) return undefined;
  if (!constraint) {
    const missing = (): string => `There is no prompt \`${id}\` under \`prompts\`.${suggest(id, inline.keys())}`;
    return inline.get(id) ?? place.at("prompt_id").error("unknown_prompt", missing());
  }
  const at = place.at("prompt_version");
  const { path, source } = findSubstitute(options, { id, constraint, extension: ".yml" }) ?? {};
  if (source === undefined && inline.has(id)) {
    return at.error(
      "unknown_prompt",
      `\`prompt_version\` selects a prompt that GitLab ships. Remove it to use this flow's own \`${id}\`.`,
    );
  }
  if (source === undefined) {
    return at.duetRefuses(
      "shipped_prompt",
      `Duet does not have GitLab's prompt \`${id}\` ${constraint}. Write one under \`prompts\` and remove \`prompt_version\`, ` +
        `or put ${id}/base/VERSION.yml in the directory that \`prompts\` in duet.yml names.`,
    );
  }
  const substitute = readSubstitute(source);
  if (typeof substitute === "string")
    return at.duetRefuses("shipped_prompt", `The substitute ${path} cannot be used: ${substitute}`);
  return compile(substitute, options, () => at);
}

function readSubstitute(source: string): Written<"prompt"> | string {
  const schema = flowSchema.shape.prompts.unwrap().element;
  try {
    const { value } = new YamlDocument(source);
    const { prompt_template: template, params } = isMapping(value) ? value : {};
    const messages = schema.shape.prompt_template.safeParse(template);
    if (!messages.success) return "its `prompt_template` must map `system` and `user` to text.";
    return { prompt_template: messages.data, params: schema.shape.params.unwrap().loose().safeParse(params).data };
  } catch (error) {
    if (error instanceof YamlError) return `line ${error.position.line}: ${error.message}`;
    throw error;
  }
}

type Locate = (role: (typeof ROLES)[number], index: number | undefined, source: string) => Place;

function compile(
  { prompt_template: templates, params }: Written<"prompt">,
  options: CheckOptions,
  locate: Locate,
): CheckedPrompt {
  const messages: Prompt["messages"][number][] = [];
  const variables = new Map<string, { place: Place; offset: number }>();
  let parsed = templates !== undefined;
  for (const role of ROLES) {
    const given = templates?.[role];
    for (const [index, source] of sound(Array.isArray(given) ? given : [given]).entries()) {
      const place = locate(role, Array.isArray(given) ? index : undefined, source);
      const template = checkTemplate(source, place, options);
      parsed &&= template !== undefined;
      if (!template) continue;
      messages.push({ role, template });
      for (const [name, offset] of template.variableOffsets)
        if (!variables.has(name)) variables.set(name, { place, offset });
    }
  }
  const prompt = { messages, timeoutSeconds: params?.timeout, stop: params?.stop && sound(params.stop) };
  return { prompt, variables: parsed ? variables : undefined };
}

export function checkTemplate(source: string, place: Place, { shippedPrompts }: CheckOptions): Template | undefined {
  try {
    const template = parseTemplate(source, { includes: shippedPrompts });
    for (const { message, offset } of template.refusals) {
      place.inText(offset).warn("template_fails", `The run fails when it gets here. ${message}`);
    }
    return template;
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    // A versioned file name may be one of GitLab's own templates, and Duet cannot know whether GitLab has it.
    const mayBeGitLabs = error.code === "unknown_include" && /\/\d+\.\d+\.\d[\w-]*\.jinja/.test(source);
    const advice =
      error.code === "template_syntax" ? " Braces that are meant as text go inside {% raw %} and {% endraw %}." : "";
    return place.inText(error.offset)[mayBeGitLabs ? "duetRefuses" : "error"](error.code, error.message + advice);
  }
}

interface Reader {
  name: string;
  inputs: readonly PlacedInput[];
  /** Variables that Duet supplies without an input, and whether GitLab does too. */
  supplied: ReadonlyMap<string, boolean>;
  /** Whether the component is an agent, which may leave its optional inputs unused. */
  isAgent: boolean;
}

/** Checks that every variable of the prompt is an input, and that every input is used, which GitLab requires. */
export function checkVariables(
  { variables }: CheckedPrompt,
  { name: component, inputs, supplied, isAgent }: Reader,
): void {
  if (!variables) return;
  const names = new Set(inputs.map(({ input }) => input.name));
  for (const [name, use] of variables) {
    if (names.has(name) || AUTOMATIC.has(name) || supplied.get(name)) continue;
    const place = use.place.inText(use.offset);
    const message = `\`${name}\` is not one of the inputs of ${component}.${howToSupply(name, names)}`;
    if (supplied.has(name))
      place.gitlabRefuses("unknown_variable", `${message} Duet supplies it, but GitLab refuses the flow.`);
    else place.error("unknown_variable", message);
  }
  for (const { input, place } of inputs) {
    const { name } = input;
    if (isAgent && input.kind === "key" && input.optional) continue;
    if (AUTOMATIC.has(name)) {
      place.gitlabRefuses(
        "unused_input",
        `Every prompt gets its own \`${name}\`, so GitLab refuses this input as unused. Remove or rename it.`,
      );
    } else if (name === "namespace" && !variables.has(name)) {
      place.gitlabRefuses(
        "unused_input",
        "Jinja has a `namespace` of its own, so GitLab refuses this input as unused. Rename it with `as`.",
      );
    } else if (!variables.has(name)) {
      place.gitlabRefuses(
        "unused_input",
        `The prompt of ${component} never uses \`${name}\`, so GitLab does not save the flow. Print {{ ${name} }} or remove the input.`,
      );
    }
  }
}

export function howToSupply(name: string, inputs: ReadonlySet<string>): string {
  if (PLATFORM_KEYS.has(name)) return ` Add "context:${name}" to its \`inputs\`.`;
  const has = inputs.size > 0 && inputs.size <= 12 ? ` It has ${listOf([...inputs], "and")}.` : "";
  return (
    suggest(name, inputs, { listFew: false }) ||
    `${has} Add an input with \`as: ${name}\`, or put literal braces inside {% raw %}.`
  );
}
