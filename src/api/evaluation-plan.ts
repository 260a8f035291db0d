import { resolve } from "node:path";
import { readableItem } from "../catalog/manage.js";
import { type Staging, stage } from "../catalog/stage.js";
import { LOCAL_OWNER } from "../core/directory.js";
import {
  type AgentChange,
  type Aspect,
  type EvaluationBudget,
  type EvaluationPlan,
  MAX_CONCURRENCY,
  MAX_RUNS,
  MAX_SCORE,
  type PastCase,
  type TestCaseRef,
} from "../core/evaluation.js";
import type { Status } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import { brief, counted } from "../core/text.js";
import { DuetError } from "../errors.js";
import { MAX_RUBRIC_LENGTH } from "../evaluations/judge.js";
import { rightsOver } from "../sessions/rights.js";
import { SHARED_CATALOG } from "../store/catalog.js";
import { type Caller, sessionFor } from "./context.js";
import { type RecordedItem, withIncludes } from "./record.js";

const DEFAULTS = { last: 20, concurrency: 4 };
const SCAN_PAGE = 500;
/** A session that somebody stopped is a poor baseline, so only its id selects it. */
const COMPARABLE: readonly Status[] = ["finished", "failed", "input_required", "tool_call_approval_required"];

export interface EvaluationOptions {
  /** The ids of past sessions. */
  sessions?: readonly number[];
  /** Adds the `last` sessions of a flow or an agent, which is named by its catalog id, its reference or its name. */
  of?: string;
  last?: number;
  /** With `of`, takes only the sessions of this project. */
  project?: string;
  /** Flow tests, each with the ids of the items in its catalog. They need the worker of `duet eval`. */
  tests?: readonly (TestCaseRef & { itemIds: readonly number[] })[];
  model?: string;
  /** A file to run in place of each case's own flow or agent. */
  flow?: Pick<Staging, "file" | "source" | "others">;
  /** Another version of each session's own catalog item. */
  version?: string;
  /** Catalog agents to run in another version, or as a file has them. */
  agents?: readonly ({ itemId: number; version: string } | { file: string; source: string })[];
  /** Approves the tool calls that nobody was asked about in the original. Otherwise a run stops there. */
  approveNew?: boolean;
  repeat?: number;
  concurrency?: number;
  budget?: EvaluationBudget;
  judge?: EvaluationPlan["judge"];
  ignore?: readonly Aspect[];
  taskQueue?: string;
}

/** Chooses the cases, and refuses a change that would have no effect on them. */
export async function planEvaluation(caller: Caller, options: EvaluationOptions): Promise<EvaluationPlan> {
  const { tests = [], repeat = 1, concurrency = DEFAULTS.concurrency, ignore = [], flow } = options;
  const { model, version, approveNew, budget, judge, taskQueue } = options;
  checkOptions(caller, options);
  const originals = await originalsOf(caller, options);
  requireSize(originals.length + tests.length, repeat);
  const local = originals.find(({ directory }) => directory && !taskQueue);
  if (local) {
    throw invalid(`Session ${local.id} worked in a directory, so \`duet eval\` must run on the machine that has it.`);
  }
  if (version) for (const original of originals) await requireVersion(caller, original, version);
  const staged = new Map<string, PastCase["staged"]>();
  const cases: PastCase[] = [];
  for (const original of originals) {
    const key = placeOf(original);
    const alike = originals.filter((other) => placeOf(other) === key);
    if (flow && !staged.has(key)) staged.set(key, await stageFor(caller, flow, original, alike));
    cases.push({ name: brief(original.goal) || original.subject.name, original: original.id, staged: staged.get(key) });
  }
  const agents = await Promise.all((options.agents ?? []).map((wanted) => agentChange(caller, wanted)));
  if (agents.length > 0) {
    const used = [...(await itemsUsed(caller, originals, cases, version)), ...tests.flatMap(({ itemIds }) => itemIds)];
    const unused = agents.find(({ itemId }) => !used.includes(itemId));
    if (unused) throw invalid(`No case uses agent ${unused.itemId}, so changing it would change nothing.`);
  }
  return {
    cases: [...cases, ...tests.map(({ name, test }) => ({ name, test }))],
    door: caller.door,
    flow: flow && { file: flow.file, path: resolve(flow.file) },
    concurrency: tests.length > 0 ? Math.min(concurrency, mostTestsAtOnce(caller)) : concurrency,
    ...{ model, version, agents, approveNew, repeat, budget, judge, ignore, taskQueue },
  };
}

