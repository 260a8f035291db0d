import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { benchDuet } from "./duet.js";
import { interleaved, ms, pooled, type Row, timed } from "./measure.js";

const [FEW, MANY] = [1000, 10_000];
const self = fileURLToPath(import.meta.url);

interface Reading {
  memory: number;
  time: number;
}

/** Runs in a process of its own, so that the memory is one worker's and nothing else's. */
export async function waitingBench(dir: string): Promise<Row[]> {
  const { stdout } = await promisify(execFile)(process.execPath, [...process.execArgv, "--expose-gc", self, dir]);
  const [few, many] = JSON.parse(stdout) as [Reading, Reading];
  const megabytes = ({ memory }: Reading): string => `${Math.round(memory / 1e6)} MB`;
  const name = "10,000 waiting sessions against 1,000";
  return [
    {
      name: `${name}: the worker's memory`,
      ratio: many.memory / few.memory,
      atMost: 1.2,
      detail: `${megabytes(many)} against ${megabytes(few)}`,
    },
    {
      name: `${name}: a new session's time`,
      ratio: many.time / few.time,
      atMost: 1.5,
      detail: `${ms(many.time)} against ${ms(few.time)}`,
    },
  ];
}

async function read(dir: string): Promise<Reading[]> {
  const duet = await benchDuet(dir);
  const readings: Reading[] = [];
  for (const more of [FEW, MANY - FEW]) {
    await pooled(more, 50, () => duet.chat());
    // Temporal's own queues drain first.
    await sleep(5000);
    const { time } = await interleaved(31, { time: () => timed(() => duet.session({ steps: 10 })) }, 10);
    globalThis.gc?.();
    readings.push({ time, memory: process.memoryUsage.rss() });
  }
  await duet.worker.stop();
  return readings;
}

if (process.argv[1] === self) console.log(JSON.stringify(await read(process.argv[2] ?? "")));
