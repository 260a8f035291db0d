import type { OpenRequest } from "../../client.js";
import type { Path } from "../../flow/yaml.js";
import { type ScriptedModel, scriptedModel } from "../../models/scripted-model.js";
import type { Tool, ToolContext } from "../../tools/tool.js";
import type { PersonAnswer, ScriptedResult, Scripts } from "./format.js";
import { matches } from "./match.js";

export interface Unused {
  path: Path;
  message: string;
}

/** One session's scripts, and which of their entries have been used. */
export class SessionScripts {
  readonly model: ScriptedModel;
  readonly children: SessionScripts[];
  readonly #used = new Set<ScriptedResult | PersonAnswer>();
  /**
   * The result chosen for each call. A call that waits for a child session runs several times, and must get the same
   * result each time.
   */
  readonly #results = new Map<string, ScriptedResult | undefined>();

  constructor(
    readonly scripts: Scripts,
    readonly path: Path = [],
  ) {
    this.model = scriptedModel({ agents: scripts.agents ?? {} });
    this.children = (scripts.children ?? []).map(
      (child, index) => new SessionScripts(child, [...path, "children", index]),
    );
  }

  /**
   * Takes the first unused result that fits the call. A result that names arguments is preferred to one that does not.
   */
  takeResult(tool: string, { agent, args }: ToolContext["asked"], callKey: string): ScriptedResult | undefined {
    const fitting = (this.scripts.tools?.[tool] ?? []).filter(
      (one) => !this.#used.has(one) && (one.agent ?? agent) === agent && fits(one.args, args),
    );
    const result = this.#results.get(callKey) ?? fitting.find((one) => one.args !== undefined) ?? fitting[0];
    this.#results.set(callKey, result);
    return this.#take(result);
  }

  /**
   * For a call that a model has made unforeseen. A read that was scripted can be made again, and by any agent. A model
   * words a write anew each time, so that gets the tool's last result whatever its arguments.
   */
  nearestResult({ name, effect }: Tool, { args }: ToolContext["asked"]): ScriptedResult | undefined {
    return this.scripts.tools?.[name]?.findLast((one) => effect === "write" || fits(one.args, args));
  }

  takeAnswer({ agent, text, tool }: OpenRequest): PersonAnswer | undefined {
    return this.#take(
      this.scripts.answers?.find(
        (one) =>
          !this.#used.has(one) &&
          fits(one.to, agent) &&
          fits(one.question, text) &&
          fits(one.tool, tool?.name) &&
          fits(one.args, tool?.args),
      ),
    );
  }

  /**
   * The first unused entry of each script. The later ones are not reported, since they are unused for the same reason.
   */
  get unused(): Unused[] {
    const { tools = {}, answers = [] } = this.scripts;
    const first = (list: readonly (ScriptedResult | PersonAnswer)[], at: Path, noun: string): Unused[] => {
      const index = list.findIndex((one) => !this.#used.has(one));
      return index < 0 ? [] : [{ path: [...this.path, ...at, index], message: `${noun} ${index + 1} was never used.` }];
    };
    const replies = this.model.unusedSteps.filter(({ agent }, at, all) => all[at - 1]?.agent !== agent);
    return [
      ...replies.map(({ agent, index }) => ({
        path: [...this.path, "agents", agent, index],
        message: `Reply ${index + 1} of ${agent} was ${this.scripts.agents?.[agent]?.[index]?.repeat ? "not used up" : "never used"}.`,
      })),
      ...Object.entries(tools).flatMap(([tool, list]) => first(list, ["tools", tool], `${tool}'s result`)),
      ...first(answers, ["answers"], "Answer"),
    ];
  }

  get all(): SessionScripts[] {
    return [this, ...this.children.flatMap((child) => child.all)];
  }

  #take<One extends ScriptedResult | PersonAnswer>(one: One | undefined): One | undefined {
    if (one) this.#used.add(one);
    return one;
  }
}

function fits(expected: unknown, actual: unknown): boolean {
  return expected === undefined || matches(expected, actual);
}
