import { join } from "node:path";
import { expect, test } from "vitest";
import { openStore } from "../../src/store/index.js";
import { repoRoot, tempDir } from "../support/files.js";
import { start } from "../support/processes.js";
import { newSession, note } from "./rows.js";

/** Holds the write lock until told to let go, and then writes as fast as it can, printing each acknowledged write. */
const RIVAL = `
  import { once } from "node:events";
  import { openStore } from ${JSON.stringify(join(repoRoot, "dist/store/index.js"))};
  const store = await openStore({ dataDir: process.cwd() });
  await store.catalog("lock").change(async () => {
    console.log("locked");
    await once(process.stdin, "data");
  });
  for (let n = 0; ; n++) {
    await store.journal.note({ id: 1, rootId: 1 }, [{ thread: "", kind: "notice", code: "test", message: "rival " + n }]);
    await new Promise((done) => process.stdout.write("rival " + n + "\\n", () => setTimeout(done, 2)));
  }
`;

test("two processes write one SQLite file, one past its busy timeout, and no acknowledged write is lost", async () => {
  const dataDir = tempDir();
  const store = await openStore({ dataDir });
  const session = await store.sessions.create(newSession());
  const rival = start(process.execPath, ["--input-type=module", "-e", RIVAL], { cwd: dataDir });
  await rival.waitFor(/locked/);
  await expect(store.journal.note(session, [note("refused")])).rejects.toMatchObject({ code: "store_unavailable" });

  rival.child.stdin?.write("go\n");
  await rival.waitFor(/rival 0/);
  const own = Array.from({ length: 50 }, (_, index) => `own ${index}`);
  for (const message of own) await store.journal.note(session, [note(message)]);
  await rival.waitFor(/rival 20/);
  const { stdout } = await rival.kill("SIGKILL");
  await store.close();

  const reopened = await openStore({ dataDir });
  const kept = (await reopened.journal.read(session.id, { kinds: ["notice"] })).map(({ message }) => message);
  await reopened.close();
  expect(kept).toEqual(expect.arrayContaining([...own, ...(stdout.match(/rival \d+/g) ?? [])]));
  expect(kept).not.toContain("refused");
});
