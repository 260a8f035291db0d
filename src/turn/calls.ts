import { type CallRef, type EntryBody, type NewEntry, type Result, SHARED } from "../core/entries.js";
import type { ToolCall } from "../core/model.js";
import type { TurnEnd } from "../core/protocol.js";
import { MARK } from "../core/redact.js";
import type { ToolDetails } from "../core/tool-details.js";
import { classify } from "../error-codes.js";
import { DuetError, isRefusal, messageOf, ToolError } from "../errors.js";
import { cleanDetails } from "../tools/details.js";
import { cleanOutput } from "../tools/output.js";
import { parseArguments } from "../tools/registry.js";
import { Suspended } from "../tools/start-flow.js";
import type { Tool, ToolContext } from "../tools/tool.js";
import { type ApprovalRule, needsApproval } from "./approval.js";
import { groupsOf, skipped } from "./call-order.js";
import type { TurnJournal } from "./journal.js";
import { callRef, type Exchange, type Thread } from "./thread.js";
import type { Recorded } from "./tool-context.js";
import type { Toolbox } from "./toolbox.js";
import type { Turn } from "./turn.js";

type Calling = Pick<Turn, "session" | "config" | "journal" | "control" | "tools">;

interface Ready {
  ref: CallRef;
  tool: Tool;
  /** The arguments as the model wrote them. These are what a person is shown. */
  args: Record<string, unknown>;
  input: unknown;
}

export interface CallRules {
  toolbox: Toolbox;
  approval?: ApprovalRule;
  inOrder?: boolean;
}

export function failed(call: CallRef, code: string, text: string): Result {
  return { kind: "result", call, ok: false, code, text };
}

export const CUT_OFF = "Not run: the reply was cut off for its length.";

/**
 * Gives every call of a reply the same refusal as its result. A `message` is added after the results, for the model.
 */
export async function refuseCalls(
  journal: TurnJournal,
  { reply }: Exchange,
  code: string,
  refusal: string,
  message?: string,
): Promise<void> {
  const results = reply.calls.map((_, index) => failed(callRef(reply, index), code, refusal));
  await journal.append(message ? [...results, { kind: "message", from: "engine", text: message }] : results);
}

/** Gives every call of a reply its result, or returns what the turn has to wait for first. */
export async function settleCalls(turn: Calling, exchange: Exchange, rules: CallRules): Promise<TurnEnd | undefined> {
  const { reply, results } = exchange;
  const open = reply.calls.flatMap((call, index) =>
    results.has(callRef(reply, index)) ? [] : [prepare(call, callRef(reply, index), rules.toolbox)],
  );
  const invalid = open.filter((call): call is Result => "kind" in call);
  let ready = open.filter((call): call is Ready => "tool" in call);

  const asked = turn.journal.thread.requests.length > 0;
  const gated = asked ? [] : ready.filter(({ tool, args }) => needsApproval(turn, tool, args, rules.approval));
  if (gated.length > 0 && invalid.length > 0) {
    // If some calls are invalid, the others are cancelled too, so that nobody is asked to approve half of a plan.
    const cancelled = ready.map(({ ref }) =>
      failed(ref, "cancelled", "Not run, because another call in this reply was invalid."),
    );
    await turn.journal.append([...invalid, ...cancelled]);
    return undefined;
  }
  if (gated.length > 0) await ask(turn, gated, await previewsOf(turn, ready));
  if (turn.journal.thread.unanswered.length > 0) return turn.journal.asks();

  const refusals = refusalsOf(turn.journal.thread, ready);
  ready = ready.filter(({ ref }) => !refusals.some(({ call }) => call === ref));
  const resumed: NewEntry[] =
    asked && turn.journal.shared.status !== "Execution"
      ? [{ thread: SHARED, kind: "flow_status", status: "Execution" }]
      : [];
  if (invalid.length + refusals.length + resumed.length > 0)
    await turn.journal.append([...invalid, ...refusals, ...resumed]);

  for (const group of rules.inOrder ? ready.map((call) => [call]) : groupsOf(ready)) {
    const skips = group.flatMap(
      ({ ref, tool }) => (tool.effect === "write" && skipped(ref, exchange, rules.toolbox)) || [],
    );
    if (skips.length > 0) await turn.journal.append(skips);
    const waits = await runTogether(
      turn,
      exchange,
      group.filter(({ ref }) => !results.has(ref)),
    );
    const starts = waits.flatMap(({ start }) => start ?? []);
    if (starts.length > 0) return { kind: "starts", children: starts };
    if (waits.length > 0) return { kind: "awaits", children: waits.map(({ sessionId }) => sessionId) };
  }
  return undefined;
}

