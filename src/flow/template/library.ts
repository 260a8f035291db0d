import { closest, distance } from "fastest-levenshtein";
import { type Callable, callable, REQUIRED, simple } from "./callable.js";
import { type Data, isTrue, itemsOf, str } from "./data.js";
import { ENCODING_FILTERS } from "./encoding-filters.js";
import { Fault } from "./errors.js";
import { spend } from "./limits.js";
import { getter, LIST_FILTERS } from "./list-filters.js";
import { NUMBER_FILTERS } from "./number-filters.js";
import { itemOf } from "./operators.js";
import { VALUE_TESTS } from "./tests.js";
import { TEXT_FILTERS } from "./text-filters.js";

type Kind = "filter" | "test";

const fallback = callable({ default_value: "", boolean: false }, (value, { default_value, boolean }) =>
  value === undefined || (isTrue(boolean) && !isTrue(value)) ? default_value : value,
);

const mapAttribute = callable({ attribute: REQUIRED, default: null }, (value, args) =>
  itemsOf(value).map(getter(args.attribute, args.default)),
);

const FILTERS: Readonly<Record<string, Callable>> = {
  ...TEXT_FILTERS,
  ...ENCODING_FILTERS,
  ...NUMBER_FILTERS,
  ...LIST_FILTERS,
  default: fallback,
  d: fallback,
  // A map's keys are items, not attributes.
  attr: callable({ name: REQUIRED }, (value, { name }) =>
    value instanceof Map ? undefined : itemOf(value, str(name)),
  ),
  map(value, positional, named): Data {
    if (!isTrue(value)) return [];
    if (positional.length === 0) return mapAttribute(value, positional, named);
    const [name, ...rest] = positional;
    return itemsOf(value).map((item) => apply("filter", str(name), item, rest, named));
  },
  select: selection({ keep: true, byAttribute: false }),
  reject: selection({ keep: false, byAttribute: false }),
  selectattr: selection({ keep: true, byAttribute: true }),
  rejectattr: selection({ keep: false, byAttribute: true }),
};

const TESTS: Readonly<Record<string, Callable>> = {
  ...VALUE_TESTS,
  filter: simple((name) => LIBRARY.filter.has(str(name))),
  test: simple((name) => LIBRARY.test.has(str(name))),
};

const LIBRARY: Record<Kind, ReadonlyMap<string, Callable>> = {
  filter: new Map(Object.entries(FILTERS)),
  test: new Map(Object.entries(TESTS)),
};

/** Why there is no such filter or test, if there is none. */
export function checkName(kind: Kind, name: string): string | undefined {
  if (LIBRARY[kind].has(name)) return undefined;
  if (kind === "filter" && name === "urlize") return "Duet does not support the filter urlize";
  const shown = name.slice(0, 40);
  const nearest = closest(shown, [...LIBRARY[kind].keys()]);
  return `there is no ${kind} "${shown}"${distance(shown, nearest) <= 2 ? `; the nearest is "${nearest}"` : ""}`;
}

export function apply(kind: Kind, name: string, ...[value, positional, named]: Parameters<Callable>): Data {
  const run = LIBRARY[kind].get(name);
  if (!run) throw new Fault(checkName(kind, name) ?? name);
  spend(1 + positional.length + named.size);
  const result = run(value, positional, named);
  return typeof result === "string" ? str(result) : result;
}

function selection({ keep, byAttribute }: { keep: boolean; byAttribute: boolean }): Callable {
  return (value, positional, named) => {
    if (!isTrue(value)) return [];
    if (byAttribute && positional.length === 0) throw new Fault("the attribute's name is missing");
    const subject = getter(byAttribute ? positional[0] : null);
    const [test, ...rest] = positional.slice(Number(byAttribute));
    const passes = (item: Data): Data => (test === undefined ? item : apply("test", str(test), item, rest, named));
    return itemsOf(value).filter((item) => isTrue(passes(subject(item))) === keep);
  };
}
