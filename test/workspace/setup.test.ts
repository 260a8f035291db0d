import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import type { SetupStep } from "../../src/core/entries.js";
import { permittedImage } from "../../src/workspace/podman.js";
import { tempDir } from "../support/files.js";
import { serveTestImage, TEST_IMAGE } from "../support/image.js";
import { needs } from "../support/needs.js";
import { configured, git, hideProgram, project, running, sh } from "./fixture.js";

const confined = needs("bwrap", "ps");

describe.runIf(confined)("setup", () => {
  test("runs once, at the first command, on the original files, and again on another worker", async () => {
    const steps: SetupStep[] = [];
    const file = `
setup_script:
  - false && echo "a failure left of && does not count"
  - cp README.md seen.txt; echo churn >>README.md; mkdir -p empty/below ~/bin; cd ~/bin
  - |
    printf '#!/bin/sh\\necho tool' >tool
    chmod +x tool
  - export PATH="$PWD:$PATH" GREETING="two
      'lines'"; date +%N >/tmp/run
`;
    const { worker } = project({ "README.md": "hello\n", "gone.txt": "" });
    const first = await worker().open(configured(file, steps));
    await first.writeFile("README.md", "edited\n");
    await git(first, "rm", "gone.txt");
    await first.readFile("README.md");
    expect(steps).toEqual([]);

    const look = 'tool; echo "$GREETING"; cat seen.txt README.md; ls empty; git status --short';
    const expected = "tool\ntwo 'lines'\nhello\nedited\nbelow\n M README.md\nD  gone.txt\n";
    expect(await sh(first, look)).toBe(expected);
    const run = await sh(first, "cat /tmp/run");
    expect(await sh(await worker().open(configured(file, steps)), "cat /tmp/run")).toBe(run);
    expect(steps).toMatchObject([
      { status: "running" },
      {
        status: "finished",
        made: ["empty/", "seen.txt"],
        undone: ["README.md"],
        output: expect.stringContaining("$ false &&"),
      },
    ]);
    expect(await sh(await worker("two").open(configured(file, steps)), look)).toBe(expected);
    expect(steps).toHaveLength(4);
  });

  test("leaves a merge unfinished that the agent began before it", async () => {
    const { worker, commit, colleague } = project({ a: "base" });
    commit({ a: "theirs" }, "topic");
    colleague("reset", "--hard", "HEAD~");
    commit({ a: "ours" });
    const workspace = await worker().open(configured("setup_script: touch made"));
    await expect(git(workspace, "merge", "origin/topic")).rejects.toMatchObject({ code: "command_failed" });
    await workspace.writeFile("a", "both");
    const conclude = "git status --short; git commit -qam Merge; git show HEAD:a HEAD^2:a";
    expect(await sh(workspace, conclude)).toBe("UU a\nboththeirs");
  });

  test.each([
    [
      "- echo fine\n- sh -c 'echo broken; exit 3' | cat\n- echo never",
      /code 3 at `sh -c .* \| cat` \(line 3 of .*broken$/s,
    ],
    [
      "  |\n  echo fine\n  missing-tool --x\n  echo never",
      /code 127 at `missing-tool --x` \(in the entry at line 2 .*needs an `image`.*not found$/s,
    ],
    [
      "- printf '\\n\\n\\n\\n\\n\\nfalse' >env.sh\n- source env.sh",
      /code 1 at `source env.sh` \(line 3 of [^ ]*\. Its output/,
    ],
    ["- echo begun; sleep 100", /ended at `echo begun; sleep 100` .* after 2 seconds.*begun$/s, 2],
  ])("fails with the line and the end of its output: %j", async (script, message, max_seconds = 60) => {
    const workspace = await project()
      .worker("one", { max_seconds })
      .open(configured(`setup_script:\n${script}`));
    await expect(sh(workspace, "true")).rejects.toMatchObject({
      code: "setup_failed",
      message: expect.stringMatching(message),
    });
  });

  test.each([
    [true, "podman is not installed"],
    [false, "sandbox.enabled is false"],
  ])("uses the worker's tools, with a notice, where the image cannot be used: %j, %s", async (enabled, reason) => {
    hideProgram("podman");
    const { worker, notices } = project();
    const workspace = await worker("one", { enabled }).open(configured("image: node:22\nsetup_script: export A=1"));
    expect(await sh(workspace, "echo $A")).toBe("1\n");
    expect(notices[0]).toContain(`not the image node:22, because ${reason}`);
  });
});

describe.runIf(confined)("the cache", () => {
  const file = `
setup_script: mkdir -p build; test -e build/made || { cat source >build/made; ln -s "$PWD/build/made" build/link; head -c 400000 /dev/zero >build/pad; }
cache: { key: { files: [lock], prefix: $CI_PROJECT_NAME }, paths: [$UNSET/pip, "$CI_PROJECT_DIR/**/build/"] }`;

  test("holds only what setup made on the default branch's files, by key, and evicts the least recently used", async () => {
    const { worker, commit, colleague } = project({ source: "first", lock: "1", ".gitignore": "build/\n" });
    const { open, dataDir } = worker("one", { max_cache_mb: 1 });
    let sessionId = 0;
    const session = (branch?: string) => open({ ...configured(file), sessionId: ++sessionId, branch });
    const made = async (branch?: string) => sh(await session(branch), "cat build/link");

    commit({ source: "from a merge request" }, "topic");
    colleague("reset", "--hard", "HEAD~");
    expect(await made("topic")).toBe("from a merge request");
    const agent = await session();
    await agent.writeFile("source", "from an agent");
    await agent.writeFile("build/made", "from an agent");
    await sh(agent, "echo from a command >build/made");
    expect(await made("topic")).toBe("first");

    commit({ source: "second", lock: "2" });
    expect(await made()).toBe("second");
    expect(await made("topic")).toBe("first");
    commit({ source: "third", lock: "3" });
    expect(await made()).toBe("third");
    expect(readdirSync(join(dataDir, "cache"))).toHaveLength(2);
    expect(await made("topic")).toBe("first");

    const other = project({ source: "another project", lock: "1" });
    const request = { ...configured(file), sessionId: 99, repository: { url: other.url } };
    expect(await sh(await open(request), "cat build/made")).toBe("another project");
  });
});

const OVER_LIMITS = [
  ["max_memory_mb", "dd if=/dev/zero bs=70M count=1 | sleep 100"],
  ["max_processes", "for n in $(seq 44); do sleep 100 & done; wait"],
  ["max_disk_mb", "for n in $(seq 9999); do head -c 4000000 /dev/zero >/tmp/$n; sleep 0.1; done"],
];

test.runIf(confined)("a command is ended at each limit, and told which", async () => {
  const workspace = await project().worker("one", { max_memory_mb: 64, max_processes: 44, max_disk_mb: 10 }).open();
  for (const [key, script] of OVER_LIMITS) {
    await expect(sh(workspace, `echo begun; ${script}`)).rejects.toMatchObject({
      code: "command_over_limit",
      message: expect.stringContaining(`sandbox.${key}`),
      output: expect.stringContaining("begun"),
    });
  }
  expect(await sh(workspace, "rm /tmp/[0-9]*; echo freed")).toBe("freed\n");
});

test.each([
  ["node:22", ["*"], "docker.io/library/node:22"],
  ["node:22", ["node"], "docker.io/library/node:22"],
  ["docker.io/node", ["node:*"], "docker.io/library/node"],
  ["acme/tools:1", ["docker.io/*"], "docker.io/acme/tools:1"],
  ["registry.example:5000/a/b:1", ["registry.example:5000/*"], "registry.example:5000/a/b:1"],
  ["docker-archive:/srv/image.tar", ["node:*"], "image_not_allowed"],
  ["registry.example.net/a", ["registry.example/*"], "image_not_allowed"],
  ["eu.registry.example/a/b", ["*.registry.example/*"], "eu.registry.example/a/b"],
  ["other.example/a.registry.example/b", ["*.registry.example/*"], "image_not_allowed"],
  ["nodejs/x:22", ["node:*", "node"], "image_not_allowed"],
  ["node:22", [], "image_not_allowed"],
  ["--privileged", ["*"], "image_unavailable"],
])("the image %s, where the operator allows %j", (image, patterns, outcome) => {
  if (outcome.startsWith("image_"))
    expect(() => permittedImage(image, patterns)).toThrow(expect.objectContaining({ code: outcome }));
  else expect(permittedImage(image, patterns)).toBe(outcome);
});

describe.runIf(confined && needs("podman", "image"))("an image", () => {
  let registry: Awaited<ReturnType<typeof serveTestImage>>;
  beforeAll(async () => {
    registry = await serveTestImage(tempDir());
    for (const [name, value] of Object.entries(registry.env)) vi.stubEnv(name, value);
  });
  afterAll(() => registry.close());

  test("keeps what setup installed and started, ends what a command started, and is removed with the session", async () => {
    const [server, daemon] = [randomUUID(), randomUUID()];
    const steps: SetupStep[] = [];
    const file = `
image: ${TEST_IMAGE}
setup_script:
  - echo installed >/etc/mark; mkdir build; touch build/theirs; chown -R nobody build
  - bash -c 'exec -a ${server} sleep 1000' &`;
    // The image has no git-lfs.
    const files = { ".gitignore": "build/\n", ".gitattributes": "*.dat filter=lfs\n" };
    const { open, checkouts, root } = project(files).worker("one", { max_processes: 44 });
    const sweep = () => checkouts.sweep(async () => false);
    onTestFinished(sweep);
    const workspace = await open(configured(file, steps));
    const look = "id -u; cat /etc/mark; echo $FROM_IMAGE; git log --format=%an; ls /sys/class/net";
    expect(await sh(workspace, "echo raw | git hash-object --stdin --path=a.dat >/dev/null")).toBe("");
    const expected = "0\ninstalled\nyes\nTest\nlo\n";
    expect(await sh(workspace, look)).toBe(expected);
    await workspace.writeFile("build/theirs", "the worker owns it");

    const slow = `mkdir -p kept/in; chown -R nobody kept; setsid bash -c 'exec -a ${daemon} sleep 100' & ${OVER_LIMITS[1][1]}`;
    await expect(sh(workspace, slow)).rejects.toMatchObject({ code: "command_over_limit" });
    await expect.poll(() => running(daemon)).toBe(0);
    expect(running(server)).toBe(1);

    // As after a restart of the host.
    execFileSync("kill", ["-KILL", readFileSync(join(root(), "../container.pid"), "utf8")]);
    await expect.poll(() => running(server)).toBe(0);
    expect(await sh(workspace, `${look}; cat build/theirs`)).toBe(`${expected}the worker owns it`);
    expect(steps.map(({ status }) => status)).toEqual(["running", "finished", "running", "finished"]);

    // A sweep during which podman fails must not forget the container.
    const { PATH } = process.env;
    const broken = tempDir();
    symlinkSync("/bin/false", join(broken, "podman"));
    vi.stubEnv("PATH", `${broken}:${PATH}`);
    await sweep().finally(() => vi.stubEnv("PATH", PATH));
    await sweep();
    expect([running(server), existsSync(root())]).toEqual([0, false]);
  });

  test("that does not exist is named", async () => {
    const workspace = await project().worker().open(configured("image: registry.test/duet/absent:1"));
    await expect(sh(workspace, "true")).rejects.toMatchObject({
      code: "image_unavailable",
      message: expect.stringMatching(/duet\/absent:1.*manifest unknown/),
    });
  });
});
