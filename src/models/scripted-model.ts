import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { count, duration } from "../config/values.js";
import { readYamlFile } from "../config/yaml-file.js";
import {
  type Message,
  type Model,
  type ModelCaller,
  ModelError,
  type ModelReply,
  type ModelRequest,
} from "../core/model.js";
import { relayed } from "../errors.js";
import { DEFAULT_CONTEXT_WINDOW, estimateUsage } from "./tokens.js";

const text = z.union([z.string(), z.number(), z.boolean()], "must be text").transform(String);

/** A tool's name and its arguments. Text in place of the mapping stands for arguments that are not a JSON object. */
const call = z
  .record(
    z.string(),
    z.union([z.record(z.string(), z.unknown()), z.string(), z.null()], "must be a mapping of arguments"),
  )
  .refine((given) => Object.keys(given).length === 1, "must name exactly one tool; use `calls` for several");

const step = z.preprocess(
  (given) => (typeof given === "object" ? given : { say: given }),
  z
    .strictObject({
      say: text.optional(),
      call: call.optional(),
      calls: z.array(call).optional(),
      fail: z.strictObject({ code: z.string().optional(), message: z.string() }).optional(),
      cut_off: z.boolean().optional(),
      /** Leaves placeholders as they are written. */
      literal: z.boolean().optional(),
      // Checked but not converted, so that a parsed script is still a script.
      delay: z
        .union([z.number(), z.string()])
        .refine((given) => given === 0 || duration.safeParse(given).success, "must be a duration such as 200ms or 2s")
        .optional(),
      repeat: z.union([count, z.literal("forever")], "must be a number of times, or forever").optional(),
    })
    .refine(
      (given) => given.say !== undefined || given.call || given.calls || given.fail,
      "needs `say`, `call`, `calls` or `fail`",
    ),
);

const steps = z
  .array(step)
  .refine(
    (list) => list.slice(0, -1).every(({ repeat }) => repeat !== "forever"),
    "only the last step can repeat forever",
  );

export const scriptSchema = z.strictObject({ agents: z.record(z.string(), steps) });

export type Script = z.output<typeof scriptSchema>;
export type ScriptStep = z.output<typeof step>;

/** Where a step stands in the script: `agents[agent][index]`. */
export interface StepPlace {
  agent: string;
  index: number;
}

export interface ScriptOptions {
  /** Sees every request, with the step that answers it if there is one. */
  onRequest?: (request: ModelRequest, place: StepPlace | undefined) => void;
  id?: string;
  contextWindow?: number;
}

export interface ScriptedModel extends Model {
  /** The steps that no request has reached, or that have repeats left. */
  readonly unusedSteps: StepPlace[];
  /** Whether the script names this caller, even if its steps are used up. */
  plays(caller: ModelCaller): boolean;
}

export function loadScript(file: string): Promise<Script> {
  return readYamlFile(file, scriptSchema);
}

/** A model that plays a script. Its reply depends only on the request, so it survives retries and changes of worker. */
export function scriptedModel(script: z.input<typeof scriptSchema>, options: ScriptOptions = {}): ScriptedModel {
  const { id = "script", contextWindow = DEFAULT_CONTEXT_WINDOW, onRequest } = options;
  const agents = new Map(Object.entries(scriptSchema.parse(script).agents));
  const used = new Set<ScriptStep>();

  function choose(request: ModelRequest): ScriptStep {
    const { caller } = request;
    if (caller.purpose === "summary") {
      onRequest?.(request, undefined);
      return { say: `${caller.agent} has replied ${caller.replies} times.` };
    }
    const agent = keysFor(caller).find((key) => agents.has(key)) ?? "";
    const list = agents.get(agent) ?? [];
    const index = stepIndex(list, caller.replies);
    const chosen = list[index];
    onRequest?.(request, chosen && { agent, index });
    if (!chosen) {
      const has = agent
        ? `its steps under "${agent}" are used up`
        : `it has steps only for: ${[...agents.keys()].join(", ") || "nobody"}`;
      throw new ModelError(
        "script_exhausted",
        `The script has no reply ${caller.replies + 1} for ${caller.agent}: ${has}.`,
      );
    }
    if (chosen.repeat === "forever" || stepIndex(list, caller.replies + 1) !== index) used.add(chosen);
    return chosen;
  }

  return {
    id,
    contextWindow,
    get unusedSteps(): StepPlace[] {
      return [...agents].flatMap(([agent, list]) =>
        list.flatMap((one, index) => (used.has(one) ? [] : [{ agent, index }])),
      );
    },
    plays: (caller) => keysFor(caller).some((key) => agents.has(key)),
    async complete(request: ModelRequest): Promise<ModelReply> {
      request.signal.throwIfAborted();
      return play(choose(request), request);
    },
  };
}

