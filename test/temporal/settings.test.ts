import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { prepareDataDir } from "../../src/config/data-dir.js";
import { temporalExecutable } from "../../src/temporal/executable.js";
import { openTemporal } from "../../src/temporal/index.js";
import { obtain, type Source } from "../../src/temporal/obtain.js";
import { repoRoot, tempDir, writeFiles } from "../support/files.js";

describe("an existing cluster", () => {
  test("is described by Temporal's standard variables, and nothing is written", async () => {
    const dataDir = join(tempDir(), ".duet");
    const env = {
      TEMPORAL_ADDRESS: "temporal.example:7233",
      TEMPORAL_NAMESPACE: "agents",
      TEMPORAL_API_KEY: "key",
      DUET_TEMPORAL_UI_URL: "https://ui.example/",
    };
    expect(await openTemporal({ env, dataDir })).toMatchObject({
      connectionOptions: { address: "temporal.example:7233", apiKey: "key", tls: true },
      namespace: "agents",
      uiUrl: "https://ui.example",
      embedded: false,
    });
    expect(existsSync(dataDir)).toBe(false);
  });

  test("takes an empty variable as unset", async () => {
    const env = { TEMPORAL_ADDRESS: "temporal.example:7233", TEMPORAL_NAMESPACE: "", TEMPORAL_API_KEY: "" };
    const { namespace, connectionOptions } = await openTemporal({ env, dataDir: tempDir() });
    expect([namespace, connectionOptions.tls]).toEqual(["default", undefined]);
  });

  test.each([
    [{ TEMPORAL_ADDRESS: "https://temporal.example" }, "HOST:PORT"],
    [{ TEMPORAL_ADDRESS: "temporal.example:7233", TEMPORAL_TLS_SERVER_CA_CERT_PATH: "absent.pem" }, "absent.pem"],
  ])("refuses %o", async (env, cause) => {
    await expect(openTemporal({ env, dataDir: tempDir() })).rejects.toMatchObject({
      code: "invalid_setting",
      message: expect.stringContaining(cause),
    });
  });
});

describe("an executable", () => {
  const broken = (name: string): Source => ({ name, fetch: () => Promise.reject(new Error("no route")) });
  const working: Source = {
    name: "mirror",
    async fetch(scratch) {
      writeFileSync(join(scratch, "tool"), "the program", { mode: 0o755 });
      return join(scratch, "tool");
    },
  };
  const from = (...sources: Source[]) => ({ file: "tool", title: "the tool", sources, advice: "Install it." });

  test("on the PATH comes before the cached one", async () => {
    const dir = tempDir({ "bin/temporal": "", "duet/temporal": "" });
    for (const file of ["bin/temporal", "duet/temporal"]) chmodSync(join(dir, file), 0o755);
    expect(await temporalExecutable({ PATH: join(dir, "bin"), XDG_CACHE_HOME: dir })).toBe(join(dir, "bin/temporal"));
    expect(await temporalExecutable({ PATH: dir, XDG_CACHE_HOME: dir })).toBe(join(dir, "duet/temporal"));
  });

  test("is downloaded once, with a notice, from the first source that works", async () => {
    const env = { XDG_CACHE_HOME: tempDir() };
    const notices: string[] = [];
    const path = await obtain(from(broken("origin"), working), env, (message) => notices.push(message));
    expect(await obtain(from(), env, (message) => notices.push(message))).toBe(path);
    expect(readFileSync(path, "utf8")).toBe("the program");
    expect(notices).toEqual([expect.stringContaining("Downloading the tool")]);
    expect(readdirSync(join(env.XDG_CACHE_HOME, "duet"))).toEqual(["tool"]);
  });

  test("that no source has gives each one's reason and what to do", async () => {
    await expect(obtain(from(broken("a"), broken("b")), { XDG_CACHE_HOME: tempDir() }, () => {})).rejects.toThrow(
      "Could not download the tool (a: no route; b: no route). Install it.",
    );
  });
});

describe("the data directory", () => {
  const untracked = (cwd: string) => execFileSync("git", ["status", "--porcelain"], { cwd, encoding: "utf8" });
  function repository() {
    const dir = tempDir();
    execFileSync("git", ["init", "--quiet", dir]);
    return dir;
  }

  test("is private and invisible to git", async () => {
    const root = repository();
    await prepareDataDir(join(root, ".duet"));
    writeFiles(root, { ".duet/duet.db": "" });
    expect(statSync(join(root, ".duet")).mode & 0o777).toBe(0o700);
    expect(untracked(root)).toBe("");
  });

  test.each([".", "src"])("does not hide the user's own files from git when it is %s", async (dir) => {
    const root = repository();
    writeFiles(root, { "src/main.ts": "" });
    await prepareDataDir(join(root, dir));
    expect(untracked(root)).toBe("?? src/\n");
  });

  test.each([
    ["notes", "it is a file"],
    ["notes/data", "part of its path is a file"],
  ])("cannot be %s", async (path, cause) => {
    const dir = join(tempDir({ notes: "" }), path);
    await expect(prepareDataDir(dir)).rejects.toThrow(`Cannot keep data in ${dir}: ${cause}.`);
  });
});

test("the lockfile has one copy of each of Temporal's packages", () => {
  const { packages } = JSON.parse(readFileSync(join(repoRoot, "package-lock.json"), "utf8"));
  const copies = Object.keys(packages).filter((path) => /@temporalio\/[^/]+$/.test(path));
  expect(copies).toContain("node_modules/@temporalio/common");
  expect(copies.filter((path) => !/^node_modules\/@temporalio\/[^/]+$/.test(path))).toEqual([]);
});
