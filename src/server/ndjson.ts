import { stream } from "hono/streaming";
import type { HttpContext } from "./context.js";
import { presentable } from "./failures.js";
import { whileSignedIn } from "./guards.js";

export const NDJSON = "application/x-ndjson";

const KEEPALIVE_MS = 20_000;

/**
 * Streams values as lines of JSON, until they end or the caller disconnects or loses their sign-in. The response begins
 * only with the first value, so that an early refusal still gets its HTTP status. A later error ends the stream with
 * the line that `last` makes of it.
 */
export async function streamLines(
  context: HttpContext,
  values: (signal: AbortSignal) => AsyncGenerator<unknown>,
  last?: (failure: { code: string; message: string }) => unknown,
): Promise<Response> {
  const lines = whileSignedIn(context, values);
  const first = await lines.next();
  context.header("Content-Type", NDJSON);
  // This header stops nginx from buffering the lines.
  context.header("X-Accel-Buffering", "no");
  return stream(context, async (output) => {
    // A write waits until somebody reads. If the caller disconnected before the first line, nobody will, so the
    // request's signal ends the stream.
    const { signal } = context.req.raw;
    if (signal.aborted) output.abort();
    signal.addEventListener("abort", () => output.abort());
    const keepalive = setInterval(() => void output.writeln(""), KEEPALIVE_MS).unref();
    try {
      if (!first.done) await output.writeln(JSON.stringify(first.value));
      for await (const value of lines) await output.writeln(JSON.stringify(value));
    } catch (error) {
      if (signal.aborted) return;
      const { code, message } = presentable(error);
      if (last) await output.writeln(JSON.stringify(last({ code, message })));
    } finally {
      clearInterval(keepalive);
    }
  });
}
