import { mapStrings } from "../flow/map-strings.js";
import type { Services } from "../session/services.js";
import type { CatalogStore, Version } from "../store/catalog.js";
import type { Entry } from "../store/entries.js";
import type { Session } from "../store/session-types.js";
import { redact } from "../tools/redact.js";

export interface RecordedItem extends Pick<Version, "itemId" | "version" | "source"> {
  name: string;
}

export interface Recording {
  session: Session;
  entries: Entry[];
  /** The catalog version that it ran, if any, and then all that this includes. */
  items: RecordedItem[];
  /** Oldest first. */
  children: Recording[];
}

export async function record({ store, secrets, vault }: Services, root: Session): Promise<Recording> {
  const descendants = (await store.sessions.descendants(root)).toSorted((a, b) => a.id - b.id);
  const one = async (session: Session): Promise<Recording> => {
    const { subject, id } = session;
    const catalog = store.catalog(session.catalog);
    const version = subject.from === "catalog" ? await catalog.versionById(subject.versionId) : undefined;
    return {
      session,
      entries: await store.journal.read(id),
      items: version ? await withIncludes(catalog, version) : [],
      children: await Promise.all(descendants.filter(({ parentId }) => parentId === id).map(one)),
    };
  };
  const token = await vault.token(root.id).catch(() => undefined);
  const hidden = token ? [...secrets, token] : secrets;
  return mapStrings(await one(root), (text) => redact(text, hidden));
}

async function withIncludes(catalog: CatalogStore, { id, itemId, version, source }: Version): Promise<RecordedItem[]> {
  const name = (await catalog.item(itemId))?.name ?? "";
  const included = await catalog.versions(await catalog.dependencies(id));
  const inner = await Promise.all(included.map((one) => withIncludes(catalog, one)));
  return [{ itemId, version, source, name }, ...inner.flat()];
}
