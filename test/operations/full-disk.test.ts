import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { connectRemote } from "../../src/client.js";
import { duetMain } from "../support/cli.js";
import { tempDir } from "../support/files.js";
import { agent, definition, flowItem } from "../support/flows.js";
import { startMockModel } from "../support/mock-model.js";
import { needs } from "../support/needs.js";
import { descendants, start } from "../support/processes.js";
import { temporalCli, temporalEnv } from "../support/temporal.js";

const DISK_BYTES = 4 * 1024 * 1024;

test.runIf(needs("bwrap"))("a full disk fails a session by name, and it is retried once there is room", async () => {
  let filler = "";
  const model = await startMockModel(() => {
    if (model.requests.length === 1) expect(() => writeFileSync(filler, Buffer.alloc(DISK_BYTES))).toThrow("ENOSPC");
    return "A long answer. ".repeat(2000);
  });
  onTestFinished(model.close);
  const env = { ...(await temporalEnv()), ...model.env };
  const cwd = tempDir({
    "duet.yml": "catalog: catalog\n",
    "catalog/flow.yml": flowItem(7, definition([agent("writer")])),
  });
  // The server alone sees a small file system at its data directory.
  const disk = ["--size", `${DISK_BYTES}`, "--tmpfs", join(cwd, ".duet")];
  const command = [process.execPath, duetMain, "serve", "--port", "0"];
  const server = start("bwrap", ["--die-with-parent", "--dev-bind", "/", "/", ...disk, ...command], { cwd, env });
  const [, url, token] = await server.waitFor(/ready at (\S+)\n.*Token +(\S+)\n/s);
  filler = join(`/proc/${descendants(server.pid)[0].pid}/root`, cwd, ".duet/filler");

  const { sessions } = await connectRemote(url, token);
  const { id, workflowId } = await sessions.start({ project: "acme/app", run: { flow: 7 }, goal: "Write" });
  const reason = /Cannot write to \S+duet\.db .* Free some disk space/;
  expect((await temporalCli(env, "workflow", "result", "-w", workflowId)).stdout).toMatch(reason);
  await expect
    .poll(() => sessions.get(id), { interval: 200 })
    .toMatchObject({ status: "failed", error: { code: "store_full", message: expect.stringMatching(reason) } });

  rmSync(filler);
  await sessions.retry(id);
  await expect.poll(async () => (await sessions.get(id)).status).toBe("finished");
});
