import { type Command, Option } from "commander";
import { examples, lazily } from "./declare.js";

/** The commands that work on files, offline. */
export function declareAuthoring(program: Command): void {
  program
    .command("validate")
    .summary("check flow and agent files")
    .description("Check flow and agent files, offline. Exits with 1 if any has an error.")
    .argument("<file...>", "flow files, agent files, or directories of them")
    .option("--gitlab", "fail unless GitLab would save the file and start it")
    .option("--catalog <dir>", "check what a flow includes against the items in this directory")
    .addOption(new Option("--json", "the same as --format json").conflicts("format"))
    .addOption(new Option("--format <format>", "gitlab is a Code Quality report").choices(["text", "json", "gitlab"]))
    .addHelpText(
      "after",
      examples(
        "duet validate flow.yml --catalog agents",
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
}
