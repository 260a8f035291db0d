import { once } from "node:events";
import { PassThrough } from "node:stream";
import { setImmediate as nextTick } from "node:timers/promises";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { showsForms } from "./forms.js";
import { FORM_TIMEOUT_MS, type FormChannel, serverFor2025 } from "./revision-2025.js";
import { serverFor2026 } from "./revision-2026.js";
import type { McpCaller } from "./tool.js";

/** One process serves the whole connection, so the SDK can send a form and receive the response by itself. */
const FORMS: FormChannel = {
  isOpen: (server) => showsForms(server.getClientCapabilities()),
  show: (params, { context, signal }) =>
    context.mcpReq.send({ method: "elicitation/create", params }, { signal, timeout: FORM_TIMEOUT_MS }),
};

/** Serves one account on standard input and output, until the input ends or `stop` aborts. */
export async function mcpOverStdio(who: Pick<McpCaller, "account" | "installation">, stop: AbortSignal): Promise<void> {
  const leaving = new AbortController();
  const unfinished = new Set<Promise<unknown>>();
  const caller: McpCaller = {
    ...who,
    signal: leaving.signal,
    // Starts are not rate-limited here, because whoever can run this command is an operator.
    countStart: async () => {},
    onWork(work) {
      const ended: Promise<unknown> = Promise.allSettled([work]).then(() => unfinished.delete(ended));
      unfinished.add(ended);
    },
  };
  // The SDK drops unanswered requests when its input ends, so it reads a copy of the input that does not end.
  const transport = new StdioServerTransport(process.stdin.pipe(new PassThrough(), { end: false }));
  const connection = serveStdio(
    ({ era }) => (era === "modern" ? serverFor2026(caller) : serverFor2025(caller, FORMS)),
    { transport },
  );
  await once(process.stdin, "end", { signal: stop }).catch(() => {});
  // Aborting makes the calls that are waiting return now, so that every piped request gets its response before the
  // process exits.
  leaving.abort();
  do {
    await Promise.all(unfinished);
    await nextTick();
  } while (unfinished.size > 0);
  await connection.close();
}