/** The past sessions that the options select, oldest first. They are only those that the caller may read. */
export async function originalsOf(caller: Caller, options: EvaluationOptions): Promise<Session[]> {
  const ids = new Set(options.sessions);
  requireSize(Math.max(1, ids.size, options.last ?? 0), 1);
  const originals: Session[] = [];
  for (const id of ids) {
    const session = await sessionFor(caller, id, "read");
    if (session.evaluation) throw invalid(`Session ${id} is itself a run of evaluation ${session.evaluation.id}.`);
    if (session.status === "created" || session.status === "running")
      throw invalid(`Session ${id} is still ${session.status}, so there is nothing to compare with yet.`);
    originals.push(session);
  }
  const latest = options.of === undefined ? [] : await latestOf(caller, options.of, options);
  return [...originals, ...latest.filter(({ id }) => !ids.has(id))].sort((a, b) => a.id - b.id);
}

async function latestOf(caller: Caller, flow: string, options: EvaluationOptions): Promise<Session[]> {
  const { services, user } = caller;
  const { last = DEFAULTS.last, project: container } = options;
  const isOf = ({ subject, catalog }: Session): boolean =>
    subject.name.toLowerCase() === flow.toLowerCase() ||
    (subject.from === "foundational" && subject.reference === flow) ||
    (subject.from === "catalog" && catalog === SHARED_CATALOG && String(subject.itemId) === flow);
  const found: Session[] = [];
  for (let before: number | undefined; found.length < last; ) {
    const page = await services.store.sessions.list({ statuses: COMPARABLE, container, before, limit: SCAN_PAGE });
    for (const session of page.filter(isOf))
      if (found.length < last && (await rightsOver(services, user, session)).read) found.push(session);
    if (page.length < SCAN_PAGE) break;
    before = page.at(-1)?.id;
  }
  if (found.length > 0) return found;
  const where = container ? ` in ${container}` : "";
  throw new DuetError("session_not_found", `There is no past session of "${flow}"${where} that you may read.`);
}

function checkOptions({ door }: Caller, options: EvaluationOptions): void {
  const { model, flow, tests = [], taskQueue, agents = [], judge, version, concurrency = 1, repeat = 1 } = options;
  const files = flow || tests.length > 0 || taskQueue || agents.some((agent) => "file" in agent);
  if ((model || judge?.model || files) && door !== "cli" && door !== "library") {
    throw new DuetError("forbidden", "Only the operator can choose an evaluation's models or files.");
  }
  if (flow && version) throw invalid("Give either a flow file or a version.");
  if (version && tests.length > 0) throw invalid("A flow test names its own flow, so it takes a file, not a version.");
  if (!isBetween(concurrency, MAX_CONCURRENCY)) throw invalid(`The concurrency must be from 1 to ${MAX_CONCURRENCY}.`);
  if (!isBetween(repeat, MAX_RUNS)) throw invalid(`The number of repeats must be from 1 to ${MAX_RUNS}.`);
  if (!judge) return;
  if (!isBetween(judge.rubric.trim().length, MAX_RUBRIC_LENGTH))
    throw invalid(`The rubric must have from 1 to ${counted(MAX_RUBRIC_LENGTH, "character")}.`);
  if (!isBetween(judge.minScore ?? 1, MAX_SCORE)) throw invalid(`The lowest score must be from 1 to ${MAX_SCORE}.`);
}

/** A flow test holds one of the worker's slots while it waits for its own turns, which need others. */
function mostTestsAtOnce({ services }: Caller): number {
  const most = Math.floor((services.config.limits.turn_slots ?? MAX_CONCURRENCY) / 2);
  if (most === 0) throw invalid("Flow tests need at least 2 in limits.turn_slots.");
  return most;
}

function requireSize(cases: number, repeat: number): void {
  if (cases === 0) throw invalid("Name the sessions, or the flow whose last sessions are to be run again.");
  if (cases * repeat > MAX_RUNS)
    throw invalid(`That makes ${counted(cases * repeat, "run")}. An evaluation has at most ${MAX_RUNS}.`);
}