/** Runs one group of calls, and resolves to those that have to wait for another session. */
async function runTogether(turn: Calling, exchange: Exchange, group: readonly Ready[]): Promise<Suspended[]> {
  const waits: Suspended[] = [];
  const runInOrder = async (calls: readonly Ready[]): Promise<void> => {
    for (const call of calls) {
      const suspended = await execute(turn, exchange, call);
      if (suspended) return void waits.push(suspended);
    }
  };
  // The plan's tools need no privilege. A change to the plan builds on the one before it, so they share one lane.
  const lanes = [
    group.filter(({ tool }) => !tool.privilege),
    ...group.flatMap((call) => (call.tool.privilege ? [[call]] : [])),
  ];
  // Every call gets to journal its result before a failure of one ends the turn.
  const run = (): Promise<PromiseSettledResult<void>[]> => Promise.allSettled(lanes.map(runInOrder));
  const sharesFiles =
    turn.journal.visit.delegation?.concurrent && group.some(({ tool }) => turn.tools.needsWorkspace(tool.name));
  const outcomes = await (sharesFiles ? turn.tools.withFilesAlone(run) : run());
  const failure = outcomes.find((outcome) => outcome.status === "rejected");
  if (failure) throw failure.reason;
  return waits;
}

function prepare({ name, args }: ToolCall, ref: CallRef, toolbox: Toolbox): Ready | Result {
  const { tool, options } = toolbox.get(name) ?? {};
  if (!tool) {
    const available =
      toolbox.size > 0 ? `Your tools are: ${[...toolbox.keys()].join(", ")}.` : "You have no other tools.";
    return failed(ref, "unknown_tool", `The tool "${name}" was not found. ${available}`);
  }
  if (typeof args === "string")
    return failed(ref, "invalid_arguments", `The arguments of ${name} must be a JSON object.`);
  const asSent = parseArguments(tool, args);
  const parsed =
    "error" in asSent || Object.keys(options ?? {}).length === 0
      ? asSent
      : parseArguments(tool, { ...args, ...options });
  return "error" in parsed ? failed(ref, "invalid_arguments", parsed.error) : { ref, tool, args, input: parsed.input };
}

/** What each write would do, in the order written, so that an edit is shown on top of the edits before it. */
async function previewsOf(turn: Calling, calls: readonly Ready[]): Promise<Map<CallRef, ToolDetails | undefined>> {
  const previews = new Map<CallRef, ToolDetails | undefined>();
  const drafts = new Map<string, Buffer>();
  for (const { ref, tool, input } of calls) {
    // A call that cannot be previewed is still put to the person, who then sees only its arguments.
    const preview = await tool
      .preview?.(input, { ...turn.tools.contextOf(ref, new Date()), drafts })
      .catch(() => undefined);
    previews.set(ref, preview && cleanDetails([preview], turn.journal.secrets));
  }
  return previews;
}

async function ask(
  turn: Calling,
  gated: readonly Ready[],
  previews: Map<CallRef, ToolDetails | undefined>,
): Promise<void> {
  const requests = gated.map(
    ({ ref, tool: { name }, args }): EntryBody => ({
      kind: "request",
      type: "tool_approval",
      agent: turn.journal.visit.agent,
      text: `${name} ${JSON.stringify(args)}`,
      tool: { call: ref, name, args },
      preview: previews.get(ref),
    }),
  );
  await turn.journal.append(
    [...requests, { thread: SHARED, kind: "flow_status", status: "tool_call_approval_required" }],
    {
      steps: 1,
    },
  );
  turn.control.did(`ask to approve ${gated.map(({ tool }) => tool.name).join(", ")}`);
}

