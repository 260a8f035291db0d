import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Model } from "../../src/core/model.js";
import { scriptedModel } from "../../src/testing/index.js";
import { type Agents, acceptanceCopy } from "../support/duet.js";
import { acceptanceDir } from "../support/files.js";
import { agent, definition, flowItem } from "../support/flows.js";

export const ONE_CALL = 201;
export const THREE_CALLS = 202;
export const FORMULA = 203;
export const FORMULA_NAME = '=HYPERLINK("x","y"), <b>é</b>';

/** The acceptance organization with more settings, and flows that make a known number of model calls. */
export function organization(settings = "") {
  return acceptanceCopy({
    "duet.yml": readFileSync(join(acceptanceDir, "duet.yml"), "utf8") + settings,
    "catalog/one.yml": flowItem(ONE_CALL, definition([agent("a")]), { name: "One" }),
    "catalog/three.yml": flowItem(THREE_CALLS, definition([agent("a"), agent("b"), agent("c")]), { name: "Three" }),
    "catalog/formula.yml": flowItem(FORMULA, definition([agent("a")]), { name: FORMULA_NAME }),
  });
}

/** A model whose every call uses 100 tokens, and costs this much if it has a price. */
export function metered(cost?: number, agents: Agents = { "*": ["Done."] }): Model {
  const script = scriptedModel({ agents });
  const usage = { inputTokens: 90, cachedInputTokens: 45, outputTokens: 10, cost };
  return { ...script, complete: async (request) => ({ ...(await script.complete(request)), usage }) };
}

export async function runAs(client, user: string, item: number) {
  const { sessions } = await client.as(user);
  return sessions.wait((await sessions.start({ project: "acme/app", run: { item }, goal: "Go" })).id);
}
