import { duetCommand } from "./command.js";
import { benchDuet } from "./duet.js";
import { interleaved, ms, pooled, type Row, timed } from "./measure.js";

/** The whole command, on a page of sessions of which half wait for a person, after their worker and Temporal have ended. */
export async function listBench(dir: string): Promise<Row[]> {
  const duet = await benchDuet(dir);
  try {
    await pooled(10, 10, () => duet.session({ steps: 1 }));
    await pooled(10, 10, () => duet.chat());
  } finally {
    await duet.worker.stop();
  }
  const { config, dataDir } = duet.options;
  const list = async (): Promise<void> => {
    const printed = await duetCommand("--config", config, "--data-dir", dataDir, "sessions", "list");
    if (printed.match(/finished/g)?.length !== 10) throw new Error(`The list lacks sessions:\n${printed}`);
  };
  const time = await interleaved(7, { list: () => timed(list), help: () => timed(() => duetCommand("--help")) });
  return [
    {
      name: "`duet sessions list` with no server running, against `duet --help`",
      ratio: time.list / time.help,
      atMost: 3,
      detail: `${ms(time.list)} against ${ms(time.help)}`,
    },
  ];
}
