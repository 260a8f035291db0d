import type { ToolDetails, Withheld } from "../core/tool-details.js";
import { relayed, ToolError } from "../errors.js";
import { DryGitLab } from "../gitlab/dry-run/index.js";
import { findTool } from "../tools/registry.js";
import type { Tool, ToolContext } from "../tools/tool.js";
import type { SessionAccess } from "./session-access.js";
import { takeWithheldPushes } from "./workspace.js";

const STALE = "This is GitLab's real state. It lacks changes that this session has made, because this is a dry run.";
const MISSING_BRANCH = /no such ref was fetched|couldn't find remote ref/;

/**
 * The gate of a dry run, through which every tool of the session is called.
 *
 * - A read runs.
 * - A write of Duet's own runs too, because it acts only through its context. There, GitLab gets nothing but reads, the
 *   files are a throw-away copy, and a child is dry. So the call is checked and answered as a real one would be.
 * - Any other write is not run, since Duet cannot know what it would do.
 *
 * `tool` is `declared`, unless the worker's program has intercepted it.
 */
export function dryTool(access: SessionAccess, declared: Tool, tool: Tool): Tool {
  const isOwn = findTool(declared.name) === declared;
  const staysInside = isOwn && (access.services.tools.needsWorkspace(tool.name) || tool.privilege === "start_flows");
  const mayRun = tool.effect === "read" || staysInside || (isOwn && tool === declared);
  const { run, recover, preview } = tool;

  return {
    ...tool,
    // A write that was not made can be pretended again after a crash.
    repeatable: tool.repeatable || !staysInside,
    async run(input, context) {
      const dry = dryContext(access, context);
      const running = mayRun ? run.call(tool, input, dry) : skipCall(tool, input, dry);
      const text = await running.catch(explainMissingBranch).finally(dry.end);
      return tool.effect === "read" && dry.isStale() ? withRemark(text, STALE) : text;
    },
    recover:
      recover && staysInside
        ? (input, context) => {
            const dry = dryContext(access, context);
            return recover.call(tool, input, dry).finally(dry.end);
          }
        : undefined,
    preview: preview && ((input, context) => preview.call(tool, input, { ...context, ...dryContext(access, context) })),
  };
}

/** Records a call in place of making it. */
export async function skipCall(tool: Tool, input: unknown, context: ToolContext): Promise<string> {
  const { changes } = (await tool.preview?.(input, { ...context, drafts: new Map() }).catch(() => {})) ?? {};
  context.report({ changes, withheld: [{ summary: `Call ${tool.name}` }] });
  return JSON.stringify({
    status: "success",
    dry_run: "The call was recorded and not made. Go on as if it had been.",
  });
}

/** A model that cannot fetch what it has just pushed would otherwise take the push to have failed. */
function explainMissingBranch(error: unknown): never {
  if (!(error instanceof ToolError) || !MISSING_BRANCH.test(error.output ?? "")) throw error;
  const remark = "This is a dry run, so the remote lacks what this session has pushed. Do not push that again.";
  throw new ToolError(relayed(error.code), `${error.message} ${remark}`, error.output);
}

function dryContext(access: SessionAccess, context: ToolContext): ToolContext & { isStale(): boolean; end(): void } {
  // What was only pretended is not reported as created, so nothing links to it or waits for its pipeline.
  const report = (details: ToolDetails): void => context.report({ ...details, created: details.created && [] });
  const withhold = (write: Withheld): void => report({ withheld: [write] });
  let dry: DryGitLab | undefined;
  return {
    ...context,
    report,
    async gitlab() {
      const [gitlab, earlier] = await Promise.all([context.gitlab(), dry ? [] : withheldInChain(access)]);
      dry ??= new DryGitLab(gitlab.url, earlier, withhold);
      return gitlab.through(dry.transport);
    },
    isStale: () => dry?.isStale ?? false,
    end: () => takeWithheldPushes(access).forEach(withhold),
  };
}

/** What the sessions of the chain have pretended so far, since one may be handed the number of what another has made. */
async function withheldInChain({ services: { store }, session }: SessionAccess): Promise<Withheld[]> {
  const root = { id: session.rootId, rootId: session.rootId };
  const chain = [root, ...(await store.sessions.descendants(root))];
  const results = await Promise.all(chain.map(({ id }) => store.journal.read(id, { kinds: ["result"] })));
  return results
    .flat()
    .sort((a, b) => a.at - b.at)
    .flatMap(({ details }) => details?.withheld ?? []);
}

/** A result that is a JSON object stays one, since a flow may parse it. */
function withRemark(text: string, remark: string): string {
  return text.startsWith('{"') ? `{"dry_run":${JSON.stringify(remark)},${text.slice(1)}` : `[${remark}]\n${text}`;
}
