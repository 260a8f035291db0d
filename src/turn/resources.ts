import type { Config } from "../config/index.js";
import type { Message } from "../core/model.js";
import type { Session } from "../core/session.js";
import { DuetError } from "../errors.js";
import { type Services, withConfig } from "../sessions/services.js";
import type { Tool } from "../tools/tool.js";
import type { Host } from "./host.js";
import { outsideTools } from "./toolbox.js";
import type { TurnModels } from "./turn.js";

/** What a worker lends to one session. This is the only place where the worker's options can replace any of it. */
export interface Resources extends Pick<TurnModels, "now" | "onPrompt"> {
  services: Services;
  /** The session as its tools see it. */
  session: Session;
  /** The session as its prompts show it. */
  shown: Session;
  outsideTools: typeof outsideTools;
  intercept(tool: Tool): Tool;
}

/** What the worker option `surroundings` puts in place of a session's real resources. */
export interface Surroundings {
  /** Replaces the worker's settings, GitLab and projects. */
  config: Config;
  /** Replaces the checkout. */
  directory: string;
  /** Replaces the tools of MCP servers and of a connected client. */
  outsideTools: readonly Tool[];
  /** What prompts show as the time. They also show 1 as the session's id, so that every run renders the same text. */
  now: number;
  /** Sees the rendered prompt of a thread's reply, counted from 0. */
  onPrompt(thread: string, reply: number, messages: readonly Message[]): void;
}

export function resourcesOf({ services, options }: Host, session: Session): Resources {
  const intercept = (tool: Tool): Tool => options.interceptTool?.(tool, session) ?? tool;
  const own = options.surroundings?.(session);
  // A flow test's session is not dry, so it must never meet the real GitLab, as it would after a retry.
  if (!own && session.evaluation && !session.dryRun) throw new DuetError("case_ended", "The session's case has ended.");
  if (!own) return { services, session, shown: session, now: Date.now, onPrompt() {}, outsideTools, intercept };
  return {
    services: withConfig(services, own.config),
    session: { ...session, directory: session.directory ?? own.directory },
    shown: { ...session, id: 1, createdAt: own.now },
    now: () => own.now,
    onPrompt: (thread, reply, messages) => own.onPrompt(thread, reply, messages),
    outsideTools: async () => ({ served: [], brought: own.outsideTools }),
    intercept,
  };
}
