import { isDeepStrictEqual } from "node:util";
import { ENDED } from "../../client.js";
import { subjectOf } from "../../flow/issues.js";
import { mapStrings } from "../../flow/map-strings.js";
import { isMapping, type Path } from "../../flow/yaml.js";
import { unmarked } from "../../gitlab/notes.js";
import type { FakeGitLab } from "../fake-gitlab/index.js";
import { difference, type Fault, found } from "./faults.js";
import type { CaseFixture } from "./fixture.js";
import type { Expectations } from "./format.js";
import type { TestCase } from "./load.js";
import { mismatch } from "./match.js";
import type { Observation, Origin } from "./observe.js";
import type { ScriptPlayer } from "./script-player.js";
import { type Part, placeIn } from "./sources.js";
import type { TraceEvent } from "./trace.js";
import { refusedCalls, unknownExclusions } from "./vacuous.js";

interface CaseRun extends Observation {
  test: TestCase;
  expect: Expectations;
  player: ScriptPlayer;
  fixture: CaseFixture;
}

/**
 * Compares what a session did with what its case expects. A session that took another path would miss most other
 * expectations too, so a difference in `steps`, the route or the ending is reported alone. The rest are checked only if
 * those match.
 */
export async function check(
  test: TestCase,
  observation: Observation,
  player: ScriptPlayer,
  fixture: CaseFixture,
): Promise<Fault[]> {
  const run: CaseRun = { ...observation, test, expect: test.data.expect ?? {}, player, fixture };
  for (const checkOne of [steps, route, missingScripts, ending]) {
    const faults = checkOne(run);
    if (faults.length > 0) return faults;
  }
  const { expect, observed } = run;
  // A model can recover from a refused call, and need not make every call that the case has a result for.
  const refused = player.isEvaluation ? [] : refusedCalls(test, observation);
  const unused = player.isEvaluation ? [] : player.root.all.flatMap((scripts) => scripts.unused);
  if (refused.length > 0) return refused;
  return [
    ...unknownExclusions(test, observation, player),
    ...compare(run, ["error"], expect.error, observed.error),
    ...compare(run, ["answer"], expect.answer, observed.answer),
    ...compare(run, ["calls"], expect.calls, observed.calls),
    ...prompts(run),
    ...(await files(run)),
    ...gitlab(run),
    ...unused.map(({ path, message }) => ({ code: "unused", message, place: test.place(path) })),
  ];
}

function compare({ test }: CaseRun, at: Path, expected: unknown, actual: unknown): Fault[] {
  const wrong = expected === undefined ? undefined : mismatch(expected, actual);
  if (!wrong) return [];
  const operator = wrong.comparable ? -1 : wrong.path.findLastIndex((key) => typeof key === "string");
  const subject = subjectOf([...at, ...(operator < 0 ? wrong.path : wrong.path.slice(0, operator))]);
  return [
    {
      code: String(at[0]),
      message: `${subject} ${wrong.problem}.`,
      place: test.place(["expect", ...at, ...wrong.path]),
      details: wrong.comparable ? difference(wrong.expected, wrong.actual) : found(wrong.actual),
    },
  ];
}

function steps(run: CaseRun): Fault[] {
  const { test, expect, observed, eventOrigins } = run;
  if (!expect.steps) return [];
  const longer: readonly unknown[] = expect.steps.length > observed.steps.length ? expect.steps : observed.steps;
  const index = longer.findIndex((_, at) => !isDeepStrictEqual(expect.steps?.[at], observed.steps[at]));
  if (index < 0) return [];
  const [expected, actual] = [expect.steps[index], observed.steps[index]];
  const what = actual
    ? describeEvent(actual)
    : `the session had ${observed.status === "failed" ? "failed" : "no more"}`;
  return [
    {
      code: "steps",
      message: `Step ${index + 1} is the first that differs: ${what}.${actual ? "" : failure(run)}`,
      place: test.place(["expect", "steps", index]),
      details: difference(expected, actual),
      cause: actual
        ? causeIn(eventOrigins[index], "route" in actual ? "router" : "prompt" in actual ? "prompt" : "component")
        : causeOfEnding(run),
    },
  ];
}

function describeEvent(event: TraceEvent): string {
  if ("prompt" in event) return `the prompt of ${event.agent}`;
  if ("route" in event) return `the route from ${event.agent} to ${event.route}`;
  return "call" in event ? `${event.agent}'s call to ${event.call}` : `the question of ${event.agent}`;
}

