import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import type { Grant } from "../../src/core/token.js";
import { startFakeGitLab } from "../../src/testing/index.js";
import { Mirror } from "../../src/workspace/mirror.js";
import { tempDir } from "../support/files.js";
import { needs } from "../support/needs.js";

test.runIf(needs("git-lfs"))(
  "a clone, a fetch and an LFS download each go on when their token has just been renewed",
  async () => {
    const files = { ".gitattributes": "*.dat filter=lfs -text\n" };
    const gitlab = await startFakeGitLab({
      projects: { "acme/media": { members: { dev: "developer" }, files, lfs_files: { "a.dat": "Large\n" } } },
    });
    onTestFinished(() => gitlab.close());
    const token: Grant = {
      id: "overtaken",
      given: new Set(),
      accessToken: async (refused) => (refused ? gitlab.token("dev") : "ended"),
    };
    const mirror = new Mirror(tempDir(), { url: `${gitlab.url}/acme/media.git`, token }, new AbortController().signal);
    await mirror.refresh();
    await mirror.refresh();
    await mirror.fetchLargeFiles([await mirror.resolve("main")]);
    expect(existsSync(join(mirror.path, "lfs/objects"))).toBe(true);
  },
);
