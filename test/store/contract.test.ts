import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { checkBreadth } from "../../src/access/chain-limits.js";
import { SHARED } from "../../src/core/entries.js";
import { openStore, type Store } from "../../src/store/index.js";
import { readThread } from "../../src/turn/read-thread.js";
import { Thread } from "../../src/turn/thread.js";
import { tempDir } from "../support/files.js";
import { needs } from "../support/needs.js";
import { type Postgres, startPostgres } from "../support/postgres.js";
import { newSession, note } from "./rows.js";

/** Two stores on one database stand for two processes. */
function contract(location: () => Promise<{ url?: string; dataDir: string }>) {
  let one: Store;
  let two: Store;
  beforeAll(async () => {
    const where = await location();
    [one, two] = await Promise.all([openStore(where), openStore(where)]);
  });
  afterAll(() => Promise.all([one.close(), two.close()]));
  const racer = (index: number) => (index % 2 ? two : one);

  test("one origin makes one session, also when both ask at once", async () => {
    const made = await Promise.all(
      [0, 1, 2, 3].map((index) => racer(index).sessions.create(newSession({ origin: "run-1" }))),
    );
    expect(new Set(made.map(({ id }) => id)).size).toBe(1);
  });

  test("a search takes its words as text, in any case and script, and follows an amended goal", async () => {
    const goals = ["50% of a_b!", "500 of axb", "STRASSE ΟΔΟΣ e\u0301", "nul\0 \ud800 C:\\dir 'x'"];
    const [first] = await Promise.all(
      goals.map((goal) => one.sessions.create(newSession({ user: "Seeker", spec: { ...newSession().spec, goal } }))),
    );
    const found = async (search: string) =>
      (await two.sessions.list({ userHas: "SEEK", search, limit: 9 })).map(({ goal }) => goals.indexOf(goal)).sort();
    const searches = {
      "0%": [0],
      A_B: [0],
      "b!": [0],
      "of  50 ": [0, 1],
      "straße οδοσ É": [2],
      "\\d\0'": [3],
      goal: [],
    };
    for (const [search, expected] of Object.entries(searches)) expect(await found(search), search).toEqual(expected);
    await one.sessions.amend(first, { goal: goals[1] });
    expect(await found("500")).toEqual([1, 1]);
  });

  test("a model call is tallied once, whoever tallies at the same time", async () => {
    const session = await one.sessions.create(newSession({ user: "spender" }));
    const claim = await one.journal.claim(session, "main");
    const usage = { inputTokens: 3_000_000_000, outputTokens: 1, cost: 0.5 };
    const reply = { thread: "main", kind: "reply", text: "\0", calls: [], model: "m", usage } as const;
    await one.journal.append(claim, Array(600).fill(reply));
    await Promise.all(
      [0, 1, 2, 3].flatMap((index) => [
        racer(index).journal.append(claim, [reply], { tally: index < 2 }),
        racer(index).spending.catchUp(),
      ]),
    );
    const filter = { since: 0, until: Date.now(), user: "spender", within: "ACME" };
    const [day] = await two.spending.byDay("model", filter);
    expect(day).toMatchObject({ name: "m", modelCalls: 604, inputTokens: 604 * usage.inputTokens, cost: 302 });
    expect(await one.spending.spenders(filter)).toEqual([{ user: "spender", path: "acme/app" }]);
  });

  test("simultaneous starts cannot pass the start rate", async () => {
    const refusals = await Promise.all([0, 1, 2, 3, 4].map((index) => racer(index).startRates.count("ana", 3)));
    expect(refusals.filter(Boolean)).toHaveLength(2);
  });

  test("an MCP record is its user's alone, is changed by one of two racers, and wakes whoever waits for it", async () => {
    const id = "an id with \0";
    const forms = (index: number) => racer(index).mcpRecords<{ by?: number }>("ana", "form");
    await forms(0).add(id, {}, 60_000);
    await forms(0).add("expired", {}, -1);
    expect(await two.mcpRecords("bo", "form").get(id)).toBeUndefined();
    const waited = forms(0).waitFor(id, ({ by }) => by !== undefined, new AbortController().signal);
    const won = await Promise.all([1, 2].map((by) => forms(by).replace(id, {}, { by })));
    expect(won.filter(Boolean)).toHaveLength(1);
    expect([await waited]).toEqual(await forms(1).list());
  });

  test("a user's oldest MCP records make room for new ones", async () => {
    const tasks = one.mcpRecords<number>("ana", "task");
    await tasks.add("oldest", -1, 60_000);
    await Promise.all(Array.from({ length: 999 }, (_, index) => tasks.add(`${index}`, index, 600_000)));
    await tasks.add("newest", 999, 600_000);
    expect([await tasks.get("oldest"), (await tasks.list()).length]).toEqual([undefined, 1000]);
  });

  test("simultaneous starts cannot give a parent more than five children, whatever their status", async () => {
    const parent = await one.sessions.create(newSession());
    await one.sessions.end(await one.sessions.create(newSession({ parent })), "failed");
    const starts = await Promise.allSettled(
      Array.from({ length: 12 }, (_, index) => racer(index).sessions.create(newSession({ parent }), checkBreadth)),
    );
    expect(starts.filter(({ status }) => status === "fulfilled")).toHaveLength(4);
    expect(await two.sessions.descendants(parent)).toHaveLength(5);
  });

  test("a newer claim fences the older one, and a refused append leaves nothing", async () => {
    const session = await one.sessions.create(newSession());
    const stale = await one.journal.claim(session, "lead");
    const fresh = await two.journal.claim(session, "lead");
    await expect(one.journal.append(stale, [note("stale")], { answer: "stale" })).rejects.toMatchObject({
      code: "fenced",
    });
    await two.journal.append(fresh, [note("fresh")]);
    await one.sessions.halt(session);
    await expect(two.journal.append(fresh, [note("late")])).rejects.toMatchObject({ code: "fenced" });
    await expect(two.journal.claim(session, "other")).rejects.toMatchObject({ code: "fenced" });
    expect(await one.journal.read(session.id)).toMatchObject([{ seq: 1, message: "fresh" }]);
    expect((await one.sessions.get(session.id)).answer).toBeUndefined();
  });

  test("a claim ends if a crash of the database has lost its unsynced entry", async () => {
    const session = await one.sessions.create(newSession());
    const claim = await one.journal.claim(session, "lead");
    const own = (message: string) => [{ ...note(message), thread: "lead" }];
    await one.journal.append(claim, own("read"), { unsynced: true });
    await one.journal.append(claim, own("reply"));
    expect([claim.unsynced, (await two.journal.read(session.id)).length]).toEqual([1, 2]);
    // This claim remembers a third entry. Its next one would take that number, unless another writer has taken it.
    const bereft = { ...claim, unsynced: 3 };
    await expect(one.journal.append(bereft, own("next"))).rejects.toMatchObject({ code: "fenced" });
    await two.journal.note(session, [note("another writer")]);
    await expect(one.journal.append(bereft, own("next"))).rejects.toMatchObject({ code: "fenced" });
  });

  test("a thread is read on from its last compaction, and comes out as if it were read whole", async () => {
    const session = await one.sessions.create(newSession());
    const add = (...entries) =>
      one.journal.note(
        session,
        entries.map((entry) => ({ thread: "lead", ...entry })),
      );
    const reply = { kind: "reply", text: "", calls: [{ id: "a", name: "todo_write", args: { todos: [] } }] };
    const compacted = { kind: "compacted", edit: [{ at: 0, remove: 1, insert: [] }], summarized: false };
    await add({ kind: "message", from: "person", text: "Old" }, note("early"), compacted, reply);
    await readThread(one.journal, session.id, "lead");
    await add({ kind: "result", call: "4.0", ok: true, text: "New" }, note("late"));

    const whole = new Thread();
    for (const entry of await two.journal.read(session.id, { threads: ["lead"] })) whole.apply(entry);
    const read = vi.spyOn(two.journal, "read");
    onTestFinished(() => read.mockRestore());
    const { thread, shared } = await readThread(two.journal, session.id, "lead");
    expect(await read.mock.results[0].value).toMatchObject([{ text: "New" }, { message: "late" }]);
    expect(thread).toEqual(whole);
    expect([thread.history.length, shared.map(({ seq }) => seq)]).toEqual([2, [2, 6]]);

    await one.journal.bookmarks("lead").save(session.id, { version: "another release", data: Buffer.from("?") });
    expect((await readThread(two.journal, session.id, "lead")).thread).toEqual(whole);
  });

  test("a stop that arrives after a retry leaves the new workflow alone", async () => {
    const stopped = await one.sessions.create(newSession());
    await one.sessions.end(stopped, "stopped");
    await two.sessions.reopen(stopped, "the-retry");
    await one.sessions.halt(stopped);
    expect(await one.sessions.end(stopped, "stopped")).toMatchObject({ status: "created", workflowId: "the-retry" });
    await expect(two.journal.claim(stopped, "lead")).resolves.toMatchObject({ epoch: 1 });
  });

  test("concurrent threads get consecutive numbers, and any text comes back as it was", async () => {
    const session = await one.sessions.create(newSession());
    const text = "nul \0, half a pair \ud83d, quote ' and 😀";
    await Promise.all(
      Array.from({ length: 10 }, async (_, index) => {
        const { journal } = racer(index);
        await journal.append(await journal.claim(session, `thread-${index}`), [note(text), note(text)], {
          answer: text,
        });
      }),
    );
    expect(await two.journal.read(session.id)).toMatchObject(
      Array.from({ length: 20 }, (_, index) => ({ seq: index + 1, message: text })),
    );
    expect((await two.sessions.get(session.id)).answer).toBe(text);
  });

  test("a request that was answered before it was shown stays closed", async () => {
    const session = await one.sessions.create(newSession());
    const request = { thread: SHARED, kind: "request", type: "input", agent: "lead", text: "?" } as const;
    await one.journal.note(session, [request, request]);
    await one.answers.keep(session, [{ requestId: `${session.id}-1`, event: "response", text: "Early." }]);
    await two.requests.open(
      session,
      [1, 2].map((seq) => ({ seq, kind: "input" })),
    );
    expect(await one.requests.list([session.id])).toMatchObject([{ requestId: `${session.id}-2` }]);
    expect(await one.sessions.list({ waiting: true, limit: 9 })).toMatchObject([
      { id: session.id, status: "input_required" },
    ]);
  });

  test("the first ending stands, and drops the token", async () => {
    const session = await one.sessions.create(newSession());
    await one.tokens.save(session.id, { version: "1", data: new Uint8Array([0, 255]) });
    expect([...((await two.tokens.load(session.id))?.data ?? [])]).toEqual([0, 255]);
    await one.sessions.end(session, "stopped", { code: "stopped", message: "First." });
    expect(await two.sessions.end(session, "finished")).toMatchObject({
      status: "stopped",
      error: { message: "First." },
    });
    expect(await two.tokens.load(session.id)).toBeUndefined();
  });

  test("a budget is never overdrawn", async () => {
    const { id } = await one.sessions.create(newSession());
    const spent = await Promise.all(
      Array.from({ length: 20 }, (_, index) => racer(index).sessions.spendCall(id, { modelCalls: 7 })),
    );
    expect(spent.filter((exhausted) => !exhausted)).toHaveLength(7);
  });

  test("a lease has one holder until it is released or lapses", async () => {
    expect([
      await one.leases.take("k", "a", 1e6),
      await two.leases.take("k", "b", 1e6),
      await one.leases.take("k", "a", 0),
    ]).toEqual([true, false, true]);
    expect(await two.leases.take("k", "b", 1e6)).toBe(true);
    await one.leases.release("k", "a");
    expect(await one.leases.holder("k")).toBe("b");
  });

  test("a catalog change that fails keeps nothing, and catalogs do not see each other", async () => {
    const item = { id: 1, type: "agent", name: "A", description: "", visibility: "public", deleted: false } as const;
    const failing = one.catalog("x").change((rows) => rows.saveItem(item).then(() => Promise.reject(new Error("no"))));
    await expect(failing).rejects.toThrow("no");
    await one.catalog("y").saveItem(item);
    expect([await two.catalog("x").items(), await two.catalog("y").items()]).toMatchObject([[], [item]]);
  });

  test("a turn is told when another process halts its session, and other turns are not", async () => {
    const [halted, other] = [await one.sessions.create(newSession()), await one.sessions.create(newSession())];
    const told: number[] = [];
    const watch = (claim) => onTestFinished(two.journal.watchClaim(claim, () => told.push(claim.session.id)));
    const [early, late] = [await two.journal.claim(halted, "a"), await two.journal.claim(halted, "b")];
    watch(await two.journal.claim(other, "a"));
    await one.journal.claim(halted, "a");
    watch(late);
    // A claim that had ended before its watch began is reported too. Only a notification can then report the halt.
    watch(early);
    await expect.poll(() => told).toEqual([halted.id]);
    await one.sessions.halt(halted);
    await expect.poll(() => told).toEqual([halted.id, halted.id]);
  });

  test("a follower is woken by another process's write", async () => {
    const session = await one.sessions.create(newSession());
    const watch = two.changes.watch(session.id);
    onTestFinished(watch.close);
    for (const message of ["first", "second", "third"]) {
      // Its own timeout is an hour, so only a notification lets the test end.
      const woken = watch.next(3_600_000);
      await one.journal.note(session, [note(message)]);
      await woken;
    }
    expect(await two.journal.read(session.id)).toHaveLength(3);
  });
}

describe("the store on SQLite", () => contract(async () => ({ dataDir: tempDir() })));

describe.runIf(needs("postgres"))("the store on PostgreSQL", () => {
  let postgres: Postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.stop());
  contract(async () => ({ url: await postgres.createDatabase(), dataDir: tempDir() }));
});
