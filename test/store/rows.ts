import type { NewSession } from "../../src/store/sessions.js";

export function newSession(fields: Partial<NewSession> = {}): NewSession {
  return {
    workflowId: "workflow",
    user: "developer",
    spec: {
      goal: "Goal",
      container: { kind: "project", id: 1, path: "acme/app", public: false },
      subject: { from: "inline", type: "flow", name: "Flow", source: "" },
      catalog: "shared",
      door: "library",
      environment: "ambient",
      runtime: "workhorse",
      privileges: [],
      preApproved: [],
      composite: false,
      context: [],
      depth: 0,
    },
    ...fields,
  };
}

export const note = (message: string) => ({ thread: "", kind: "notice", code: "test", message }) as const;
