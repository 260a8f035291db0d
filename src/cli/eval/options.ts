import { basename, resolve } from "node:path";
import { compilerFor } from "../../catalog/compile.js";
import { findTestFiles } from "../../catalog/files.js";
import type { EvaluationOptions } from "../../client.js";
import type { Config } from "../../config/index.js";
import { namingFile, readText } from "../../config/yaml-file.js";
import type { Aspect } from "../../core/evaluation.js";
import { DuetError } from "../../errors.js";
import { loadTools } from "../../tools/plugins.js";
import type { AccountOptions } from "../account.js";
import { readFlowFile } from "../flow-file.js";
import { absoluteModel } from "../settings.js";
import { looksLikePath } from "../start-flags.js";

export interface EvalFlags
  extends AccountOptions,
    Pick<EvaluationOptions, "sessions" | "of" | "last" | "project" | "approveNew" | "repeat" | "concurrency"> {
  flow?: string;
  catalog?: string;
  flowVersion?: string;
  agent?: string[];
  budgetTokens?: number;
  budgetCost?: number;
  rubric?: string;
  judgeModel?: string;
  minScore?: number;
  ignore?: Aspect[];
  resume?: number;
  stop?: number;
  junit?: string;
}

/** Each flag on the left means nothing without the one on the right. */
const NEEDS = [
  ["last", "of"],
  ["project", "of"],
  ["catalog", "flow"],
  ["judgeModel", "rubric"],
  ["minScore", "rubric"],
] as const;

/** Reads and checks every file that the flags name. Without `config`, the evaluation is for a server. */
export async function readOptions(paths: string[], flags: EvalFlags, config?: Config): Promise<EvaluationOptions> {
  const { sessions, last, project, approveNew, repeat, concurrency, ignore, rubric, minScore } = flags;
  for (const [flag, needed] of NEEDS) {
    const name = flag.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
    if (flags[flag] !== undefined && flags[needed] === undefined) throw usage(`--${name} goes with --${needed}.`);
  }
  if (paths.length === 0 && !sessions && !flags.of) throw usage("Name the cases: flow tests, --sessions or --of.");
  if (paths.length > 0 && flags.user) throw usage("Flow tests run as the operator. Leave out --user.");
  const local = (what: string): Config => {
    if (config) return config;
    throw usage(`A server runs no files, so ${what} works only where its store is. Leave out --server and DUET_URL.`);
  };
  const agents = (flags.agent ?? []).map(async (given) => {
    const [, id, version] = /^(\d{1,9})@(.+)$/.exec(given.trim()) ?? [];
    if (version) return { itemId: Number(id), version };
    if (!looksLikePath(given)) throw usage(`--agent takes ID@VERSION, such as 41@1.1.0, or a file, not "${given}".`);
    local("--agent FILE");
    return { file: given, source: await namingFile(given, () => readText(given)) };
  });
  return {
    ...{ sessions, last, project, approveNew, repeat, concurrency, ignore },
    agents: await Promise.all(agents),
    of: flags.of && /\.ya?ml$/i.test(flags.of) ? await nameIn(local("--of FILE"), flags.of) : flags.of,
    model: absoluteModel(flags.model),
    version: flags.flowVersion,
    flow: flags.flow === undefined ? undefined : await readFlowFile(local("--flow"), flags.flow, flags.catalog),
    tests: paths.length > 0 ? await readTests(local("a flow test"), paths, flags.flow) : undefined,
    budget: flags.budgetTokens || flags.budgetCost ? { tokens: flags.budgetTokens, cost: flags.budgetCost } : undefined,
    judge:
      rubric === undefined
        ? undefined
        : {
            rubric: await namingFile(rubric, () => readText(rubric)),
            model: absoluteModel(flags.judgeModel),
            minScore,
          },
  };
}

/** The name that the sessions of this file have. */
async function nameIn(config: Config, file: string): Promise<string> {
  const { source } = await readFlowFile(config, file);
  const { metadata } = (await compilerFor(config, await loadTools(config.plugins))).inspect(source);
  return metadata.name ?? basename(file).replace(/\.ya?ml$/i, "");
}

async function readTests(config: Config, paths: string[], flow?: string): Promise<EvaluationOptions["tests"]> {
  const files = await findTestFiles(paths);
  if (files.length === 0) throw usage(`There is no *.test.yml file under ${paths.join(", ")}.`);
  const { loadTestFile } = await import("../../testing/flow-tests/load.js");
  const { Sources } = await import("../../testing/flow-tests/sources.js");
  const compiler = await compilerFor(config, await loadTools(config.plugins));
  const tests = [];
  for (const file of files) {
    for (const [index, test] of (await loadTestFile(file)).entries()) {
      const data = { ...test.data, flow: flow ? resolve(flow) : test.data.flow };
      const { root, others } = await Sources.read({ ...test, data }, compiler, config.catalog);
      const itemIds = [root, ...others].flatMap((one) => one?.metadata.id ?? []);
      tests.push({ name: test.name, test: { path: resolve(file), file, index }, itemIds });
    }
  }
  return tests;
}

function usage(message: string): DuetError {
  return new DuetError("usage", message);
}
