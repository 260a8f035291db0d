import { once } from "node:events";
import { join, resolve } from "node:path";
import { findTestFiles } from "../catalog/files.js";
import { loadConfig, readSettings } from "../config/index.js";
import { DuetError } from "../errors.js";
import { listOf } from "../flow/nearest.js";
import type { FlowCoverage, Tally } from "../testing/flow-tests/coverage.js";
import { formatFault } from "../testing/flow-tests/faults.js";
import { junitXml, saveJunit } from "../testing/flow-tests/junit.js";
import { loadTestFile, type TestCase } from "../testing/flow-tests/load.js";
import { type CaseResult, type FlowTests, startFlowTests } from "../testing/flow-tests/runner.js";
import type { GlobalOptions } from "./commands/declare.js";
import { EXIT, interruption } from "./exit.js";
import { counted, paint, plain, print, say } from "./output.js";
import { checkModel } from "./settings.js";

interface TestOptions extends GlobalOptions {
  grep?: string;
  junit?: string;
}

export async function test(paths: string[], options: TestOptions): Promise<number> {
  const { cases, unreadable } = await collect(paths.length > 0 ? paths : ["."], options.grep);
  // Only the flag counts. With DUET_MODEL set for other commands, the tests still run offline.
  const model = options.model ? await checkModel(await loadConfig(options), options.model) : undefined;
  for (const result of unreadable) show(result);
  const results = [...unreadable];
  const signal = interruption();
  for (const [config, group] of await groupByConfig(cases, options.config)) {
    const tests = await startFlowTests({ config, model, notify: say });
    try {
      await Promise.race([runAll(tests, group, results, signal), signal.aborted || once(signal, "abort")]);
      if (signal.aborted) return signal.reason;
      print(["", ...tests.coverage().flatMap(describeCoverage)].join("\n"));
    } finally {
      await tests.close();
    }
  }
  const failed = results.filter(({ faults }) => faults.length > 0).length;
  print(`\n${counted(results.length, "case")}: ${results.length - failed} passed, ${failed} failed.`);
  if (model && !results.some(({ unscripted }) => unscripted?.length)) {
    say(
      `warning: ${model.id} was not asked, because it plays only agents that have no script, and no case ran one. ` +
        "Leave an agent out of `agents`, or run `duet eval --model`, which sets every script aside.",
    );
  }
  if (options.junit) await saveJunit(options.junit, junitXml(results));
  return failed > 0 ? EXIT.failed : EXIT.ok;
}

/** A faulty file counts as one failed case, so that the others still run. */
async function collect(paths: string[], grep = ""): Promise<{ cases: TestCase[]; unreadable: CaseResult[] }> {
  const files = await findTestFiles(paths);
  if (files.length === 0)
    throw new DuetError("usage", `There is no *.test.yml file under ${paths.join(", ")}. \`duet init\` writes one.`);
  const cases: TestCase[] = [];
  const unreadable: CaseResult[] = [];
  for (const file of files) {
    try {
      cases.push(...(await loadTestFile(file)).filter(({ name }) => name.toLowerCase().includes(grep.toLowerCase())));
    } catch (error) {
      if (!(error instanceof DuetError)) throw error;
      const faults = [{ code: error.code, message: `The file is not a valid test.\n${error.message}` }];
      unreadable.push({ name: "reading the file", file, ms: 0, faults });
    }
  }
  if (cases.length + unreadable.length === 0) throw new DuetError("usage", `No case has "${grep}" in its name.`);
  return { cases, unreadable };
}

/** Unless `--config` is given, a test runs under the duet.yml beside it if that lists plugins, which its flow needs. */
async function groupByConfig(cases: TestCase[], given?: string): Promise<Map<string | undefined, TestCase[]>> {
  const groups = new Map<string | undefined, TestCase[]>();
  for (const dir of new Set(cases.map((one) => one.dir))) {
    const beside = join(dir, "duet.yml");
    const settings = given ? undefined : await readSettings(beside).catch(() => undefined);
    const config = settings?.plugins?.length && resolve(dir) !== process.cwd() ? beside : given;
    groups.set(config, [...(groups.get(config) ?? []), ...cases.filter((one) => one.dir === dir)]);
  }
  return groups;
}

/** The cases run side by side, and are shown in the order of their files. */
async function runAll(tests: FlowTests, cases: TestCase[], results: CaseResult[], signal: AbortSignal): Promise<void> {
  const running = cases.map((one) => tests.run(one));
  void Promise.allSettled(running);
  for (const pending of running) {
    const result = await pending;
    if (signal.aborted) return;
    results.push(result);
    show(result);
  }
}

function show({ file, name, faults, unscripted = [] }: CaseResult): void {
  const { stdout } = process;
  const verdict = faults.length > 0 ? paint(stdout, "red", "FAIL") : paint(stdout, "green", "pass");
  const played = unscripted.length > 0 ? ` (the model played ${listOf(unscripted, "and")})` : "";
  stdout.write(`${verdict}  ${plain(`${file} › ${name}${played}`)}\n`);
  for (const fault of faults) print(`\n${formatFault(fault)}`);
  if (faults.length > 0) print("");
}

function describeCoverage({ file, components, routes }: FlowCoverage): string[] {
  const share = ({ total, missed }: Tally, noun: string): string =>
    `${total - missed.length} of ${counted(total, noun)}`;
  return [
    `${file}: reached ${share(components, "component")} and ${share(routes, "route")}`,
    ...components.missed.map((name) => `  no case reached ${name}`),
    ...routes.missed.map((route) => `  no case took ${route}`),
  ];
}
