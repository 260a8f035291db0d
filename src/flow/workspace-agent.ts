import { z } from "zod";
import { DuetError } from "../errors.js";
import { boundName } from "./bind.js";
import { sentence, wordIssue } from "./issues.js";
import { suggest } from "./nearest.js";
import { normalizeText, type Position } from "./problems.js";
import type { IncludedAgent, ToolSignature } from "./types.js";
import { YamlDocument, YamlError } from "./yaml.js";

export const AGENTS_DIRECTORY = ".agents/agents";
const MAX_FILE_BYTES = 64 * 1024;
const MAX_AGENTS = 10;
const FIELD_LIMITS = [
  ["name", "name", 64],
  ["description", "description", 1024],
  ["systemPrompt", "prompt", 10_000],
] as const;

const FRONT_MATTER = /^(\s*---[ \t]*\n(?:.*\n)*?)---[ \t]*(?:\n|$)/;

const text = z.union([z.string(), z.number()]).transform((value) => String(value).trim());
const frontMatterSchema = z.object({
  name: text.nullish(),
  description: text.pipe(z.string().min(1)),
  tools: z
    .union([
      z.array(text),
      z.string().transform((list) => (list.trim() ? list.split(",").map((name) => name.trim()) : [])),
    ])
    .nullish(),
});

/** Reads one file of `.agents/agents`: YAML front matter, then the prompt. */
export function parseWorkspaceAgent(
  fileName: string,
  source: string,
): { agent: IncludedAgent } | { skipped: string; at?: Position } {
  if (Buffer.byteLength(source) > MAX_FILE_BYTES)
    return { skipped: `The file is larger than ${MAX_FILE_BYTES / 1024} KiB.` };
  const content = normalizeText(source);
  if (content.includes("\ufffd")) return { skipped: "The file is not UTF-8 text." };
  const [head, frontMatter] = FRONT_MATTER.exec(content) ?? [];
  if (!head || !frontMatter) return { skipped: "The file does not start with front matter between two --- lines." };
  let fields: unknown;
  try {
    fields = new YamlDocument(frontMatter).value;
  } catch (error) {
    if (error instanceof YamlError)
      return { skipped: `Line ${error.position.line}: ${error.message}`, at: error.position };
    throw error;
  }
  const parsed = frontMatterSchema.safeParse(fields ?? {}, { error: wordIssue });
  if (!parsed.success)
    return { skipped: parsed.error.issues.map(({ path, message }) => sentence(path, message)).join(" ") };
  const systemPrompt = content.slice(head.length).trim();
  if (!systemPrompt) return { skipped: "There is no prompt below the front matter." };
  const { name, description, tools } = parsed.data;
  return {
    agent: {
      source: "workspace",
      name: name || fileName.replace(/\.md$/i, ""),
      description,
      systemPrompt,
      tools: [...new Set(tools)],
      mcpServers: [],
      mcpTools: [],
    },
  };
}

/** Throws what keeps a session from starting with these agents. */
export function checkWorkspaceAgents(
  agents: readonly IncludedAgent[],
  tools: ReadonlyMap<string, ToolSignature>,
): void {
  const refusal = (message: string): DuetError => new DuetError("invalid_workspace_agent", message);
  if (agents.length > MAX_AGENTS)
    throw refusal(`There are ${agents.length} workspace agents; the limit is ${MAX_AGENTS}.`);
  const names = new Set<string>();
  for (const agent of agents) {
    const subject = `The workspace agent "${agent.name.slice(0, 64)}"`;
    if (names.has(boundName(agent))) throw refusal(`${subject} has the same name as another.`);
    names.add(boundName(agent));
    for (const [field, label, limit] of FIELD_LIMITS) {
      const { length } = [...agent[field].trim()];
      if (length === 0) throw refusal(`${subject} has no ${label}.`);
      if (length > limit) throw refusal(`${subject} has a ${label} of ${length} characters; the limit is ${limit}.`);
    }
    for (const name of agent.tools) {
      const tool = tools.get(name);
      if (!name.trim()) throw refusal(`${subject} has a blank entry in \`tools\`.`);
      if (!tool) throw refusal(`${subject} names the unknown tool \`${name}\`.${suggest(name, tools.keys())}`);
      if (tool.unsupported)
        throw refusal(`${subject} names \`${name}\`, which Duet does not serve: ${tool.unsupported}`);
    }
  }
}