function route(run: CaseRun): Fault[] {
  const { expect, observed, routeOrigins } = run;
  const [fault] = compare(run, ["route"], expect.route, observed.route);
  if (!fault || !Array.isArray(expect.route)) return fault ? [fault] : [];
  const wanted: unknown[] = expect.route;
  const index = observed.route.findIndex((name, at) => name !== String(wanted[at]));
  // The session kept to the expected route but ended early, so the reason for its ending is the more useful fault.
  if (index < 0) return [...missingScripts(run), ...ending(run), fault].slice(0, 1);
  const [from, to] = [observed.route[index - 1], observed.route[index]];
  const went = from ? `After ${from}, the flow went to ${to}` : `The flow began with ${to}`;
  const message = index < wanted.length ? `${went}, not ${wanted[index]}.` : `${went}, past the end of this route.`;
  return [{ ...fault, message, cause: causeIn(routeOrigins[index], "router") }];
}

function missingScripts({ test, player, fixture, expect, routeOrigins }: CaseRun): Fault[] {
  if (expect.error?.code === "script_exhausted") return [];
  return player.missingScripts.slice(0, 1).map(({ path, message }) => ({
    code: "unscripted",
    message: fixture.withCaseUrl(message),
    place: test.place(path),
    cause: path[0] === "agents" ? causeIn(routeOrigins.at(-1), "router") : undefined,
  }));
}

function ending(run: CaseRun): Fault[] {
  const { test, expect, observed } = run;
  const { status = expect.error ? "failed" : "finished" } = expect;
  if (observed.status === status) return [];
  const [request] = observed.requests;
  if (request && ENDED.includes(status)) {
    const message = `No answer is left for this request of ${request.agent}: ${request.text}`;
    const cause = causeIn(
      run.visited.findLast(({ component }) => component === request.agent),
      "component",
    );
    return [{ code: "unanswered", message, place: test.place(["answers"]), cause }];
  }
  const message = `The status is ${observed.status}, not ${status}.${failure(run)}`;
  return [{ code: "status", message, place: test.place(["expect", "status"]), cause: causeOfEnding(run) }];
}

function failure({ observed: { error } }: CaseRun): string {
  return error ? `\n${error.code}: ${error.message}` : "";
}

function causeOfEnding({ observed: { error }, visited }: CaseRun): Fault["cause"] {
  const last = visited.findLast(({ source }) => source?.flow);
  if (!error) return undefined;
  return causeIn(last, ["no_route", "aborted", "missing_input"].includes(error.code) ? "router" : "component");
}

function causeIn(origin: Origin | undefined, part: Part): Fault["cause"] {
  if (!origin?.source) return undefined;
  const { source, component } = origin;
  const name = source.flow ? component : (source.metadata.name ?? component);
  const message = part === "component" ? `${name} is defined here.` : `This is the ${part} of ${name}.`;
  return { message, place: placeIn(source, part, component) };
}

/**
 * Checks the expected prompts. All of an agent's prompts are joined into one text, and a plain string in the case only
 * has to occur in it.
 */
function prompts(run: CaseRun): Fault[] {
  const { test, expect, observed } = run;
  return Object.entries(expect.prompts ?? {}).flatMap(([agent, expected]) => {
    const rendered = Object.hasOwn(observed.prompts, agent) ? observed.prompts[agent] : undefined;
    if (rendered) {
      const text = rendered.flatMap((prompt) => Object.values(prompt)).join("\n");
      return compare(run, ["prompts", agent], isMapping(expected) ? expected : { contains: expected }, text);
    }
    const message = `${agent} was never prompted. These were: ${Object.keys(observed.prompts).join(", ") || "none"}.`;
    return [{ code: "prompts", message, place: test.place(["expect", "prompts", agent]) }];
  });
}

async function files(run: CaseRun): Promise<Fault[]> {
  const { expect, fixture } = run;
  const faults: Fault[] = [];
  for (const [path, expected] of Object.entries(expect.files ?? {}))
    faults.push(...compare(run, ["files", path], expected, fixture.withCaseUrl(await fixture.read(path))));
  return faults;
}

function gitlab(run: CaseRun): Fault[] {
  const { fixture } = run;
  const { projects = {}, quick_actions, ...own } = run.expect.gitlab ?? {};
  const inProject = (path: string, expected: object, at: Path): Fault[] =>
    Object.entries(expected).flatMap(([key, wanted]) =>
      compare(run, [...at, key], wanted, fixture.withCaseUrl(stateOf(fixture.gitlab, path, key))),
    );
  return [
    ...inProject(fixture.project, own, ["gitlab"]),
    ...Object.entries(projects).flatMap(([path, expected]) => inProject(path, expected, ["gitlab", "projects", path])),
    ...compare(run, ["gitlab", "quick_actions"], quick_actions, fixture.gitlab.quickActions),
  ];
}

/**
 * Reads a part of the fake GitLab's state. The hidden marks that Duet adds to its own writes are removed, because they
 * differ in every run.
 */
function stateOf(fake: FakeGitLab, path: string, key: string): unknown {
  const project = fake.project(path);
  if (key === "files" || key === "commits")
    return Object.fromEntries(project.branches().map((branch) => [branch, project[key](branch)]));
  const listed = key === "notes" || key === "issues" || key === "branches" ? project[key]() : project.mergeRequests();
  return mapStrings(listed, unmarked);
}
