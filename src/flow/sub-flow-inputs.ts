import { DuetError } from "../errors.js";
import { readAdditionalContext } from "./additional-context.js";
import { emptyInputs, envelopesOf, requireInputs } from "./declared-inputs.js";
import type { Flow } from "./types.js";
import { isMap, kindOf, merge, type Value, type ValueMap, valueAt } from "./values.js";

const DECLARED = /^inputs\.([^.]+)(?:\.(.+))?$/s;

/**
 * What a SubFlowComponent writes to the context of the flow that it enters. Each of its inputs becomes `context:NAME`,
 * and one that is named `inputs.CATEGORY` or `inputs.CATEGORY.FIELD` is checked against what the flow declares.
 * `inherited` is the context that the flow sees anyway.
 */
export function contextOfSubFlow(flow: Flow, given: ValueMap, inherited: ValueMap): ValueMap {
  const others = new Map<string, Value>();
  let passed: ValueMap = {};
  for (const [name, value] of Object.entries(given)) {
    const [, category, field] = DECLARED.exec(name) ?? [];
    if (category === undefined) others.set(name, value);
    // An optional input that found nothing is null, and passes nothing on.
    else if (value !== null) passed = merge(passed, { [category]: field ? { [field]: value } : asMap(name, value) });
  }
  const writes = Object.fromEntries(others);
  const seen = mapAt(merge(inherited, writes), "inputs");
  const completed = flow.contextCategories.flatMap(({ category, fields }) => {
    const known = Object.entries(mapAt(seen, category)).filter(([name]) => fields.has(name));
    return Object.hasOwn(passed, category) ? [[category, Object.fromEntries(known)]] : [];
  });
  const values = merge(Object.fromEntries(completed), passed) as Record<string, ValueMap>;
  const { inputs } = readAdditionalContext(flow.contextCategories, envelopesOf(flow, values));
  requireInputs(flow, merge(seen, inputs), " Pass each one with `as: inputs.CATEGORY.FIELD`.");
  const added = merge(emptyInputs(flow), inputs);
  return Object.keys(added).length > 0 ? merge(writes, { inputs: added }) : writes;
}

function asMap(name: string, value: Value): ValueMap {
  if (isMap(value)) return value;
  throw new DuetError("bad_context", `The input ${name} must be a map of fields, not ${kindOf(value)}.`);
}

function mapAt(map: ValueMap, key: string): ValueMap {
  const value = valueAt(map, key);
  return isMap(value) ? value : {};
}
