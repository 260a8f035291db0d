import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { duetCommand } from "./command.js";
import { interleaved, ms, type Row, timed } from "./measure.js";

/** The whole command, on the cases that `duet init` writes, taken in turn. */
export async function flowTestsBench(dir: string): Promise<Row[]> {
  await duetCommand("init", dir);
  const { cases, ...shared } = parse(readFileSync(join(dir, "flow.test.yml"), "utf8"));
  const running = (length: number): (() => Promise<number>) => {
    const file = join(dir, `${length}.test.yml`);
    const repeated = Array.from({ length }, (_, index) => cases[index % cases.length]);
    writeFileSync(file, stringify({ ...shared, cases: repeated }, { aliasDuplicateObjects: false }));
    return () => timed(() => duetCommand("test", file));
  };
  const time = await interleaved(3, { fifty: running(50), one: running(1) }, 0);
  const detail = `${ms(time.fifty)} against ${ms(time.one)}`;
  return [{ name: "`duet test`: 50 cases against one", ratio: time.fifty / time.one, atMost: 4, detail }];
}
