import { agent, definition } from "./flows.js";

export const TICKET = {
  id: { type: "integer", description: "The ticket's number" },
  notes: { type: "string" },
  urgent: { type: "boolean", description: "Wakes whoever is on call" },
  labels: { type: "array", optional: true },
};

export const STYLE = { tone: { type: "string", optional: true }, brief: { type: "boolean", optional: true } };

/** A flow that declares these categories of inputs. Its one agent, `solo`, is shown each of them whole. */
export function reading(categories: Record<string, object>) {
  const names = Object.keys(categories);
  const solo = agent("solo", {
    inputs: names.map((name) => ({ from: `context:inputs.${name}`, as: name })),
    user: names.map((name) => `{{ ${name} }}`).join(" "),
  });
  const inputs = Object.entries(categories).map(([category, input_schema]) => ({ category, input_schema }));
  return definition([solo], { flow: { entry_point: "solo", inputs } });
}
