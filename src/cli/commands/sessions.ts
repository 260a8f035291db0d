import { type Command, InvalidArgumentError } from "commander";
import { STATUSES, type Status } from "../../core/protocol.js";
import { accountGroup, examples, lazily, wholeNumber } from "./declare.js";
import { DRY_RUN_HELP, withStartOptions } from "./run.js";

const inspecting = (): Promise<typeof import("../sessions/inspect.js")> => import("../sessions/inspect.js");
const driving = (): Promise<typeof import("../sessions/drive.js")> => import("../sessions/drive.js");

const FALLBACK_HELP =
  "\nIf no worker serves the session, this command does, until the session ends (exit status 0, or 1 if it failed)\n" +
  "or waits for a person (3).";

export function declareSessions(program: Command): void {
  const sessions = accountGroup(program, "sessions")
    .description("start, list, watch and answer sessions")
    .addHelpText(
      "after",
      examples("duet sessions list --waiting", "duet sessions follow 7", "duet sessions approve 7"),
    );

  const about = (name: string, description: string): Command =>
    sessions.command(name).description(description).argument("<id>", "a session's id, or its Temporal workflow id");
  const drives = (name: string, description: string): Command =>
    about(name, description)
      .option("--json", "print one {id, status, answer, error}")
      .addHelpText("after", FALLBACK_HELP);
  const continues = (name: string, description: string): Command =>
    drives(name, description).option("-f, --follow", "then follow the session");
  const answers = (name: string, description: string): Command =>
    continues(name, description).option("--request <id>", "answer only this request, and fail if it is not open");

  const start = sessions
    .command("start")
    .description("start a session on the server, and print its id")
    .argument("<flow>", "a catalog id, or a reference such as chat or developer/v1")
    .requiredOption("-g, --goal <text>", "what to do")
    .option(
      "--project <path>",
      "where it runs (default: the git remote on GITLAB_URL, else the catalog item's project)",
    )
    .option("--branch <name>", "the branch to check out (default: the project's default branch)");
  withStartOptions(start)
    .option("-f, --follow", "then follow the session")
    .option("--json", "print one {id, status, answer, error}")
    .addHelpText(
      "after",
      examples(
        'duet sessions start 100 --goal "Check the release"',
        'duet sessions start developer/v1 --project acme/app --goal "Fix #7" --server https://duet.example.com',
      ),
    )
    .action(lazily(() => import("../sessions/start.js"), "start"));

  sessions
    .command("list")
    .description("list sessions, newest first")
    .option("--status <list>", `only these, with commas between: ${STATUSES.join(", ")}`, statuses)
    .option("--waiting", "only those that wait for a person")
    .option("--no-idle-chats", "without the chats that only wait for their next message")
    .option("--search <text>", "only those with these words in their goal, name, project or user, in any case")
    .option("--shared", "only other people's")
    .option("--project <path>", "only those in this project")
    .option("--limit <n>", "how many", wholeNumber, 20)
    .option("--before <id>", "only those older than this one", wholeNumber)
    .option("--json", "print an array of sessions")
    .addHelpText("after", examples("duet sessions list --status failed,stopped --project acme/app"))
    .action(lazily(() => import("../sessions/list.js"), "list"));

  about("show", "show a session's transcript, usage and chained sessions")
    .option("--full", "with tool calls' whole arguments and results")
    .option("--json", "print the session, with its journal as `entries`")
    .addHelpText("after", examples("duet sessions show 7 --full"))
    .action(lazily(inspecting, "show"));

  drives("follow", "watch a session and, at a terminal, answer it in place")
    .option("--to-end", "never ask, and stay while the session waits for a person")
    .addHelpText("after", examples("duet sessions follow 7"))
    .action(lazily(driving, "follow"));

  answers("input", "reply to a session that waits for text")
    .argument("<text...>", "the reply, or - to read it from standard input")
    .addHelpText("after", examples('duet sessions input 7 "Use the staging database"'))
    .action(lazily(driving, "input"));

  answers("approve", "approve what a session asks about")
    .option("--remember", "do not ask again in this session about the same tool with the same arguments")
    .addHelpText("after", examples("duet sessions approve 7", "duet sessions approve 7 --request 7-12"))
    .action(lazily(driving, "approve"));

  answers("reject", "reject what a session asks about")
    .option("-m, --message <text>", "what the agent should do instead")
    .addHelpText("after", examples('duet sessions reject 7 --message "Leave the lock file alone"'))
    .action(lazily(driving, "reject"));

  about("stop", "stop a session and those that it started")
    .option("--reason <text>", "shown on the session")
    .option("--json", "print one {id, status, answer, error}")
    .addHelpText("after", examples('duet sessions stop 7 --reason "Wrong branch"'))
    .action(lazily(driving, "stop"));

  continues("retry", "continue a failed or stopped session from where it stood")
    .addHelpText("after", examples("duet sessions retry 7"))
    .action(lazily(driving, "retry"));

  continues("fork", "continue a copy of a session from one of its steps")
    .requiredOption("--at <step>", "the first step to do anew, as `sessions show` numbers them", wholeNumber)
    .option("--flow-version <version>", "with this version of the catalog flow")
    .option("--flow <file>", "with this flow file")
    .option("--dry-run", DRY_RUN_HELP)
    .option("--yes", "fork live without asking")
    .option("--catalog <dir>", "what that file includes or starts (default: `catalog` in duet.yml)")
    .addHelpText(
      "after",
      examples(
        "duet sessions fork 7 --at 12 --model openai:gpt-5 --dry-run",
        "duet sessions fork 7 --at 12 --flow flow.yml",
      ),
    )
    .action(lazily(driving, "fork"));

  about("export", "write a session as JSON, or as a flow test, with secrets redacted")
    .option("--as-test", "as a case for `duet test`")
    .option("--inline", "put the flow and its agents into the case, in place of their files' paths")
    .option("-o, --output <file>", "a new file to write (default: standard output)")
    .addHelpText("after", examples("duet sessions export 7 --as-test -o wrong-label.test.yml"))
    .action(lazily(() => import("../sessions/export.js"), "exportSession"));

  sessions
    .command("prune")
    .description("delete sessions that ended some time ago")
    .option("--older-than <duration>", "how long ago, such as 12h or 90d", "30d")
    .option("--dry-run", "only say which")
    .option("--json", "print an array of their ids")
    .addHelpText("after", examples("duet sessions prune --older-than 90d --dry-run"))
    .action(lazily(inspecting, "prune"));
}

function statuses(text: string): Status[] {
  return text.split(",").map((word) => {
    const status = STATUSES.find((known) => known === word.trim().toLowerCase());
    if (status) return status;
    throw new InvalidArgumentError(`The statuses are ${STATUSES.join(", ")}.`);
  });
}
