import { Access } from "../access/index.js";
import type { Config } from "../config/index.js";
import { counted } from "../core/text.js";
import { type Outcome, ok, warning } from "./findings.js";

/** A user, project or group that a setting is meant for. */
interface Named {
  kind: "user" | "project" | "group";
  name: string;
  under: string;
}

/** With the file directory, `groups` and `projects` are what makes those places exist. */
export function namesIn({ directory, groups, projects, quotas }: Config): Named[] {
  const places = directory === "gitlab" ? { group: groups.keys(), project: projects.keys() } : {};
  return [
    ...Object.entries(places).flatMap(([kind, names]) =>
      [...names].map((name) => ({ kind: kind as Named["kind"], name, under: `${kind}s` })),
    ),
    ...(quotas ?? []).flatMap(({ per, only = [], except }) =>
      [...only, ...except].map((name) => ({ kind: per, name, under: "quotas" })),
    ),
  ];
}

/** A setting for a misspelt or renamed project has no effect, even one that keeps its sessions from being shared. */
export async function checkNames(config: Config): Promise<Outcome> {
  const { directory } = new Access(config);
  const named = namesIn(config);
  const problems: string[] = [];
  for (const { kind, name, under } of named) {
    const found = await directory[kind](name);
    const actual = found && ("path" in found ? found.path : found.username);
    if (!actual) problems.push(`${under}: there is no ${kind} ${name}`);
    else if (actual.toLowerCase() !== name) problems.push(`${under}: the ${kind} ${name} is now ${actual}`);
  }
  if (problems.length === 0) return ok(`found the ${counted(named.length, "name")} that settings are for`);
  return warning(problems.join("; "), "Correct these names in duet.yml. Until then, their settings have no effect.");
}
