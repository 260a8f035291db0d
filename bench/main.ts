import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, cpus, tmpdir, type } from "node:os";
import { join } from "node:path";
import { Argument, Option, program } from "commander";
import { checkoutBench } from "./checkout.js";
import { environmentBench } from "./environment.js";
import { executeBench } from "./execute.js";
import { type Field, openField, STORES, type StoreName } from "./field.js";
import { flowTestsBench } from "./flow-tests.js";
import { listBench } from "./list.js";
import { busy, chat, heartbeats, streaming } from "./load.js";
import { type Row, timed } from "./measure.js";
import { bytes, growth, input, long, short, subagents, throughput } from "./sessions.js";
import { tokensBench } from "./tokens.js";
import { waitingBench } from "./waiting.js";

type Benches<Given> = Record<string, (given: Given) => Promise<Row[]>>;

/** These run once on each store. The first warms the worker up, and those that leave many chats open come last. */
const ON_EACH_STORE: Benches<Field> = {
  ...{ throughput, short, long, bytes, input, subagents, growth },
  ...{ chat, heartbeats, busy, streaming },
};

/** Each of these gets an empty directory. */
const ALONE: Benches<string> = {
  list: listBench,
  execute: executeBench,
  tokens: tokensBench,
  checkout: checkoutBench,
  "flow-tests": flowTestsBench,
  environment: environmentBench,
  waiting: waitingBench,
};

/** This takes nearly as long as all the others together, so it runs only when it is named. */
const ON_REQUEST = "waiting";

const names = Object.keys({ ...ON_EACH_STORE, ...ALONE });
const options = program
  .name("npm run bench --")
  .description("Prints a Markdown table, each row as soon as it is measured.")
  .addArgument(new Argument("[name...]", `what to measure (default: all but ${ON_REQUEST})`).choices(names))
  .addOption(new Option("--store <name>", "measure sessions on this store alone").choices(STORES))
  .option("--json", "print [{name, ratio, atLeast or atMost}] at the end instead")
  .parse()
  .opts<{ store?: StoreName; json?: boolean }>();

const base = mkdtempSync(join(tmpdir(), "duet-bench-"));
process.on("exit", () => rmSync(base, { recursive: true, force: true }));
const rows: Row[] = [];

console.error(`Node.js ${process.versions.node} on ${type()}, ${availableParallelism()} cores: ${cpus()[0]?.model}.`);
if (!options.json) console.log("| Work | Target | Ratio | Met | Measured |\n| --- | --- | --- | --- | --- |");
for (const store of options.store ? [options.store] : STORES) {
  if (wanted(ON_EACH_STORE).length > 0) await attempt(store, () => measureOn(store));
}
for (const [name, bench] of wanted(ALONE)) await attempt(name, async () => report(await bench(directory(name))));
if (options.json) console.log(JSON.stringify(rows, (key, value) => (key === "detail" ? undefined : value), 2));

async function measureOn(store: StoreName): Promise<void> {
  const field = await openField(directory(store), store);
  const prefix = store === "postgres" ? "PostgreSQL: " : "";
  for (const [name, bench] of wanted(ON_EACH_STORE))
    await attempt(`${name} on ${store}`, async () => report(await bench(field), prefix));
  await field.close();
}

function wanted<Given>(benches: Benches<Given>): [string, Benches<Given>[string]][] {
  const isWanted = (name: string): boolean =>
    program.args.length > 0 ? program.args.includes(name) : name !== ON_REQUEST;
  return Object.entries(benches).filter(([name]) => isWanted(name));
}

function directory(name: string): string {
  mkdirSync(join(base, name));
  return join(base, name);
}

/** A failure sets the exit status, and the other benchmarks still run. */
async function attempt(name: string, work: () => Promise<void>): Promise<void> {
  try {
    console.error(`${name} took ${((await timed(work)) / 1000).toFixed(0)} s.`);
  } catch (error) {
    console.error(`${name} failed:`, error);
    process.exitCode = 1;
  }
}

function report(measured: Row[], prefix = ""): void {
  for (const row of measured.map((one) => ({ ...one, name: prefix + one.name }))) {
    rows.push(row);
    if (!options.json) console.log(line(row));
  }
}

function line({ name, ratio, atLeast, atMost, detail }: Row): string {
  const target = atLeast !== undefined ? `at least ${atLeast}` : atMost !== undefined ? `at most ${atMost}` : "none";
  const met = ratio >= (atLeast ?? 0) && ratio <= (atMost ?? Infinity);
  const figure = Number.isInteger(ratio) ? ratio : ratio.toFixed(2);
  const verdict = target === "none" ? "" : met ? "yes" : "**no**";
  return `| ${name} | ${target} | ${figure} | ${verdict} | ${detail} |`;
}
