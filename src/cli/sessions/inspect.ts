import { givenInputs, goalHeading, isForCaller, rejectionText } from "../../api/reading.js";
import type { Entry, RemoteSessions, SessionDetail, Spend } from "../../client.js";
import { ENDED } from "../../core/protocol.js";
import { cachedShare, costText } from "../../core/usage.js";
import { DuetError, isRefusal } from "../../errors.js";
import { type AccountOptions, withAccount } from "../account.js";
import { brief, counted, print, printJson, table, timestamp } from "../output.js";
import { milliseconds } from "../settings.js";
import { BLANK, write } from "../terminal/lines.js";
import { findSession } from "./find.js";
import { titleOf, treeOf, waysToAnswer } from "./outcome.js";
import { requestLines } from "./questions.js";
import { TranscriptPrinter } from "./transcript.js";
import { withheldLines } from "./withheld.js";

export function show(id: string, options: AccountOptions & { full?: boolean }): Promise<void> {
  return withAccount({ ...options, temporalOptional: true }, async ({ sessions }) => {
    const session = await sessions.show((await findSession(sessions, id)).id);
    const entries = await sessions.entries(session.id);
    if (options.json) return printJson({ ...session, entries });

    const section = (title: string, text: string): void => {
      write(process.stdout, [BLANK, { text: title, style: "bold" }]);
      print(text);
    };
    write(process.stdout, [{ text: `Session ${session.id}: ${titleOf(session)}`, style: "bold" }]);
    print(table(factsOf(session), "  "));
    write(process.stdout, [
      BLANK,
      { text: goalHeading(session), style: "bold" },
      { text: session.goal.trim(), indent: 2 },
    ]);
    await showInputs(sessions, session);
    showTranscript(session, entries, options.full);
    write(process.stdout, await withheldLines(sessions, session, options.full));
    if (session.usage.modelCalls > 0) section("Usage", table(usageOf(session), "  "));
    if (session.children.length > 0) section("Chained sessions", table(treeOf(session), "  "));
    if (session.rejection) section("Why it ended", `  ${rejectionText(session.rejection)}`);
    else if (session.error) section(`Why it ${session.status}`, `  ${session.error.code}: ${session.error.message}`);
    if (session.requests.length > 0) {
      write(
        process.stdout,
        session.requests.flatMap((request) => requestLines(session, request, true)),
      );
      const ways = waysToAnswer(session, options).map((command) => [command]);
      if (ways.length > 0) section("Answer it with", table(ways, "  "));
      if (!session.requests.every((request) => isForCaller(session, request))) print("\nIt waits for somebody else.");
    }
  });
}

export function prune(options: AccountOptions & { olderThan: string; dryRun?: boolean }): Promise<void> {
  const { olderThan, dryRun } = options;
  if (/^[\d.]+ *m?$/i.test(olderThan) && Number.parseFloat(olderThan) > 0)
    throw new DuetError("usage", `--older-than needs a clear unit, as in 90d, 12h or 30min, not "${olderThan}".`);
  const olderThanMs = /^0+[a-z]*$/.test(olderThan) ? 0 : milliseconds("--older-than", olderThan);
  return withAccount({ ...options, temporalOptional: true }, async ({ sessions }) => {
    const ids = await sessions.prune({ olderThanMs, dryRun });
    if (options.json) return printJson(ids);
    const which = ids.length > 0 ? `: ${brief(ids.join(", "), 200)}` : "";
    print(`${dryRun ? "Would delete" : "Deleted"} ${counted(ids.length, "session")}${which}.`);
  });
}

function factsOf(session: SessionDetail): string[][] {
  const { forkedFrom: fork, parentId } = session;
  const facts = {
    Status: session.status,
    User: session.user,
    [session.container.kind === "project" ? "Project" : "Group"]: session.container.path,
    Runtime: session.runtime,
    Directory: session.directory,
    Model: session.model,
    Started: `${timestamp(session.createdAt)}${parentId ? `, by session ${parentId}` : ""}`,
    Updated: timestamp(session.updatedAt),
    "Fork of": fork && `session ${fork.sessionId} at step ${fork.step}`,
    Workflow: session.workflowId,
    Page: session.webUrl,
  };
  return Object.entries(facts).flatMap(([name, value]) => (value ? [[name, value]] : []));
}

/** A flow that no longer compiles has no outline, and the rest of its session is still worth showing. */
async function showInputs(sessions: RemoteSessions, { id, subject }: SessionDetail): Promise<void> {
  const outline = subject.type === "flow" ? await sessions.outline(id).catch(unlessRefused) : undefined;
  const lines = givenInputs(outline).map(({ name, value }) => ({ text: `${name}: ${value}`, indent: 2 }));
  if (lines.length > 0) write(process.stdout, [BLANK, { text: "Inputs", style: "bold" }, ...lines]);
}

function unlessRefused(error: unknown): undefined {
  if (!isRefusal(error)) throw error;
}

function showTranscript({ id, status }: SessionDetail, entries: readonly Entry[], full?: boolean): void {
  const printer = new TranscriptPrinter(id, { steps: true, full });
  const lines = entries.flatMap((entry) => printer.add(entry));
  if (ENDED.includes(status)) lines.push(...printer.doubts());
  if (lines.length === 0) return;
  const margin = Math.max("Step".length, String(entries.at(-1)?.step).length) + 2;
  write(process.stdout, [BLANK, { text: `${"Step".padStart(margin - 2)}  Transcript`, style: "bold" }]);
  write(process.stdout, lines[0]?.text ? lines : lines.slice(1), margin);
}

function usageOf({ usage }: SessionDetail): string[][] {
  const row = (name: string, spend: Spend): string[] => [
    name,
    ...[spend.modelCalls, spend.inputTokens, spend.outputTokens].map((count) => count.toLocaleString("en-US")),
    cachedShare(spend),
    costText(spend) ?? "unknown",
  ];
  return [
    ["AGENT", "MODEL CALLS", "TOKENS IN", "TOKENS OUT", "CACHED", "COST"],
    ...usage.agents.map((spend) => row(spend.agent, spend)),
    ...(usage.agents.length > 1 ? [row("Total", usage)] : []),
  ];
}
