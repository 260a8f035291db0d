import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { parse, stringify } from "yaml";
import { interleaved, ms, type Row, timed } from "./measure.js";

const MAIN = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));

/** The whole command, on the cases that `duet init` writes, taken in turn. */
export async function flowTestsBench(dir: string): Promise<Row[]> {
  const duet = (...args: string[]): Promise<unknown> => promisify(execFile)(process.execPath, [MAIN, ...args]);
  await duet("init", dir);
  const { cases, ...shared } = parse(readFileSync(join(dir, "flow.test.yml"), "utf8"));
  const running = (length: number): (() => Promise<number>) => {
    const file = join(dir, `${length}.test.yml`);
    const repeated = Array.from({ length }, (_, index) => cases[index % cases.length]);
    writeFileSync(file, stringify({ ...shared, cases: repeated }, { aliasDuplicateObjects: false }));
    return () => timed(() => duet("test", file));
  };
  const time = await interleaved(3, { fifty: running(50), one: running(1) }, 0);
  const detail = `${ms(time.fifty)} against ${ms(time.one)}`;
  return [{ name: "`duet test`: 50 cases against one", ratio: time.fifty / time.one, atMost: 4, detail }];
}
