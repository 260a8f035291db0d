import { z } from "zod";
import type { ToolOffer } from "../core/model.js";
import type { Privilege } from "../core/privileges.js";
import { messageOf } from "../errors.js";
import type { ToolSignature } from "../flow/types.js";
import { commandTools } from "./commands.js";
import { fileTools } from "./files.js";
import { gitlabTools, UNSUPPORTED } from "./gitlab/index.js";
import { planningTools } from "./planning.js";
import { sessionTools } from "./session.js";
import { flowTools } from "./start-flow.js";
import type { Tool } from "./tool.js";
import { validateFlowTool } from "./validate-flow.js";

/** All but `validate_flow`, which each registry makes for itself. */
const BUILT_IN_TOOLS: readonly Tool[] = [
  ...fileTools,
  ...commandTools,
  ...gitlabTools,
  ...planningTools,
  ...sessionTools,
  ...flowTools,
];

const WORKSPACE_PRIVILEGES: readonly Privilege[] = ["read_only_files", "read_write_files", "run_commands", "use_git"];

const MAX_ISSUES = 10;

/** The tools of one installation: Duet's own, and those that plugins or a program add. */
export class ToolRegistry {
  readonly all: readonly Tool[];
  /** Every name that a toolset may hold, including GitLab's tools that Duet does not serve. */
  readonly signatures: ReadonlyMap<string, ToolSignature>;
  readonly #byName: ReadonlyMap<string, Tool>;

  constructor(readonly added: readonly Tool[] = []) {
    this.all = [...BUILT_IN_TOOLS, validateFlowTool(() => this.signatures), ...added];
    this.#byName = new Map(this.all.map((tool) => [tool.name, tool]));
    this.signatures = new Map<string, ToolSignature>([
      ...[...UNSUPPORTED].map(([name, unsupported]) => [name, { forms: [], unsupported }] as const),
      ...this.all.map((tool) => [tool.name, signatureOf(tool)] as const),
    ]);
  }

  find(name: string): Tool | undefined {
    return this.#byName.get(name);
  }

  needsWorkspace(name: string): boolean {
    const privilege = this.find(name)?.privilege;
    return privilege !== undefined && WORKSPACE_PRIVILEGES.includes(privilege);
  }
}

// These four know only the built-in tools. Code that serves an installation uses `services.tools`.
const BUILT_IN = new ToolRegistry();

export function allTools(): readonly Tool[] {
  return BUILT_IN.all;
}

export function findTool(name: string): Tool | undefined {
  return BUILT_IN.find(name);
}

export function needsWorkspace(name: string): boolean {
  return BUILT_IN.needsWorkspace(name);
}

export function toolSignatures(): ReadonlyMap<string, ToolSignature> {
  return BUILT_IN.signatures;
}

function signatureOf(tool: Tool): ToolSignature {
  let forms: ToolSignature["forms"] | undefined;
  return {
    duetOnly: tool.duetOnly,
    // Most checks need only the name, so `duet validate` converts just the schemas that a flow's steps use.
    get forms() {
      forms ??= inputsOf(tool).map((input) => {
        const { properties = {}, required = [] } = jsonSchema(input);
        return { required, optional: Object.keys(properties).filter((name) => !required.includes(name)) };
      });
      return forms;
    },
  };
}

/** These are kept by input and not by tool, because a tool that is intercepted is a new object in every turn. */
const schemas = new WeakMap<z.ZodType, ToolOffer["parameters"]>();

/** A tool as the model sees it. */
export function offerOf({ name, description, parameters, input }: Tool): ToolOffer {
  if (parameters) return { name, description, parameters };
  const schema = schemas.get(input) ?? jsonSchema(input);
  schemas.set(input, schema);
  return { name, description, parameters: schema };
}

type Parsed = { input: unknown } | { error: string };

/** Checks a call's arguments. The error is worded for the model. */
export function parseArguments(tool: Tool, args: Record<string, unknown>): Parsed {
  try {
    return parseAnyForm(tool, args);
  } catch (error) {
    // A plugin's schema can throw, for example in a transform. That fails the call, and not the turn.
    return { error: `The arguments of ${tool.name} are invalid. ${messageOf(error)}` };
  }
}

/** Tries the current parameter list, then the older ones. An error describes the current one. */
function parseAnyForm(tool: Tool, args: Record<string, unknown>): Parsed {
  const attempts = [args];
  // Models and optional flow inputs both write null for "not given".
  if (Object.values(args).includes(null)) {
    attempts.push(Object.fromEntries(Object.entries(args).filter(([, value]) => value !== null)));
  }
  let issues: readonly z.core.$ZodIssue[] = [];
  for (const input of inputsOf(tool)) {
    for (const attempt of attempts) {
      const parsed = input.safeParse(attempt, {
        error: (issue) => (issue.input === undefined ? "missing" : undefined),
      });
      if (parsed.success) return { input: parsed.data };
      if (input === tool.input) issues = parsed.error.issues;
    }
  }
  const listed = issues
    .slice(0, MAX_ISSUES)
    .map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": "));
  return { error: `The arguments of ${tool.name} are invalid. ${listed.join("; ")}.` };
}

function inputsOf(tool: Tool): z.ZodType[] {
  return [tool.input, ...(tool.olderInputs ?? [])];
}

function jsonSchema(input: z.ZodType): z.core.JSONSchema.BaseSchema {
  const { $schema: _, ...schema } = z.toJSONSchema(input, {
    io: "input",
    unrepresentable: "any",
    override({ zodSchema, jsonSchema }) {
      // For a parameter that is coerced, Zod leaves out its default and whether it is required, so both are added here.
      if (zodSchema instanceof z.ZodDefault) jsonSchema.default = zodSchema.def.defaultValue;
      if (zodSchema instanceof z.ZodObject) {
        const required = Object.keys(zodSchema.shape).filter(
          (key) => jsonSchema.required?.includes(key) || !z.safeParse(zodSchema.shape[key], undefined).success,
        );
        if (required.length > 0) jsonSchema.required = required;
      }
      // Zod spells out the range of safe integers, which costs tokens on every call and tells the model nothing.
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    },
  });
  return { ...schema };
}
