import { listen } from "../dist/server/index.js";
import { benchDuet, FLOW } from "./duet.js";
import type { Row } from "./measure.js";
import { MESSAGE_BYTES } from "./workload.js";

const TURN = "/api/v4/ai/duo_workflows/workflows";

/** What `execute` sends over one session, to a client that takes increments and to one that does not. */
export async function executeBench(dir: string): Promise<Row[]> {
  const { worker } = await benchDuet(dir);
  const http = await listen({ host: "127.0.0.1", port: 0 });
  http.attach(worker.client);
  const headers = { authorization: `Bearer ${await worker.client.localToken()}` };

  async function sent(steps: number, clientCapabilities: string[]): Promise<{ bytes: number; seconds: number }> {
    const { id } = await worker.client.sessions.create({
      run: { flow: FLOW },
      goal: JSON.stringify({ steps }),
      provisional: true,
    });
    const began = performance.now();
    const request = { method: "POST", headers, body: JSON.stringify({ clientCapabilities }) };
    const text = await (await fetch(`${http.url}${TURN}/${id}/execute`, request)).text();
    const last = text.trim().split("\n").at(-1) ?? "";
    if (!last.includes('"status":"FINISHED"')) throw new Error(`The turn ended with ${last.slice(0, 200)}`);
    if (text.length < steps * MESSAGE_BYTES) throw new Error("The turn did not send every tool's result.");
    return { bytes: Buffer.byteLength(text), seconds: (performance.now() - began) / 1000 };
  }

  async function compare(clientCapabilities: string[]): Promise<Pick<Row, "ratio" | "detail">> {
    const [short, long] = [await sent(100, clientCapabilities), await sent(1000, clientCapabilities)];
    const detail = [long, short].map(
      ({ bytes, seconds }) => `${(bytes / 1e6).toFixed(2)} MB in ${seconds.toFixed(1)} s`,
    );
    return { ratio: long.bytes / short.bytes, detail: detail.join(" against ") };
  }

  try {
    const name = "Bytes sent by `execute`, 1,000 steps against 100";
    return [
      { name: `${name}, in increments`, atMost: 12, ...(await compare(["incremental_streaming"])) },
      { name: `${name}, as whole logs`, ...(await compare([])) },
    ];
  } finally {
    await http.close();
    await worker.stop({ now: true });
  }
}
