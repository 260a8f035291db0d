import { type Command, Option } from "commander";
import { examples, lazily } from "./declare.js";

/** The commands that work on files, offline. */
export function declareAuthoring(program: Command): void {
  program
    .command("validate")
    .summary("check flow and agent files")
    .description("Check flow and agent files. Exits with 1 if any has an error.")
    .argument("<file...>", "flow files, agent files, or directories of them")
    .option("--gitlab", "fail unless GitLab would save the file and start it")
    .option("--catalog <dir>", "check what a flow includes against the items in this directory")
    .option("--server <url>", "check it against this Duet server's catalog, with the token in DUET_TOKEN")
    .addOption(new Option("--json", "the same as --format json").conflicts("format"))
    .addOption(new Option("--format <format>", "gitlab is a Code Quality report").choices(["text", "json", "gitlab"]))
    .addHelpText(
      "after",
      examples(
        "duet validate flow.yml --catalog agents",
        "duet validate flow.yml --server https://duet.example.com",
        "duet validate flows --gitlab --format gitlab > gl-code-quality-report.json",
      ),
    )
    .action(lazily(() => import("../validate.js"), "validate"));

  program
    .command("graph")
    .description("print a flow as a Mermaid diagram")
    .argument("<flow>", "a flow file")
    .addHelpText("after", examples("duet graph flow.yml > flow.mmd"))
    .action(lazily(() => import("../graph.js"), "graph"));

  program
    .command("test")
    .summary("run flow tests")
    .description(
      "Run flow tests through the real engine, with no key and no network. Exits with 1 if any case fails. " +
        "With --model, that model plays the agents that have no script.",
    )
    .argument("[path...]", "*.test.yml files, or directories of them (default: the current one)")
    .option("--grep <text>", "only the cases with this text in their name")
    .option("--junit <file>", "also write a JUnit XML report")
    .addHelpText(
      "after",
      examples("duet test", "duet test flows --junit report.xml", "duet test --model anthropic:claude-sonnet-4-5"),
    )
    .action(lazily(() => import("../test.js"), "test"));

  program
    .command("init")
    .summary("write a first flow, with a test and a CI job")
    .description("Write a small flow, an agent, a test and a GitLab CI job. It never replaces a file.")
    .argument("[dir]", "where to write them (default: the current directory)")
    .addHelpText("after", examples("duet init && duet test"))
    .action(lazily(() => import("../init.js"), "init"));
}
