import { expect, test } from "vitest";
import { repoRoot, tempDir } from "../support/files.js";
import { run } from "../support/processes.js";

const MODEL_VARIABLE = /^(DUET_MODEL|ANTHROPIC_|OPENAI_|GOOGLE_GENERATIVE_AI_|AWS_)/;

/** How a session ends when the model does the task badly. Any other failure is Duet's, or the set-up's. */
const POOR_WORK = /reply_too_long|cycle_limit_exceeded|step_limit_exceeded|model_refused/;

test("the example ends cleanly with a real model", async () => {
  expect(process.env.DUET_MODEL, "Set DUET_MODEL to a real model; see docs/models.md").toMatch(/^(?!script:)./);
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => MODEL_VARIABLE.test(name)));

  const args = ["scripts/start.js", "--yes", "--json", "--data-dir", tempDir()];
  const { code, stdout, stderr } = await run(process.execPath, args, { cwd: repoRoot, env });
  console.log(`${stderr}\n${stdout}`);

  const { status, error } = JSON.parse(stdout);
  if (status === "finished") expect(code).toBe(0);
  else expect([code, error?.code]).toEqual([1, expect.stringMatching(POOR_WORK)]);
});