/**
 * The results for the calls that a person rejected. If they rejected every call that they were asked about, the reply's
 * other calls are refused too.
 */
function refusalsOf(thread: Thread, ready: readonly Ready[]): Result[] {
  const rejected = thread.requests.filter(({ seq }) => thread.answers.get(seq)?.event !== "approve");
  const all = rejected.length > 0 && rejected.length === thread.requests.length;
  return ready
    .filter(({ ref }) => all || rejected.some(({ tool }) => tool?.call === ref))
    .map(({ ref }) =>
      failed(ref, "rejected", "The user refused this call, so it did not run. Do not repeat it unless they ask."),
    );
}

async function execute(turn: Calling, exchange: Exchange, { ref, tool, input }: Ready): Promise<Suspended | undefined> {
  const interrupted = exchange.intents.get(ref);
  // Setup comes before the intent, so that a worker lost during a long setup does not leave the command in doubt.
  if (!interrupted) await turn.tools.setUpFor(tool.name);
  const began = performance.now();
  turn.control.doing(tool.name);
  if (tool.effect === "write") {
    await turn.tools.authorize().catch((error: unknown) => {
      if (!isRefusal(error)) throw error;
      throw new DuetError(
        "access_revoked",
        `${turn.journal.visit.agent} may no longer call ${tool.name}. ${error.message}`,
      );
    });
    if (!interrupted) await turn.journal.append([{ kind: "intent", call: ref }]);
  }

  const recorded: Recorded = { details: [] };
  const context = turn.tools.contextOf(ref, new Date(exchange.intents.get(ref)?.at ?? Date.now()), recorded);
  const clean = (text: string): string => {
    const shown = cleanOutput(text, tool.output, turn.journal.secrets);
    if (shown.split(MARK).length > text.split(MARK).length) recorded.masked = true;
    return shown;
  };
  let result: Result;
  try {
    result = {
      kind: "result",
      call: ref,
      ok: true,
      text: clean(await runOnce(tool, input, context, interrupted !== undefined)),
    };
  } catch (error) {
    if (error instanceof Suspended) return error;
    turn.control.signal.throwIfAborted();
    const code = error instanceof DuetError ? error.code : "tool_failed";
    if (!(error instanceof ToolError) && classify(code).inSession !== "reported") throw error;
    const output = error instanceof ToolError && error.output !== undefined ? clean(error.output) : undefined;
    result = { ...failed(ref, code, [clean(messageOf(error)), output].filter(Boolean).join("\n")), output };
  }
  const ms = Math.round(performance.now() - began);
  turn.control.measured({ kind: "tool", tool: tool.name, ms, error: result.code });
  const planned: NewEntry[] = recorded.plan ? [{ thread: SHARED, kind: "plan", tasks: recorded.plan }] : [];
  const details = cleanDetails(recorded.details, turn.journal.secrets);
  await turn.journal.append([{ ...result, details, masked: recorded.masked, ms }, ...planned], {
    unsynced: tool.effect === "read",
  });
  turn.control.did(`${tool.name}: ${result.code ?? "ok"}, ${ms} ms`);
  return undefined;
}

/**
 * Runs a tool. A write that may already have happened is not made again: Duet looks for its effect, or reports that the
 * outcome is unknown.
 */
async function runOnce(tool: Tool, input: unknown, context: ToolContext, interrupted: boolean): Promise<string> {
  let cause = "The worker stopped during the call.";
  if (!interrupted || tool.repeatable) {
    try {
      return await tool.run(input, context);
    } catch (error) {
      if (!(error instanceof DuetError) || error.code !== "outcome_unknown") throw error;
      cause = error.message;
    }
  }
  const found = await tool.recover?.(input, context).catch(() => undefined);
  if (found !== undefined) return found;
  throw new DuetError(
    "outcome_unknown",
    `${cause} It is unknown whether ${tool.name} took effect. Check before you repeat it.`,
  );
}