async function requireVersion({ services }: Caller, { id, subject, catalog }: Session, version: string): Promise<void> {
  if (subject.from === "catalog" && (await services.store.catalog(catalog).version(subject.itemId, version))) return;
  throw new DuetError("unknown_version", `"${subject.name}", which session ${id} ran, has no version ${version}.`);
}

function placeOf({ catalog, container }: Session): string {
  return `${catalog} ${container.path}`;
}

/**
 * Saves the file for the originals of one project. What it includes, and the flows that they started, come from beside
 * it, or else from their catalog.
 */
async function stageFor(
  { services, user }: Caller,
  flow: NonNullable<EvaluationOptions["flow"]>,
  { catalog: scope, container }: Session,
  originals: readonly Session[],
): Promise<PastCase["staged"]> {
  const { compiler, store } = services;
  const saved = store.catalog(scope);
  const others = [...(flow.others ?? [])];
  const pins = (compiler.check(flow.file, flow.source).flow?.includes ?? []).filter(
    (one) => one.source === "ai-catalog",
  );
  const isThere = ({ itemId, version }: RecordedItem): boolean =>
    others.some(({ source }) => {
      const { metadata } = compiler.inspect(source);
      return metadata.id === itemId && (metadata.version ?? "1.0.0") === version;
    });
  const children = (await Promise.all(originals.map((one) => store.sessions.descendants(one)))).flat();
  const started = children.flatMap(({ subject }) => (subject.from === "catalog" ? subject : []));
  for (const version of await saved.versions([...pins, ...started])) {
    for (const item of await withIncludes(services, saved, version))
      if (!isThere(item)) others.push({ file: `${item.itemId}@${item.version}.yml`, source: item.numbered });
  }
  const where = user === LOCAL_OWNER ? "fallbackProject" : "project";
  const { catalog, item } = await stage(services, { ...flow, others, [where]: container.path });
  return { catalog, item };
}

async function agentChange(
  { services, user }: Caller,
  wanted: NonNullable<EvaluationOptions["agents"]>[number],
): Promise<AgentChange> {
  if ("file" in wanted) {
    const { agent, metadata } = services.compiler.check(wanted.file, wanted.source);
    if (!agent) throw invalid(`${wanted.file} is a flow, not an agent.`);
    if (metadata.id === undefined) throw invalid(`${wanted.file} needs the \`id\` of the agent that it replaces.`);
    return { itemId: metadata.id, label: wanted.file, agent };
  }
  const catalog = services.store.catalog(SHARED_CATALOG);
  const { id, name, type } = await readableItem(services, catalog, user, wanted.itemId);
  if (type !== "agent") throw invalid(`"${name}" is a flow, not an agent.`);
  const agent = (await catalog.version(id, wanted.version))?.agent;
  if (!agent) throw new DuetError("unknown_version", `"${name}" has no version ${wanted.version}.`);
  return { itemId: id, label: wanted.version, agent };
}

/** The ids of the catalog items that the cases will run, with all that those include. */
async function itemsUsed(
  { services }: Caller,
  originals: readonly Session[],
  cases: readonly PastCase[],
  version: string | undefined,
): Promise<number[]> {
  const { store } = services;
  const ids: number[] = [];
  const add = async (scope: string, itemId: number, wanted?: string): Promise<void> => {
    const catalog = store.catalog(scope);
    const found = await catalog.version(itemId, wanted ?? (await catalog.versionNumbers(itemId))[0] ?? "");
    if (found) ids.push(...(await withIncludes(services, catalog, found)).map((item) => item.itemId));
  };
  for (const [index, original] of originals.entries()) {
    const { staged } = cases[index] ?? {};
    if (staged) await add(staged.catalog, staged.item);
    for (const { id, subject, catalog } of [
      ...(staged ? [] : [original]),
      ...(await store.sessions.descendants(original)),
    ]) {
      if (subject.from === "catalog")
        await add(catalog, subject.itemId, (id === original.id && version) || subject.version);
    }
  }
  return ids;
}

function isBetween(value: number, highest: number): boolean {
  return Number.isInteger(value) && value >= 1 && value <= highest;
}

function invalid(message: string): DuetError {
  return new DuetError("invalid_evaluation", message);
}
