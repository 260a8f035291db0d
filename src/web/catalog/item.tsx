import type { ComponentChildren, VNode } from "preact";
import type { Dependent, ItemDetail, Relation, RemoteCatalog } from "../../client.js";
import { plain } from "../../core/text.js";
import { DuetError } from "../../errors.js";
import { useAccount } from "../account.js";
import { useLoad, useTitle } from "../hooks.js";
import { href } from "../router.js";
import { Code } from "../ui/code.js";
import { FlowGraph } from "../ui/graph.js";
import { Markdown } from "../ui/markdown.js";
import { Panel } from "../ui/panel.js";
import { Pending } from "../ui/states.js";
import { StartCard } from "./start.js";

/** An item as this page shows it. A foundational item has no `published`. */
export interface ShownItem extends Pick<ItemDetail, "type" | "name" | "description" | "source"> {
  id: string;
  published?: ItemDetail;
}

/** `id` is a catalog id or a foundational reference. */
export function ItemPage({ id, version }: { id: string; version?: string }): VNode {
  const { catalog } = useAccount();
  const { value: item, failure } = useLoad(() => find(catalog, id, version), [id, version]);
  const { value: outline } = useLoad(() => catalog.outline(id, version), [id, version]);
  useTitle(item && plain(item.name));
  if (!item) return <Pending failure={failure} />;
  const { type, published } = item;
  const facts = published
    ? [`#${id}`, `Version ${published.version}`, published.visibility, published.project]
    : [id, "built in"];
  return (
    <div class="page stack">
      <div class="title">
        <div>
          <h1>{plain(item.name)}</h1>
          <p class="facts">
            {[type === "flow" ? "Flow" : "Agent", ...facts].map((fact) => fact && <span>{fact}</span>)}
          </p>
        </div>
      </div>
      <Markdown text={item.description} />
      <div class="columns">
        <div class="stack">
          <StartCard item={item} />
          {type === "flow" && outline && (
            <Panel title="Flow">
              <FlowGraph graph={outline.graph} />
            </Panel>
          )}
          <Panel title="Definition" open={type === "agent"}>
            <Code text={item.source} />
          </Panel>
        </div>
        {published && <Relations item={published} />}
      </div>
    </div>
  );
}

async function find(catalog: RemoteCatalog, id: string, version?: string): Promise<ShownItem> {
  if (/^\d+$/.test(id)) {
    const published = await catalog.show(Number(id), version);
    return { ...published, id, published };
  }
  const found = (await catalog.foundational()).find(({ reference }) => reference === id);
  if (!found) throw new DuetError("unknown_item", `The catalog has nothing named "${id}".`);
  return { ...found, id };
}

function Relations({ item }: { item: ItemDetail }): VNode {
  return (
    <aside class="stack" aria-label="About this item">
      <ListPanel title="Versions" none="">
        {item.versions.map((version, index) => (
          <li>
            <a
              href={href(`catalog/${item.id}`, { version })}
              aria-current={version === item.version ? "page" : undefined}
            >
              {version}
            </a>
            {index === 0 && <span class="hint">newest</span>}
          </li>
        ))}
      </ListPanel>
      {item.type === "flow" && (
        <ListPanel title="Uses" none="This version includes no other item.">
          {item.uses.map((used) => (
            <li>
              <RelationLink {...used} />
            </li>
          ))}
        </ListPanel>
      )}
      <ListPanel title="Used by" none="No flow that you can see includes it in its newest version.">
        {item.usedBy.filter(({ current }) => current).map(dependentRow)}
      </ListPanel>
      {item.usedBy.some(({ current }) => !current) && (
        <ListPanel title="Used by superseded versions" none="">
          {item.usedBy.filter(({ current }) => !current).map(dependentRow)}
        </ListPanel>
      )}
      <ListPanel title="Enabled in" none="No project or group that you can see.">
        {item.enabledIn.map(({ container, pinnedVersion }) => (
          <li>
            {container}
            <span class="hint">{pinnedVersion ?? "newest"}</span>
          </li>
        ))}
      </ListPanel>
    </aside>
  );
}

function ListPanel({ title, none, children }: { title: string; none: string; children: ComponentChildren[] }): VNode {
  return (
    <Panel title={title}>
      {children.length > 0 ? (
        <ul class="pairs" aria-label={title}>
          {children}
        </ul>
      ) : (
        <p class="hint">{none}</p>
      )}
    </Panel>
  );
}

function dependentRow({ pins, current, pinnedIn, ...flow }: Dependent): VNode {
  return (
    <li>
      <RelationLink {...flow} />
      <span class="hint">
        pins {pins}
        {!current && pinnedIn.length > 0 && `, still runs in ${pinnedIn.join(", ")}`}
      </span>
    </li>
  );
}

function RelationLink({ itemId, version, name }: Relation): VNode {
  if (name === undefined)
    return (
      <span>
        Item {itemId}, version {version}, which you cannot see
      </span>
    );
  return (
    <a href={href(`catalog/${itemId}`, { version })}>
      {plain(name)} {version}
    </a>
  );
}
