import { randomBytes } from "node:crypto";
import type { Session } from "../../core/session.js";
import { DuetError } from "../../errors.js";
import type { HostOptions } from "../../turn/host.js";
import type { ScriptPlayer } from "./script-player.js";

const PREFIX = "script:case-";

/**
 * Tells a worker which case a session belongs to. Each case gives its session a model name of its own, which child
 * sessions inherit. A session with any other model is left as it is.
 */
export class Players {
  readonly #byModel = new Map<string, ScriptPlayer>();

  readonly hooks: HostOptions = {
    model: (session) => this.#of(session)?.model(session.id),
    interceptTool: (tool, session) => this.#of(session)?.tool(tool, session.id) ?? tool,
    surroundings: (session) => this.#of(session)?.surroundings(session.id),
  };

  /** Returns the model name for the case's session. */
  add(player: ScriptPlayer): string {
    const model = `${PREFIX}${randomBytes(6).toString("hex")}`;
    this.#byModel.set(model, player);
    return model;
  }

  remove(model: string): void {
    this.#byModel.delete(model);
  }

  #of({ model = "" }: Session): ScriptPlayer | undefined {
    const player = this.#byModel.get(model);
    if (player || !model.startsWith(PREFIX)) return player;
    throw new DuetError("case_ended", "The session's case has ended.");
  }
}
