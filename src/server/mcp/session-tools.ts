import { z } from "zod";
import type { Account, StartOptions } from "../../client.js";
import { DuetError } from "../../errors.js";
import { flag, givenInputs, id, integer, name } from "../params.js";
import { waitAndAsk } from "./elicitation.js";
import { atMostOne, idOrName, inPlace, placeFields, placeOf } from "./place.js";
import { report } from "./report.js";
import { mcpTool } from "./tool.js";

const DEFAULT_FLOW = "developer/v1";
const MAX_MESSAGE_LENGTH = 2000;
const MAX_WAIT_SECONDS = 600;

const workflowId = id.describe("The session's id, from start_duo_session or list_duo_sessions.");

const selectors = z.object({
  agent: idOrName.optional().describe("An agent's workflow_definition, such as duo_planner/v1, or its catalog id."),
  flow: idOrName.optional().describe("A flow's workflow_definition, such as code_review/v1, or its catalog id."),
  flow_item_id: id.optional().describe("A catalog flow's id. Its newest version runs."),
  ai_catalog_item_consumer_id: id.optional().describe("An enabled flow or agent. Its pinned version runs."),
});

export const startSession = mcpTool({
  name: "start_duo_session",
  title: "Start a session",
  description:
    "Start an agent or a flow in a project or a group, and return at once. Then call get_duo_session with " +
    "wait_seconds for its answer. Name at most one thing to run; list_duo_agents_and_flows shows the choices. " +
    `With none, ${DEFAULT_FLOW} runs, which changes code and opens a merge request.`,
  input: z.strictObject({
    goal: z
      .string()
      .regex(/\S/, "cannot be blank")
      .describe("The whole task or question. The session sees nothing else."),
    inputs: givenInputs.optional(),
    dry_run: flag.optional().describe("Change nothing, and only record what the session would write."),
    ...placeFields,
    ...selectors.shape,
  }),
  async begin(input, call) {
    const place = inPlace(await placeOf(input, call));
    const run = await selected(input, call.account);
    await call.countStart();
    return call.account.sessions.start({
      ...place,
      run,
      goal: input.goal,
      inputs: input.inputs,
      dryRun: input.dry_run,
    });
  },
});

async function selected(given: z.output<typeof selectors>, { catalog }: Account): Promise<StartOptions["run"]> {
  const { agent, flow, flow_item_id, ai_catalog_item_consumer_id } = given;
  atMostOne({ agent, flow, flow_item_id, ai_catalog_item_consumer_id });
  if (agent !== undefined) return { agent };
  if (ai_catalog_item_consumer_id !== undefined) return { consumerId: ai_catalog_item_consumer_id };
  if (flow_item_id === undefined) return { flow: flow ?? DEFAULT_FLOW };
  const item = await catalog.show(flow_item_id);
  if (item.type === "flow") return { versionId: item.versionId };
  throw new DuetError("wrong_item_type", `"${item.name}" is an agent. Pass it as \`agent\`.`);
}

export const getSession = mcpTool({
  name: "get_duo_session",
  title: "Get a session",
  description:
    "Get a session's status, its answer, what it is waiting for and what it has created. With wait_seconds, " +
    "it returns as soon as the session has answered, asks something or ends, so there is no need to poll.",
  input: z.strictObject({
    workflow_id: workflowId,
    wait_seconds: integer(0, MAX_WAIT_SECONDS)
      .optional()
      .describe("How long to wait at most. 50 suits most clients, which give up on a call after a minute."),
  }),
  async read({ workflow_id, wait_seconds }, call) {
    const session = wait_seconds
      ? await waitAndAsk(workflow_id, call, wait_seconds * 1000)
      : await call.account.sessions.get(workflow_id);
    return report(session, call);
  },
});

export const sendInput = mcpTool({
  name: "send_duo_session_input",
  title: "Answer a session",
  description:
    "Answer a session that is waiting. To reply in words, send human_approval: false with human_message. To " +
    "approve, send human_approval: true alone, and only once the user has agreed. To reject, send " +
    "human_approval: false, with the reason in human_message.",
  input: z.strictObject({
    workflow_id: workflowId,
    human_approval: flag.describe("True approves. False rejects, or sends human_message as a reply."),
    human_message: z.string().max(MAX_MESSAGE_LENGTH).optional().describe("The reply, or the reason for rejecting."),
    request_id: name
      .optional()
      .describe("From get_duo_session. Only that request is answered, and the call fails if it is no longer open."),
  }),
  async begin({ workflow_id, human_approval: approved, human_message: message, request_id: requestId }, { account }) {
    if (approved && message?.trim()) {
      throw new DuetError(
        "approval_with_message",
        "An approval takes no message. To reply or to ask for a change, send human_approval: false with human_message.",
      );
    }
    return account.driving.resume(workflow_id, { approved, message, requestId });
  },
});
