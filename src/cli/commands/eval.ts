import { type Command, InvalidArgumentError, Option } from "commander";
import { ASPECTS, MAX_RUNS, MAX_SCORE } from "../../core/evaluation.js";
import { accountGroup, examples, lazily, wholeNumber } from "./declare.js";

export function declareEval(program: Command): void {
  const command = accountGroup(program, "eval")
    .summary("try a model, a flow or an agent on past sessions and flow tests")
    .description(
      "Run past sessions again, dry, with --model, --flow, --flow-version or --agent, and compare each with its " +
        "original. In flow tests, the model plays every agent, and the expectations check its work. Exits with 1 " +
        "if any case differs, fails or could not run.",
    )
    .argument("[paths...]", "flow tests: *.test.yml files, or directories that have them")
    .option("--sessions <ids>", "past sessions, such as 12,15,20-24; may be repeated", addSessions)
    .option("--of <flow>", "the latest sessions of this flow or agent: an id, a reference, a name or a file")
    .option("--last <n>", "how many of them (default: 20)", wholeNumber)
    .option("--project <path>", "only those of this project")
    .option("--flow <file>", "run this file in place of each case's flow or agent")
    .option("--catalog <dir>", "the items that the file includes or starts (default: the configured catalog)")
    .option("--flow-version <version>", "run this version of each session's flow or agent")
    .option(
      "--agent <id@version|file>",
      "run a catalog agent in this version, or as in this file; may be repeated",
      add,
    )
    .option("--approve-new", "approve tool calls that nobody was asked about in the original")
    .option("--repeat <n>", "run each case this many times (default: 1)", wholeNumber)
    .option("--concurrency <n>", "the most runs at once (default: 4)", wholeNumber)
    .option("--budget-tokens <n>", "the most tokens for the whole evaluation", wholeNumber)
    .option("--budget-cost <dollars>", "the most that the whole evaluation may cost", dollars)
    .option("--rubric <file>", `have a model score each run from 1 to ${MAX_SCORE} against this text`)
    .option("--judge-model <name>", "the model that scores (default: DUET_MODEL, then duet.yml)")
    .option("--min-score <n>", "fail a run that scores less", wholeNumber)
    .option("--ignore <aspects>", `differences that do not count: ${ASPECTS.join(", ")}`, addAspects);
  const starting = command.options.map((option) => option.attributeName()).filter((name) => !/user|server/.test(name));
  const later = (flags: string, help: string, ...others: string[]): Option =>
    new Option(flags, help).argParser(wholeNumber).conflicts([...starting, ...others]);
  command
    .addOption(later("--resume <id>", "follow an evaluation to its end, or show its report again"))
    .addOption(later("--stop <id>", "stop an evaluation, and report what it has done", "resume"))
    .option("--json", "print the whole report")
    .option("--junit <file>", "also write a JUnit report")
    .addHelpText(
      "after",
      examples(
        "duet eval --of 100 --last 20 --model anthropic:claude-haiku-4-5 --ignore answer,arguments",
        "duet eval --sessions 12,15 --agent 41@1.1.0 --repeat 3",
        "duet eval tests --rubric rubric.md --min-score 4 --junit eval.xml",
      ),
    )
    .action(lazily(() => import("../eval/index.js"), "evaluate"));
}

function add(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

function itemsIn(text: string): string[] {
  return text.split(/[\s,]+/).filter(Boolean);
}

function addSessions(text: string, earlier: number[] = []): number[] {
  const ids = itemsIn(text).flatMap((item) => {
    const [, from, to = from] = /^(\d{1,9})(?:-(\d{1,9}))?$/.exec(item) ?? [];
    const length = Number(to) - Number(from) + 1;
    if (!(length >= 1)) throw new InvalidArgumentError(`"${item}" is neither an id nor a range such as 20-24.`);
    if (length > MAX_RUNS) throw new InvalidArgumentError(`An evaluation has at most ${MAX_RUNS} runs.`);
    return Array.from({ length }, (_, index) => Number(from) + index);
  });
  if (ids.length === 0) throw new InvalidArgumentError("It must name a session.");
  return [...earlier, ...ids];
}

function addAspects(text: string, earlier: string[] = []): string[] {
  const aspects = itemsIn(text.toLowerCase());
  if (aspects.every((aspect) => ASPECTS.some((one) => one === aspect))) return [...earlier, ...aspects];
  throw new InvalidArgumentError(`It must be one or more of ${ASPECTS.join(", ")}.`);
}

function dollars(text: string): number {
  const amount = Number(/^\$?(\d{0,9}\.?\d{1,9})$/.exec(text.trim())?.[1]);
  if (amount > 0) return amount;
  throw new InvalidArgumentError("It must be an amount above 0, such as 2.50.");
}
