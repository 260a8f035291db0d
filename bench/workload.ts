import { randomBytes } from "node:crypto";

export const MESSAGE_BYTES = 2048;
export const TOOL = "get_project";

/** Random, so that nothing gains from compressing it or sharing it. */
export function message(bytes = MESSAGE_BYTES): string {
  return randomBytes(bytes).toString("base64").replace(/[+/]/g, " ").slice(0, bytes);
}

export interface Said {
  text: string;
  calls: { id: string; name: string; args: Record<string, unknown> }[];
}

/** The model that every contender calls: `steps` replies that each call the tool, and then an answer. */
export async function model(replies: number, steps: number): Promise<Said> {
  const calls = replies < steps ? [{ id: `call_${replies}`, name: TOOL, args: { project_id: 1 } }] : [];
  return { text: message(), calls };
}

export async function tool(bytes?: number): Promise<string> {
  return message(bytes);
}