/** From the most specific to the least. */
function keysFor({ agent, thread = agent, subsession, depth }: ModelCaller): string[] {
  const names = subsession ? [`${agent}#${subsession}`, agent] : [agent];
  return [...(thread === agent ? [] : [thread]), ...names.flatMap((name) => [`${name}@${depth}`, name]), "*"];
}

function stepIndex(list: readonly ScriptStep[], replies: number): number {
  let covered = 0;
  return list.findIndex(({ repeat = 1 }) => {
    covered += repeat === "forever" ? Number.POSITIVE_INFINITY : repeat;
    return replies < covered;
  });
}

async function play(step: ScriptStep, request: ModelRequest): Promise<ModelReply> {
  const { caller, messages, signal, onText } = request;
  if (step.delay) await sleep(duration.parse(step.delay), undefined, { signal }).catch(() => signal.throwIfAborted());
  if (step.fail) throw new ModelError(relayed(step.fail.code ?? "model_failed"), step.fail.message);

  const fill = <Value>(value: Value): Value => (step.literal ? value : (quoteInto(value, messages) as Value));
  const calls = [step.call ?? {}, ...(step.calls ?? [])].flatMap((one) => Object.entries(one));
  const said = {
    text: fill(step.say ?? ""),
    calls: calls.map(([name, args], index) => ({
      id: `call_${caller.replies + 1}_${index + 1}`,
      name,
      args: fill(args ?? {}),
    })),
  };
  for (const line of said.text.match(/[^\n]*\n|[^\n]+/g) ?? []) onText?.(line);
  return { ...said, cutOff: step.cut_off ?? false, usage: estimateUsage({ messages }, said) };
}

const PLACEHOLDER = /\{\{\s*(message|result|results)(?:\[(\d+)\])?\s*(?:\|\s*head\((\d+)\)\s*)?\}\}/g;

/** Fills the placeholders in every string of a value. Quoted text is not searched for more. */
function quoteInto(value: unknown, messages: readonly Message[]): unknown {
  if (Array.isArray(value)) return value.map((item) => quoteInto(item, messages));
  if (typeof value === "object" && value !== null) {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, quoteInto(item, messages)]));
  }
  if (typeof value !== "string") return value;
  return value.replace(PLACEHOLDER, (placeholder, name: string, index?: string, lines?: string) => {
    const texts = quotable(name, messages);
    const quoted = index === undefined ? texts : texts.slice(Number(index), Number(index) + 1);
    if (quoted.length === 0)
      throw new ModelError("script_invalid", `The script quotes ${placeholder}, but there is none yet.`);
    return quoted.map((one) => (lines ? one.split("\n", Number(lines)).join("\n") : one)).join("\n\n");
  });
}

/** The latest user message, the latest tool result, or the results of the latest reply that called tools. */
function quotable(name: string, messages: readonly Message[]): string[] {
  const end = messages.findLastIndex(({ role }) => role === (name === "message" ? "user" : "tool"));
  if (end < 0) return [];
  const start = name === "results" ? messages.findLastIndex(({ role }, at) => at < end && role !== "tool") + 1 : end;
  return messages.slice(start, end + 1).map((message) => message.text);
}
