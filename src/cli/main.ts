#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { classify } from "../error-codes.js";
import { codeOf, DuetError, messageOf } from "../errors.js";
import { declareAuthoring } from "./commands/authoring.js";
import { declareCatalog } from "./commands/catalog.js";
import { examples } from "./commands/declare.js";
import { declareEval } from "./commands/eval.js";
import { declareRun } from "./commands/run.js";
import { declareServing } from "./commands/serving.js";
import { declareSessions } from "./commands/sessions.js";
import { declareSetup } from "./commands/setup.js";
import { declareUsage } from "./commands/usage.js";
import { EXIT } from "./exit.js";
import { plain, say } from "./output.js";

const { version, description } = createRequire(import.meta.url)("../../package.json");

const program = new Command("duet")
  .description(description)
  .version(version, "-V, --version", "print Duet's version")
  .option("--config <file>", "the configuration file (default: duet.yml, if there is one)")
  .option("--data-dir <dir>", "where sessions and the catalog are kept (default: .duet)")
  .option("--model <name>", "provider:model, or script:FILE (default: DUET_MODEL, then duet.yml)")
  .helpOption("-h, --help", "show this help")
  .helpCommand("help [command]", "show a command's help")
  .configureHelp({ showGlobalOptions: true })
  .configureOutput({ outputError: (message, write) => write(plain(message)) })
  .exitOverride()
  .addHelpText(
    "after",
    examples(
      "duet validate flow.yml",
      'duet run flow.yml --goal "Review the parser" --model anthropic:claude-sonnet-4-5',
      "duet serve --config duet.yml",
    ),
  );

for (const declare of [
  declareRun,
  declareAuthoring,
  declareEval,
  declareSessions,
  declareCatalog,
  declareUsage,
  declareServing,
  declareSetup,
])
  declare(program);

// A program such as `head` closes the pipe when it has read enough. That is not a failure, and the command must go on
// to clean up.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code === "EPIPE" || error.code === "EIO") return;
    if (stream === process.stdout) report(error);
    process.exit(EXIT.failed);
  });
}
process.on("uncaughtException", (error) => process.exit(report(error)));

await program.parseAsync().catch((error: unknown) => {
  process.exitCode = report(error);
});

/** Prints an error, unless it has been printed already, and returns the exit status for it. */
function report(error: unknown): number {
  // Commander has printed its own message, or the help that was asked for.
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  if (process.env.DUET_DEBUG) console.error(error);
  const known = error instanceof DuetError;
  say(`error: ${messageOf(error)}${known || process.env.DUET_DEBUG ? "" : "\nSet DUET_DEBUG=1 to see where."}`);
  return classify(codeOf(error)).exitStatus;
}
