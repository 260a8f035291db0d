import type { Published, Submission } from "../catalog/publish.js";
import type { AuditEvent, Dependent, ItemView, Relation } from "../client.js";
import { namingFile, readText } from "../config/yaml-file.js";
import { type AccountOptions, type CommandAccount, withAccount } from "./account.js";
import { brief, pairs, print, printJson, printList, say, table, timestamp } from "./output.js";

interface CatalogListFlags extends AccountOptions {
  type?: ItemView["type"];
  project?: string;
  foundational?: boolean;
}

interface AuditOptions extends AccountOptions {
  action?: AuditEvent["action"];
  by?: string;
  session?: number;
  limit: number;
  before?: number;
}

export function list(options: CatalogListFlags): Promise<void> {
  const { type, project, json } = options;
  return withCatalog(options, async (catalog) => {
    if (options.foundational) {
      const items = (await catalog.foundational()).filter((item) => (type ?? item.type) === item.type);
      return printList(
        items.map(({ source: _, ...item }) => item),
        { json, none: "There are no such items." },
        (item) => ({
          REFERENCE: item.reference,
          TYPE: item.type,
          NAME: item.name,
          DESCRIPTION: brief(item.description, 60),
        }),
      );
    }
    const items = await catalog.list({ type, place: project ? { kind: "project", ref: project } : undefined });
    printList(
      items,
      { json, none: "There are no such items. For those that ship with Duet, add --foundational." },
      (item) => ({
        ID: item.id,
        TYPE: item.type,
        NAME: brief(item.name, 40),
        VERSION: item.versions[0] ?? "",
        VISIBILITY: item.visibility,
        PROJECT: item.project ?? "-",
        "ENABLED IN": places(item) || "-",
      }),
    );
  });
}

export function show(
  id: number,
  version: string | undefined,
  options: AccountOptions & { source?: boolean },
): Promise<void> {
  return withCatalog(options, async (catalog) => {
    const item = await catalog.show(id, version);
    if (options.json) return printJson(item);
    if (options.source) return print(item.source.replace(/\r?\n$/, ""));
    const several = (label: string, values: string[]): string[][] =>
      (values.length > 0 ? values : ["nothing"]).map((value, at) => [at === 0 ? label : "", value]);
    const superseded = item.usedBy.filter(({ current }) => !current);
    const facts = [
      ["Project", item.project ?? "none"],
      ["Visibility", item.visibility],
      ["Versions", item.versions.join(", ")],
      ["Enabled in", places(item) || "nowhere"],
      ...several("Uses", item.uses.map(related)),
      ...several("Used by", item.usedBy.filter(({ current }) => current).map(dependent)),
      ...(superseded.length > 0 ? several("Superseded", superseded.map(dependent)) : []),
    ];
    print(
      [`${item.name} ${item.version} (${item.type} ${item.id})`, item.description.trim()].filter(Boolean).join("\n"),
    );
    print(`\n${table(facts)}`);
  });
}

export function outdated(options: AccountOptions): Promise<void> {
  return withCatalog(options, async (catalog) => {
    const flows = await catalog.outdated();
    if (options.json) return printJson(flows);
    printList(
      flows.flatMap((flow) => flow.includes.map((include) => ({ flow, include }))),
      { none: "Every flow pins the newest version of what it includes." },
      ({ flow, include }) => ({
        ID: flow.itemId,
        FLOW: brief(flow.name, 40),
        VERSION: flow.version,
        INCLUDES: `${brief(include.name, 40)} (${include.type} ${include.itemId})`,
        PINS: include.pins,
        NEWEST: include.newest,
      }),
    );
  });
}

