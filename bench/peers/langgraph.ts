import { randomUUID } from "node:crypto";
import { AIMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import {
  type BaseCheckpointSaver,
  END,
  MessagesDeltaValue,
  START,
  StateGraph,
  StateSchema,
} from "@langchain/langgraph";
import { model, tool } from "../workload.js";

/** LangGraph JS at its best: delta checkpoints, each on disk before the next step. */
export function langGraph(checkpointer: BaseCheckpointSaver): (steps: number) => Promise<void> {
  const graph = new StateGraph(new StateSchema({ messages: MessagesDeltaValue }))
    .addNode("model", async ({ messages }, { configurable }) => {
      const { text, calls } = await model((messages.length - 1) / 2, configurable?.steps);
      return { messages: [new AIMessage({ content: text, tool_calls: calls })] };
    })
    .addNode("tool", async ({ messages }) => {
      const tool_call_id = (messages.at(-1) as AIMessage).tool_calls?.[0]?.id ?? "";
      return { messages: [new ToolMessage({ content: await tool(), tool_call_id })] };
    })
    .addEdge(START, "model")
    .addConditionalEdges("model", ({ messages }) => ((messages.at(-1) as AIMessage).tool_calls?.length ? "tool" : END))
    .addEdge("tool", "model")
    .compile({ checkpointer });

  return async (steps) => {
    const config = {
      configurable: { thread_id: randomUUID(), steps },
      durability: "sync",
      recursionLimit: 10_000,
    } as const;
    const { messages } = await graph.invoke({ messages: [new HumanMessage("Go")] }, config);
    if (messages.length !== 2 * steps + 2) throw new Error(`LangGraph ended with ${messages.length} messages.`);
  };
}
