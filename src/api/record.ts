import { stringify } from "yaml";
import type { CallRef, Entry } from "../core/entries.js";
import { redact } from "../core/redact.js";
import type { Session } from "../core/session.js";
import { secretsWith } from "../core/token.js";
import { Transcript } from "../core/transcript.js";
import { mapStrings } from "../flow/map-strings.js";
import { originOfCall } from "../sessions/derive.js";
import type { Services } from "../sessions/services.js";
import type { CatalogStore, Version } from "../store/catalog.js";

export interface RecordedItem extends Pick<Version, "itemId" | "version" | "source" | "path"> {
  name: string;
  /**
   * The item as a file that states the id, version and name that it has in the catalog. This equals `source` if that
   * states them already.
   */
  numbered: string;
}

export interface Recording {
  session: Session;
  entries: Entry[];
  /** The call in the parent session that started this one. */
  startedBy?: CallRef;
  /** The catalog version that the session ran, if any, followed by everything that this version includes. */
  items: RecordedItem[];
  /** The sessions that this one started, oldest first. */
  children: Recording[];
}

export async function record(services: Services, root: Session): Promise<Recording> {
  const { store, secrets, vault } = services;
  const descendants = (await store.sessions.descendants(root)).toSorted((a, b) => a.id - b.id);
  const one = async (session: Session, startedBy?: CallRef): Promise<Recording> => {
    const { subject, id } = session;
    const catalog = store.catalog(session.catalog);
    const version = subject.from === "catalog" ? await catalog.versionById(subject.versionId) : undefined;
    const entries = await store.journal.read(id);
    const starts = new Map<number | undefined, CallRef>();
    for (const { ref } of new Transcript(entries).calls.filter(({ name }) => name === "start_flow"))
      starts.set((await store.sessions.findByOrigin(originOfCall(id, ref)))?.id, ref);
    const children = descendants.filter(({ parentId }) => parentId === id);
    return {
      session,
      entries,
      startedBy,
      items: version ? await withIncludes(services, catalog, version) : [],
      children: await Promise.all(children.map((child) => one(child, starts.get(child.id)))),
    };
  };
  const token = await vault.token(root.id).catch(() => undefined);
  const hidden = secretsWith(secrets, token)();
  return mapStrings(await one(root), (text) => redact(text, hidden));
}

/** A version, followed by everything that it includes. */
export async function withIncludes(
  services: Services,
  catalog: CatalogStore,
  version: Version,
): Promise<RecordedItem[]> {
  const included = await catalog.versions(await catalog.dependencies(version.id));
  const inner = await Promise.all(included.map((one) => withIncludes(services, catalog, one)));
  return [await recordedItem(services, catalog, version), ...inner.flat()];
}

async function recordedItem({ compiler }: Services, catalog: CatalogStore, saved: Version): Promise<RecordedItem> {
  const { itemId: id, version, source, path, definition, agent } = saved;
  const { name = "", description } = (await catalog.item(id)) ?? {};
  const written = compiler.inspect(source).metadata;
  const saysItself = written.id === id && (written.version ?? "1.0.0") === version && (written.name ?? name) === name;
  const numbered = saysItself
    ? source
    : stringify({ id, version, name, description, ...(agent ? definition : { definition }) }, { version: "1.1" });
  return { itemId: id, version, name, source, path, numbered };
}