export async function publish(
  files: string[],
  options: AccountOptions & Pick<Submission, "project" | "bump">,
): Promise<void> {
  const { project, bump, json } = options;
  const read = async (file: string): Promise<Submission> => ({
    ...{ file, project, bump },
    source: await namingFile(file, () => readText(file)),
  });
  const submissions = await Promise.all(files.map(read));
  const saved: Published[] = [];
  await withCatalog(options, async (catalog) => {
    for (const submission of submissions) {
      const published = await catalog.publish(submission);
      saved.push(published);
      const { item, version, released } = published;
      const what = `${item.name} ${version} (${item.type} ${item.id})`;
      (json ? say : print)(released ? `Published ${what}.` : `${what} needs no new version. It is ${item.visibility}.`);
      if (released) await warnOfOwnPin(catalog, item);
    }
  });
  if (json) printJson(saved);
}

/** An item's own project usually follows the newest version, so its author would not expect a pin to hold one back. */
async function warnOfOwnPin(catalog: CommandAccount["catalog"], { id, project }: Published["item"]): Promise<void> {
  const pin = (await catalog.show(id)).enabledIn.find(({ container }) => container === project)?.pinnedVersion;
  if (pin) say(`warning: ${project} stays pinned to ${pin}. \`duet catalog enable ${id} ${project}\` removes the pin.`);
}

export function enable(itemId: number, place: string, options: AccountOptions & { pin?: string }): Promise<void> {
  return withCatalog(options, async (catalog) => {
    const consumer = await catalog.enable({ itemId, place, version: options.pin });
    if (options.json) return printJson(consumer);
    const version = consumer.pinnedVersion ? `pinned to ${consumer.pinnedVersion}` : "always at its newest version";
    print(`Item ${itemId} is enabled in ${consumer.container}, ${version}.`);
  });
}

export function disable(itemId: number, place: string, options: AccountOptions): Promise<void> {
  return withCatalog(options, async (catalog) => {
    await catalog.disable(itemId, place);
    print(`Item ${itemId} is no longer enabled in ${place}.`);
  });
}

export function remove(itemId: number, options: AccountOptions): Promise<void> {
  return withCatalog(options, async (catalog) => {
    const { usedBy } = await catalog.show(itemId);
    const item = await catalog.delete(itemId);
    print(`Deleted ${item.name} (${item.type} ${item.id}).`);
    for (const flow of usedBy.filter(({ current, pinnedIn }) => current || pinnedIn.length > 0))
      say(`warning: ${related(flow)} includes it, and will be refused.`);
  });
}

export function audit(options: AuditOptions): Promise<void> {
  const { action, by, session, limit, before, json } = options;
  return withAccount({ ...options, temporalOptional: true }, async ({ catalog }) => {
    const events = await catalog.audit({ action, user: by?.toLowerCase(), sessionId: session, limit, before });
    printList(events, { json, none: "There are no such events." }, (event) => ({
      ID: event.id,
      TIME: timestamp(event.at),
      ACTION: event.action,
      USER: event.user,
      SESSION: event.sessionId ?? "-",
      DETAILS: pairs(event.details, 200),
    }));
  });
}

/**
 * Runs a command on the catalog. The configured directory is loaded if the catalog is used for the first time. Later
 * edits to it are loaded only when `serve` or `run` starts.
 */
function withCatalog(
  options: AccountOptions,
  work: (catalog: CommandAccount["catalog"]) => Promise<void>,
): Promise<void> {
  return withAccount({ ...options, temporalOptional: true }, async ({ catalog, local }) => {
    if (local?.config.catalog && (await local.catalog.list()).length === 0) {
      for (const { message } of (await local.catalog.load()).refused.values()) say(`warning: ${message}`);
    }
    await work(catalog);
  });
}

function places({ enabledIn }: ItemView): string {
  return enabledIn.map(({ container, pinnedVersion: pin }) => (pin ? `${container} (${pin})` : container)).join(", ");
}

function dependent({ pins, current, pinnedIn, ...flow }: Dependent): string {
  const stillRuns = !current && pinnedIn.length > 0 ? `, and still runs in ${pinnedIn.join(", ")}` : "";
  return `${related(flow)}, which pins ${pins}${stillRuns}`;
}

function related({ itemId, version, name = "An item that you may not read," }: Relation): string {
  return `${name} ${version} (${itemId})`;
}
