import { expect } from "vitest";
import type { Account, EvaluationOptions } from "../../src/client.js";
import type { Model, ModelRequest } from "../../src/core/model.js";
import { agent, definition } from "../support/flows.js";

type Said = string | Record<string, object>;

/** A model that is a function of the request. A call has 100 tokens, and costs `cost` dollars. */
export function modelOf(reply: (request: ModelRequest) => Said | Promise<Said>, cost: number | null = 0.01): Model {
  return {
    id: "test:model",
    contextWindow: 100_000,
    async complete(request) {
      const said = await reply(request);
      const calls = Object.entries(typeof said === "string" ? {} : said).map(([name, args]) => ({
        id: name,
        name,
        args,
      }));
      const usage = { inputTokens: 90, outputTokens: 10, cost: cost ?? undefined };
      return { text: typeof said === "string" ? said : "", calls, cutOff: false, usage };
    },
  };
}

export const lastText = ({ messages }: ModelRequest) => messages.at(-1).text;
export const goalOf = ({ messages }: ModelRequest) => messages.find(({ role }) => role === "user").text;
export const issueOf = (request: ModelRequest) => Number(/\d+/.exec(goalOf(request))[0]);

/** Sorts an issue, and has one of two agents comment on it. */
export function triage(sorterPrompt = "Sort the issue.") {
  const commenting = { toolset: ["create_issue_note"] };
  const routers = [
    {
      from: "sorter",
      condition: { input: "context:sorter.final_answer", routes: { bug: "fixer", question: "helper" } },
    },
    { from: "fixer", to: "end" },
    { from: "helper", to: "end" },
  ];
  const sorter = agent("sorter", { toolset: ["get_issue"], system: sorterPrompt });
  return definition([sorter, agent("fixer", commenting), agent("helper", commenting)], { routers });
}

/** Plays `triage` from what it reads in GitLab, except that it takes the bugs in `misrouted` for questions. */
export function triager(request: ModelRequest, misrouted: number[] = []): Said {
  const { agent, replies } = request.caller;
  const issue = { project_id: 11, issue_iid: issueOf(request) };
  if (agent !== "sorter")
    return replies ? `The ${agent} is done.` : { create_issue_note: { ...issue, body: `From the ${agent}` } };
  if (replies === 0) return { get_issue: issue };
  return lastText(request).includes("Crash") && !misrouted.includes(issue.issue_iid) ? "bug" : "question";
}

export async function reportAtEnd({ evaluations }: Pick<Account, "evaluations">, id: number) {
  await expect.poll(async () => (await evaluations.progress(id)).status, { timeout: 120_000 }).not.toBe("running");
  return evaluations.report(id);
}

export async function evaluate(account: Pick<Account, "evaluations">, options: EvaluationOptions) {
  return reportAtEnd(account, (await account.evaluations.start(options)).id);
}
