import { join } from "shlex";
import type { SessionDetail, SessionView } from "../../client.js";
import { batchesOf } from "../../core/protocol.js";
import { spendText } from "../../core/usage.js";
import { codeOf, messageOf } from "../../errors.js";
import type { AccountOptions } from "../account.js";
import { brief, printJson } from "../output.js";

/** Prints the result for `--json`. A waiting session also has its open requests. */
export function printOutcome({ id, status, answer, error, requests }: SessionView): void {
  printJson({ id, status, answer: answer ?? null, error: error ?? null, ...(requests.length > 0 && { requests }) });
}

/**
 * Runs a command. If it fails before there is a session, `--json` still prints one object, so that a program can rely
 * on that.
 */
export async function reportingRefusal<Result>(options: AccountOptions, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    if (options.json)
      printJson({
        id: null,
        status: "failed",
        answer: null,
        error: { code: codeOf(error), message: messageOf(error) },
      });
    throw error;
  }
}

/** Builds a command for the user to paste. It has the options that reach the same installation as this command did. */
export function commandFor({ config, dataDir, user, server }: AccountOptions, ...words: (string | number)[]): string {
  const flags = Object.entries({ "--config": config, "--data-dir": dataDir, "--user": user, "--server": server });
  return join([
    // Under `npm start` or npx, `duet` may not be on the person's own path.
    ...(process.env.npm_command ? ["npx", "duet"] : ["duet"]),
    "sessions",
    ...words.map(String),
    ...flags.flatMap(([flag, value]) => (value ? [flag, value] : [])),
  ]);
}

/** The commands with which the caller can answer a session's open requests. */
export function waysToAnswer({ id, requests, may }: SessionView, options: AccountOptions): string[] {
  if (!may.answer) return [];
  const isAmbiguous = batchesOf(requests).length > 1;
  const named = isAmbiguous ? requests : requests.slice(0, 1);
  return named.flatMap(({ kind, requestId }) => {
    const which = isAmbiguous ? ["--request", requestId] : [];
    if (kind === "input") return [commandFor(options, "input", id, ...which, "YOUR REPLY")];
    return (may.approve ? ["approve", "reject"] : ["reject"]).map((verb) => commandFor(options, verb, id, ...which));
  });
}

export function titleOf({ subject, dryRun }: Pick<SessionView, "subject" | "dryRun">): string {
  return [brief(subject.name, 40), subject.version, dryRun && "(dry run)"].filter(Boolean).join(" ");
}

/** A row for the session and for each that it started, under its parent. */
export function treeOf(session: SessionDetail, own = "", below = ""): string[][] {
  const { id, status, usage, goal, error, children } = session;
  return [
    [`${own}${id}`, titleOf(session), status, spendText(usage), brief(error?.message ?? goal, 40)],
    ...children.flatMap((child, at) =>
      at === children.length - 1
        ? treeOf(child, `${below}└─ `, `${below}   `)
        : treeOf(child, `${below}├─ `, `${below}│  `),
    ),
  ];
}
