import { condition, defineSignal, proxyActivities, setHandler } from "@temporalio/workflow";

export interface PeerActivities {
  callModel(transcript: string[], steps: number): Promise<{ text: string; calls: unknown[] }>;
  callTool(call: unknown): Promise<string>;
  mark(): Promise<void>;
}

// With retries, a mistake in an activity would hang the benchmark instead of failing it.
const { callModel, callTool, mark } = proxyActivities<PeerActivities>({
  startToCloseTimeout: "1 minute",
  retry: { maximumAttempts: 1 },
});

/** As Temporal's samples do it: an activity for each call, with the transcript as the model's argument. */
export async function activityPerCall(steps: number): Promise<number> {
  const transcript = ["Go"];
  for (;;) {
    const { text, calls } = await callModel(transcript, steps);
    transcript.push(text);
    if (calls.length === 0) return transcript.length;
    transcript.push(await callTool(calls[0]));
  }
}

export function oneActivity(): Promise<void> {
  return mark();
}

export async function signalToActivity(): Promise<never> {
  let signals = 0;
  setHandler(defineSignal("go"), () => void signals++);
  for (; ; signals--) {
    await condition(() => signals > 0);
    await mark();
  }
}
