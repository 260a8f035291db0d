import type { Entry } from "../core/entries.js";
import { ModelError } from "../core/model.js";
import type { TurnEnd, TurnInput } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import { secretsWith } from "../core/token.js";
import { classify } from "../error-codes.js";
import { DuetError, relayed } from "../errors.js";
import type { Component, Flow } from "../flow/types.js";
import { authorize } from "../sessions/authorize.js";
import { findSessionUrl } from "../sessions/links.js";
import { bind, programAt, resolveProgram } from "../sessions/program.js";
import type { Claim } from "../store/claims.js";
import { Fenced } from "../store/sessions.js";
import { runAgent } from "./agent-loop.js";
import { recordAnswers } from "./answers.js";
import { spendCall } from "./budget.js";
import { runHumanInput, runOneOff, runStep, runSubFlow } from "./components.js";
import { describeCommands, runsCommands } from "./environment.js";
import type { Host } from "./host.js";
import { loadInstructions } from "./instructions.js";
import { TurnJournal } from "./journal.js";
import { endOf } from "./leave.js";
import { readsSessionUrl } from "./platform-context.js";
import { showSetupNotices } from "./project-setup.js";
import { readThread } from "./read-thread.js";
import { replayAnswers, showingOriginal } from "./replay.js";
import { resourcesOf } from "./resources.js";
import type { SessionAccess } from "./session-access.js";
import { withFilesAlone } from "./shared-files.js";
import { SharedState } from "./shared-state.js";
import { toolContext } from "./tool-context.js";
import { checkStepTools, openToolbox } from "./toolbox.js";
import type { Turn, TurnControl, TurnModels, TurnTools } from "./turn.js";
import { FIRST_VISIT } from "./visits.js";
import { setUpFor, workspaceAgents } from "./workspace.js";

/** Moves one thread as far as it can go without the workflow. Running it again repeats nothing that is journaled. */
export async function runTurn(host: Host, session: Session, input: TurnInput, control: TurnControl): Promise<TurnEnd> {
  const { journal } = host.services.store;
  const claim = await journal.claim(session, input.position.thread);
  const unwatch = journal.watchClaim(claim, () => control.abort(new Fenced(session.id)));
  return runClaimed(host, session, input, control, claim).finally(unwatch);
}

async function runClaimed(
  host: Host,
  session: Session,
  input: TurnInput,
  control: TurnControl,
  claim: Claim & { steps: number },
): Promise<TurnEnd> {
  const resources = await showingOriginal(resourcesOf(host, session));
  const { services } = resources;
  const { config, store } = services;
  const { position } = input;
  const identity = await authorize(services, session);
  const program = await resolveProgram(services, session, identity);

  const { thread, shared: sharedEntries } = await readThread(store.journal, session.id, position.thread);
  const sessionUrl = readsSessionUrl(program) ? await findSessionUrl(services, resources.shown.id) : undefined;
  const shared = new SharedState({ config, session: resources.shown, sessionUrl, identity, program });
  for (const entry of sharedEntries) shared.apply(entry);
  const visit = thread.entered.get(position.visit);
  if (!visit)
    throw new DuetError("journal_mismatch", `The journal of session ${session.id} has no visit to ${position.label}.`);
  const left = thread.left.get(position.visit);
  if (left) return endOf(left, visit);

  const token = config.gitlab && (await services.vault.token(session.id));
  const secrets = secretsWith(services.secrets, token);
  const journal = new TurnJournal(store.journal, claim, visit, thread, shared, secrets);
  const { signal } = control;
  const access: SessionAccess = {
    session: resources.session,
    identity,
    token,
    services,
    host,
    journal,
    control,
    signal,
  };
  await recordAnswers(access, input.answers);
  await showSetupNotices(access, session.projectSetup);
  const own = programAt(program, visit.scope);
  const flow = bind(own, await workspaceAgents(access, own.flow));
  await loadInstructions(access, own.flow);
  if (visit.visit === FIRST_VISIT) checkStepTools(access, program);
  const models: TurnModels = {
    open: (tags) => host.model(session, tags),
    spendCall: () => spendCall(access),
    now: resources.now,
    onPrompt: resources.onPrompt,
  };
  const tools: TurnTools = {
    open: (toolset, included) => openToolbox(access, resources, flow.environment, toolset, included),
    authorize: () => authorize(services, session),
    contextOf: (call, startedAt, recorded) => toolContext(access, input.children, call, startedAt, recorded),
    needsWorkspace: (name) => services.tools.needsWorkspace(name),
    describeCommands: async (toolset) =>
      toolset.some(({ name }) => runsCommands(access, name)) ? describeCommands(access) : undefined,
    setUpFor: (name) => setUpFor(access, name),
    withFilesAlone: (work) => withFilesAlone({ leases: store.leases, sessionId: session.id, signal }, work),
  };
  try {
    const turn = { session, config, program, flow, journal, control, models, tools };
    const end = await runComponent(turn, componentOf(flow, visit));
    // A flow test answers its own sessions.
    return end.kind === "asks" && session.evaluation && !services.simulated ? await replayAnswers(access) : end;
  } catch (error) {
    if (!(error instanceof DuetError) || error.code === "stopped" || signal.aborted) throw error;
    const fatal = error instanceof ModelError || classify(error.code).inSession !== "reported";
    const message = journal.redact(
      error.message.startsWith(`${visit.agent} `) ? error.message : `${position.label}: ${error.message}`,
    );
    if (fatal || !visit.delegation) throw new DuetError(relayed(error.code), message);
    await journal.append([{ kind: "left", visit: visit.visit, error: { code: error.code, message } }]);
    control.did(`failed: ${error.code}`);
    return { kind: "done" };
  }
}

function runComponent(turn: Turn, component: Component): Promise<TurnEnd> {
  switch (component.type) {
    case "AgentComponent":
      return runAgent(turn, component);
    case "OneOffComponent":
      return runOneOff(turn, component);
    case "DeterministicStepComponent":
      return runStep(turn, component);
    case "HumanInputComponent":
      return runHumanInput(turn, component);
    case "SubFlowComponent":
      return runSubFlow(turn, component);
  }
}

function componentOf({ components }: Flow, visit: Entry<"entered">): Component {
  const isSameItem = (component: Component): boolean =>
    component.type === "AgentComponent" &&
    component.included?.source === "ai-catalog" &&
    component.included.itemId === visit.itemId;
  const component = components.get(visit.component) ?? [...components.values()].find(isSameItem);
  if (component) return component;
  throw new DuetError("unknown_component", `The flow no longer has ${visit.agent}.`);
}
