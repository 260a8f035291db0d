// Times `duet validate` on the given paths, and on files made to exhaust it: `npx tsx bench/validate.ts PATH...`.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const RUNS = 7;
const MAIN = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));

const levels = Array.from(
  { length: 30 },
  (_, index) => `a${index + 1}: &a${index + 1} [${Array(9).fill(`*a${index}`)}]`,
);
const HOSTILE = {
  "alias bomb": ["a0: &a0 x", ...levels].join("\n"),
  "10,000 levels": "[".repeat(10_000) + "]".repeat(10_000),
  "50 MB": "key: value\n".repeat(5_000_000),
  "1 MB of list items": `[${"1,".repeat(500_000)}]`,
};

const dir = mkdtempSync(join(tmpdir(), "duet-bench-"));
const meter = join(dir, "meter.cjs");
writeFileSync(
  meter,
  'process.on("exit", () => require("node:fs").writeSync(3, JSON.stringify(process.resourceUsage())));',
);

function measure(name: string, args: string[]): void {
  const runs = Array.from({ length: RUNS }, () => {
    const start = performance.now();
    const { output, status } = spawnSync(process.execPath, ["-r", meter, ...args], {
      stdio: ["ignore", "ignore", "ignore", "pipe"],
    });
    const usage: NodeJS.ResourceUsage = JSON.parse(String(output[3]));
    return {
      wall: performance.now() - start,
      cpu: (usage.userCPUTime + usage.systemCPUTime) / 1000,
      memory: usage.maxRSS / 1024,
      status,
    };
  });
  const median = (field: "wall" | "cpu" | "memory"): string | undefined =>
    runs
      .map((run) => run[field])
      .sort((a, b) => a - b)
      [RUNS >> 1]?.toFixed(0);
  console.log(
    `${name}: ${median("wall")} ms (${median("cpu")} ms of CPU), ${median("memory")} MB, exit ${runs[0]?.status}`,
  );
}

measure("node -e 0", ["-e", "0"]);
const paths = process.argv.slice(2);
if (paths.length > 0) measure(paths.join(" "), [MAIN, "validate", ...paths]);
for (const [name, source] of Object.entries(HOSTILE)) {
  writeFileSync(join(dir, "file.yml"), source);
  measure(name, [MAIN, "validate", join(dir, "file.yml")]);
}
rmSync(dir, { recursive: true });
