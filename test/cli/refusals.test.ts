import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { duetMain, runCli } from "../support/cli.js";
import { occupyPort, run } from "../support/processes.js";
import { PLAIN_FLOW, RUN, SCRIPTED, script, workspace } from "./helpers.js";

const FILES = { "flow.yml": PLAIN_FLOW, "script.yml": script({ writer: ["Done."] }) };

describe("a mistake gets one message, before anything is started", () => {
  test.each([
    ["an unknown command", ["sesions"], {}, 2, /unknown command 'sesions'\n\(Did you mean sessions\?\)\n$/],
    ["no goal", ["run", "flow.yml"], {}, 2, /required option .*--goal.*\n$/],
    ["a context with no category", [...RUN, "--context", "{}"], {}, 2, /must be CATEGORY=JSON or CATEGORY=@FILE\.\n$/],
    ["a budget that is no duration", [...RUN, "--budget-time", "soon"], {}, 2, /--budget-time must be a duration.*\n$/],
    ["a missing file", ["run", "gone.yml", "--goal", "x"], {}, 2, /Cannot read gone\.yml: there is no such file.*\n$/],
    ["a malformed flow", [...RUN, ...SCRIPTED], { "flow.yml": "components: [" }, 1, /^error: flow\.yml:1:\d+: /],
    ["a malformed configuration", RUN, { "duet.yml": "catalogue: x" }, 1, /^error: duet\.yml:1:1: .*catalogue.*\n$/],
    ["no model", RUN, {}, 1, /^error: No model is set\..*\n$/],
    ["no model for a worker", ["worker"], {}, 1, /^error: No model is set\..*\n$/],
    ["no API key", [...RUN, "--model", "anthropic:claude-sonnet-4-5"], {}, 1, /^error: .*ANTHROPIC_API_KEY.*\n$/],
  ])("%s", async (_, args, files, code, message) => {
    const { duet, cwd } = workspace({ ...FILES, ...files });
    const outcome = await duet(...args);
    expect(outcome).toMatchObject({ code, stdout: "", stderr: expect.stringMatching(message) });
    expect(outcome.stderr).not.toMatch(/^\s+at /m);
    expect(existsSync(join(cwd, ".duet"))).toBe(false);
  });

  test("a busy port", async () => {
    const { port, close } = await occupyPort();
    const { duet, cwd } = workspace(FILES);
    const outcome = await duet("serve", "--port", String(port), ...SCRIPTED).finally(close);
    expect(outcome).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(new RegExp(`^error: .*${port}.*--port.*\n$`)),
    });
    expect(existsSync(join(cwd, ".duet"))).toBe(false);
  });

  test("a busy port for Temporal", async () => {
    const { port, close } = await occupyPort();
    const serving = workspace(FILES).duet("serve", "--port", "0", "--temporal-port", String(port), ...SCRIPTED);
    const { code, stderr } = await serving.finally(close);
    expect([code, stderr]).toEqual([1, expect.stringMatching(new RegExp(`^error: Port ${port} is in use.*\n$`))]);
  });

  test("--json still prints its one object", async () => {
    const { stdout } = await workspace(FILES).duet(...RUN, "--json");
    expect(JSON.parse(stdout)).toMatchObject({
      id: null,
      status: "failed",
      answer: null,
      error: { code: "model_not_set" },
    });
  });
});

test("help needs no library but the parser's", async () => {
  const { code, stdout, stderr } = await runCli(["sessions", "fork", "--help"], { env: { NODE_DEBUG: "esm" } });
  expect([code, stdout]).toEqual([0, expect.stringMatching(/--at <step>.*--data-dir.*Examples:/s)]);
  expect(new Set(stderr.match(/(?<=node_modules\/)[@\w.-]+/g))).toEqual(new Set(["commander"]));
});

test("a reader that has left is no failure", async () => {
  const pipeline = `{ sleep 0.1; "$0" "$1" --help; echo "exit $?" >&2; } | true`;
  expect((await run("sh", ["-c", pipeline, process.execPath, duetMain])).stderr).toBe("exit 0\n");
});
