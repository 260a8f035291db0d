import { join } from "node:path";
import { onTestFinished } from "vitest";
import { connect } from "../../src/client.js";
import { spawnCli } from "./cli.js";
import { acceptanceCopy } from "./duet.js";
import { type MockReply, type MockRequest, startMockModel } from "./mock-model.js";
import { temporalEnv } from "./temporal.js";

/** One test's own installation. Workers are real processes here, and the model is a mock server over HTTP. */
export async function installation(handler: (request: MockRequest) => MockReply | Promise<MockReply>, files = {}) {
  const model = await startMockModel(handler);
  onTestFinished(model.close);
  const cwd = acceptanceCopy({ "duet.yml": "catalog: catalog\nlimits: { heartbeat_timeout: 3s }\n", ...files });
  const env = { ...(await temporalEnv()), ...model.env };
  const client = await connect({ config: join(cwd, "duet.yml"), dataDir: join(cwd, ".duet"), env });
  onTestFinished(client.close);
  await client.catalog.load();
  const worker = (args: string[] = [], more: Record<string, string> = {}) =>
    spawnCli(["worker", "--runtime", "workhorse", ...args], { cwd, env: { ...env, ...more } });
  return { model, client, env, worker };
}
