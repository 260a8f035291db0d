import { type Command, InvalidArgumentError } from "commander";
import { examples, lazily, wholeNumber } from "./declare.js";

export const DRY_RUN_HELP = "change nothing outside the session, and show what would have been written";

export function declareRun(program: Command): void {
  const command = program
    .command("run")
    .summary("run a flow or an agent in this directory")
    .description(
      "Run a flow or an agent, with this directory as its checkout. Progress goes to standard error and the answer " +
        "to standard output. At a terminal it asks in place; elsewhere it leaves the session waiting.",
    )
    .argument("<flow>", "a flow or agent file, a catalog id, or a reference such as chat or developer/v1")
    .requiredOption("-g, --goal <text>", "what to do")
    .option("--catalog <dir>", "the agents and flows that it includes or starts (default: `catalog` in duet.yml)")
    .option("--project <path>", "where it runs (default: the git remote on GITLAB_URL, else a local project)")
    .option("--user <name>", "run as this user, under their access rules (default: the local owner)")
    .option("-y, --yes", "approve every tool call");
  withStartOptions(command)
    .option("--json", "print one {id, status, answer, error} in place of the answer")
    .addHelpText("after", "\nExit status: 0 finished, 1 failed or stopped, 2 usage, 3 left waiting, 130 Ctrl-C.")
    .addHelpText(
      "after",
      examples(
        'duet run flow.yml --catalog agents --goal "Review the parser"',
        'duet run chat --goal "What does this repository do?"',
        'duet run 100 --user developer --project acme/app --goal "Drop the old form"',
        "duet run triage.yml --goal Triage --context issue=@issue.json --yes --json",
      ),
    )
    .action(lazily(() => import("../run.js"), "run"));
}

/** Adds the options that every command which starts a session has. */
export function withStartOptions(command: Command): Command {
  return command
    .option("--dry-run", DRY_RUN_HELP)
    .option("--context <category=value>", "additional context, as JSON or @FILE; may be repeated", addContext)
    .option("--budget-tokens <n>", "the most tokens for the session and those that it starts", wholeNumber)
    .option("--budget-model-calls <n>", "the most model calls for them", wholeNumber)
    .option("--budget-time <duration>", "the longest time for them, such as 10m");
}

function addContext(text: string, earlier: [string, string][] = []): [string, string][] {
  const [, category, value] = /^\s*([^=\s]+)\s*=(.*)$/s.exec(text) ?? [];
  if (category && value !== undefined) return [...earlier, [category, value]];
  throw new InvalidArgumentError("It must be CATEGORY=JSON or CATEGORY=@FILE.");
}
