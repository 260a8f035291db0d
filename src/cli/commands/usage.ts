import { type Command, InvalidArgumentError, Option } from "commander";
import { DIMENSIONS } from "../../core/spending.js";
import { accountGroup, examples, lazily } from "./declare.js";

export function declareUsage(program: Command): void {
  accountGroup(program, "usage")
    .summary("show tokens, cost and quotas")
    .description(
      "Show what model calls have used, and where the quotas stand. Everyone sees their own figures. An admin sees " +
        "everyone's, and so does a Maintainer of the --project. Days are in UTC.",
    )
    .option("--since <when>", "a duration such as 12h, or a first day such as 2026-03-01", "7d")
    .option("--until <day>", "the last day to include")
    .option("--by <what>", `what each row is: ${DIMENSIONS.join(", ")}`, dimension, "user")
    .option("--project <path>", "only this project, or this group with all that is in it")
    .option("--daily", "show each day apart, as --json and --csv always do")
    .addOption(new Option("--json", "print the report, with its quotas").conflicts("csv"))
    .option("--csv", "print one line for each day and name")
    .addHelpText(
      "after",
      examples(
        "duet usage --since 30d --by project",
        "duet usage --since 2026-03-01 --until 2026-03-31 --csv > march.csv",
        "duet usage --project acme/app --server https://duet.example.com",
      ),
    )
    .action(lazily(() => import("../usage.js"), "usage"));
}

function dimension(text: string): string {
  const found = DIMENSIONS.find((one) => one === text.trim().toLowerCase());
  if (found) return found;
  throw new InvalidArgumentError(`It must be one of ${DIMENSIONS.join(", ")}.`);
}
