import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { Duet, Recording } from "../../client.js";
import { DuetError } from "../../errors.js";
import { type AccountOptions, withAccount } from "../account.js";
import { plain, say } from "../output.js";
import { findSession } from "./find.js";

interface ExportFlags extends AccountOptions {
  asTest?: boolean;
  inline?: boolean;
  output?: string;
}

export async function exportSession(id: string, options: ExportFlags): Promise<void> {
  const { output, user } = options;
  if (output && existsSync(output)) throw new DuetError("file_exists", `${output} is there already. Name a new file.`);
  const text = await withAccount({ ...options, temporalOptional: true }, async ({ sessions, local }) => {
    if (!local)
      throw new DuetError("usage", "A session is exported where its store is. Leave out --server and DUET_URL.");
    const account = user ? await local.as(user) : local;
    const recording = await account.sessions.record((await findSession(sessions, id)).id);
    return options.asTest ? asTest(recording, local, options) : `${JSON.stringify(recording, null, 2)}\n`;
  });
  if (!output) return void process.stdout.write(process.stdout.isTTY ? plain(text) : text);
  await mkdir(dirname(output), { recursive: true });
  await writeFile(output, text, { flag: "wx" });
  say(`Wrote ${output}`);
}

async function asTest(recording: Recording, { config }: Duet, options: ExportFlags): Promise<string> {
  const { exportCase, formatFault, startFlowTests } = await import("../../testing/index.js");
  const tests = await startFlowTests({ config: options.config, notify: say });
  try {
    const dir = options.inline ? undefined : dirname(options.output ?? ".");
    const { yaml, faults } = await exportCase(recording, tests, { config, dir });
    if (faults.length > 0) say(`The case does not end as the session did:\n${faults.map(formatFault).join("\n")}`);
    return yaml;
  } finally {
    await tests.close();
  }
}
