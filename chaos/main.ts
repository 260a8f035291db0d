import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { InvalidArgumentError, Option, program } from "commander";
import { connectRemote, type RemoteSessions } from "../src/client.js";
import { startFakeGitLab } from "../src/testing/fake-gitlab/index.js";
import { startMockModel } from "../test/support/mock-model.js";
import { CHECKS, type Evidence, type Recorded, writesOf } from "./checks.js";
import { type StoreKind, startCluster } from "./cluster.js";
import { inflict, planFaults, type Struck } from "./faults.js";
import { FaultyModel } from "./model.js";
import { People } from "./people.js";
import { Random } from "./random.js";
import { Scene } from "./scene.js";
import { FILES, PROJECT, TOKEN } from "./workload.js";

/** How long sessions have to end in, after the last fault. */
const SETTLE_MS = 180_000;

const { seed, faults, store } = program
  .name("npm run chaos --")
  .description("Runs sessions on a server and two workers while breaking things, then checks what Duet guarantees.")
  .option("--seed <n>", "decides the faults, their order and the sessions", whole, Date.now() % 100_000)
  .option("--faults <n>", "how many to inject", whole, 20)
  .addOption(new Option("--store <name>", "the database").choices(["sqlite", "postgres"]).default("sqlite"))
  .parse()
  .opts<{ seed: number; faults: number; store: StoreKind }>();

const dir = mkdtempSync(join(tmpdir(), "duet-chaos-"));
const endings: (() => unknown)[] = [];
const struck: Struck[] = [];
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => endAll().then(() => process.exit(1)));

console.log(`Seed ${seed}, ${faults} faults, ${store}. Logs and data are in ${dir}, which stays if a check fails.`);
const passed = report(await run().finally(endAll));
if (passed) rmSync(dir, { recursive: true });
process.exit(passed ? 0 : 1);

async function run(): Promise<Evidence> {
  process.chdir(dir);
  for (const [name, text] of Object.entries(FILES)) {
    mkdirSync(dirname(name), { recursive: true });
    writeFileSync(name, text);
  }

  const player = new FaultyModel(new Random(seed, "model"));
  const model = await startMockModel((request) => player.answer(request));
  const gitlab = await startFakeGitLab({
    users: { dev: {}, bot: { bot: true } },
    projects: { [PROJECT.path]: { id: PROJECT.id, members: { dev: "developer", bot: "developer" } } },
  });
  endings.push(model.close, () => gitlab.close());
  const env = { ...model.env, TOKEN_DEV: TOKEN, GITLAB_TOKEN: gitlab.token("bot") };
  const cluster = await startCluster(store, { env, gitlabUrl: gitlab.url }, (end) => endings.push(end));

  const { sessions } = await connectRemote(cluster.url, TOKEN);
  const people = new People(sessions, gitlab, cluster.store, new Random(seed, "people"));
  const scene = new Scene(cluster, people, player);
  const [calm, deadline] = [new AbortController(), new AbortController()];
  const working = people.work(calm.signal, deadline.signal);
  await inflict(scene, planFaults(new Random(seed, "faults"), faults), (fault) => {
    const line = `${struck.push(fault)}. ${fault.kind}${fault.midWrite ? ", during a write" : ""}`;
    console.log(
      `${clock()}  ${line} (${people.started.length} sessions started)${fault.breach ? `. ${fault.breach}` : ""}`,
    );
  });
  calm.abort();
  setTimeout(() => deadline.abort(), SETTLE_MS).unref();
  await working;

  const evidence: Evidence = {
    sessions: await readAll(sessions),
    started: people.started,
    sent: people.sent,
    // Duet's mark follows on a line of its own.
    notes: gitlab
      .project(PROJECT.id)
      .notes()
      .map(({ body }) => body.replace(/\n.*/s, "")),
    modelCalls: model.requests.map(({ messages }) => messages[0]?.content ?? ""),
    crashes: [cluster.server, ...cluster.workers].flatMap(({ crashes }) => crashes),
    breaches: [...struck.flatMap(({ breach }) => breach ?? []), ...scene.unexcused],
  };
  writeFileSync("evidence.json", JSON.stringify(evidence, null, 1));
  return evidence;
}

async function readAll(sessions: RemoteSessions, before?: number): Promise<Recorded[]> {
  const page: Recorded[] = [];
  for (const session of await sessions.list({ before, limit: 200 }))
    page.push({ ...session, entries: await sessions.entries(session.id) });
  return page.length === 0 ? [] : [...page, ...(await readAll(sessions, page.at(-1)?.id))];
}

function report(evidence: Evidence): boolean {
  const { sessions, started, sent, notes, modelCalls } = evidence;
  const replies = sessions.flatMap(({ entries }) => entries).filter(({ kind }) => kind === "reply");
  const unknown = sessions.flatMap(writesOf).filter(({ code }) => code === "outcome_unknown");
  const kinds = [...new Set(struck.map(({ kind }) => kind))].sort();
  console.log(`
Seed ${seed} on ${store}, in ${clock()}
Faults       ${kinds.map((kind) => `${struck.filter((one) => one.kind === kind).length} ${kind}`).join(", ")}; ${struck.filter(({ midWrite }) => midWrite).length} during a write
Sessions     ${sessions.length}, from ${started.length} acknowledged starts
Answers      ${sent.filter(({ accepted }) => accepted).length} accepted, of ${sent.length} sent
Writes       ${notes.length} in GitLab; ${unknown.length} reported to the model as of unknown outcome
Model calls  ${modelCalls.length}, for ${replies.length} journaled replies
`);
  const findings = Object.entries(CHECKS).map(([name, check]) => ({ name, breaches: [...check(evidence)] }));
  findings.push({ name: "sessions ran and wrote", breaches: notes.length > 0 ? [] : ["Nothing reached GitLab."] });
  for (const { name, breaches } of findings)
    console.log([`${breaches.length > 0 ? "FAILED" : "ok    "}  ${name}`, ...breaches].join("\n          "));
  return findings.every(({ breaches }) => breaches.length === 0);
}

async function endAll(): Promise<void> {
  for (const end of endings.splice(0).reverse()) await end();
}

function clock(): string {
  return new Date(performance.now()).toISOString().slice(11, 19);
}

function whole(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}
