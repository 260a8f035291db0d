import type { VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { isForCaller } from "../api/reading.js";
import type { ListOptions, SessionView } from "../client.js";
import { MAX_SEARCH_LENGTH, plain } from "../core/text.js";
import { useAccount } from "./account.js";
import { useLoad, useTitle } from "./hooks.js";
import { href, navigate } from "./router.js";
import { goalGist } from "./session/given.js";
import { Field, Form, typed } from "./ui/form.js";
import { Empty, Pending, Stale } from "./ui/states.js";
import { StatusBadge } from "./ui/status.js";
import { Ago } from "./ui/time.js";

const PAGE = 25;
const WAITING_READ = 100;
const WAITING_SHOWN = 8;

const STATUS_FILTERS = new Map<string, ListOptions>([
  ["waiting", { waiting: true }],
  ["running", { statuses: ["created", "running"] }],
  ["finished", { statuses: ["finished"] }],
  ["failed", { statuses: ["failed"] }],
  ["stopped", { statuses: ["stopped"] }],
]);

const FILTERS = ["search", "status", "project", "user", "chained"] as const;

type Filters = Partial<Record<(typeof FILTERS)[number], string>>;

/** The filters and the page are in the address, so a view can be bookmarked. */
export function SessionsPage({ query }: { query: URLSearchParams }): VNode {
  useTitle("Sessions");
  const { sessions, user } = useAccount();
  const filters: Filters = Object.fromEntries(FILTERS.map((name) => [name, query.get(name) || undefined]));
  const before = Number(query.get("before")) || undefined;
  const isFront = !(before || filters.search || filters.status || filters.project || filters.user);
  const isAllWaiting = !before && filters.status === "waiting";

  async function load(): Promise<{ waiting: SessionView[]; page: SessionView[] }> {
    const matching = { search: filters.search, containerHas: filters.project, userHas: filters.user };
    // A chat always waits for its next message, and an admin may answer everybody. Neither may bury an approval.
    const mine = {
      waiting: true,
      idleChats: false,
      may: "answer",
      user: user.admin ? user.username : undefined,
    } as const;
    const [waiting, page] = await Promise.all([
      isFront || isAllWaiting ? sessions.list({ ...matching, ...mine, rootsOnly: true, limit: WAITING_READ }) : [],
      sessions.list({
        ...matching,
        ...STATUS_FILTERS.get(filters.status ?? ""),
        rootsOnly: !filters.chained,
        before,
        limit: PAGE + 1,
      }),
    ]);
    return { waiting: waiting.filter((one) => one.requests.some((request) => isForCaller(one, request))), page };
  }
  const { value, failure } = useLoad(load, [String(query)], true);
  if (!value) return <Pending failure={failure} />;

  const first = isFront ? value.waiting.slice(0, WAITING_SHOWN) : value.waiting;
  const page = value.page.slice(0, PAGE);
  const rest = page.filter(({ id }) => !first.some((one) => one.id === id));
  const hasOlder = value.page.length > PAGE;
  const isBlank = isFront && page.length === 0;
  return (
    <div class="page stack">
      <div class="title">
        <h1>Sessions</h1>
        <a class="button primary" href={href("catalog")}>
          New session
        </a>
      </div>
      <Stale failure={failure} />
      {!isBlank && <FilterBar filters={filters} />}
      {first.length > 0 && <SessionList title="Waiting for you" sessions={first} />}
      {value.waiting.length > first.length && (
        <a href={href("sessions", { status: "waiting" })}>Show all that are waiting</a>
      )}
      {rest.length > 0 && <SessionList title={isFront ? "Recent" : "Newest first"} sessions={rest} />}
      {isBlank && (
        <Empty title="No sessions yet">
          <p>
            Start a flow or a chat with an agent. Sessions that you start from a terminal or GitLab appear here too.
          </p>
          <a href={href("catalog")}>Open the catalog</a>
        </Empty>
      )}
      {!isFront && page.length === 0 && (
        <Empty title="No sessions match">
          <a href={href("sessions")}>Clear the filters</a>
        </Empty>
      )}
      {(before || hasOlder) && (
        <nav class="actions" aria-label="Pages">
          {before && (
            <a class="button" href={href("sessions", filters)}>
              Newest
            </a>
          )}
          {hasOlder && (
            <a class="button" href={href("sessions", { ...filters, before: page.at(-1)?.id })}>
              Older
            </a>
          )}
        </nav>
      )}
    </div>
  );
}

function FilterBar({ filters }: { filters: Filters }): VNode {
  function apply(data: FormData): void {
    const to = href("sessions", Object.fromEntries(FILTERS.map((name) => [name, typed(data, name)])));
    if (to !== location.pathname + location.search) navigate(to);
  }
  return (
    <Form class="filters" onSubmit={apply}>
      <Field label="Search">
        <TextFilter name="search" placeholder="Goal or name" applied={filters.search} />
      </Field>
      <Field label="Status">
        <select name="status" value={filters.status ?? ""} onChange={submit}>
          <option value="">Any</option>
          {[...STATUS_FILTERS.keys()].map((name) => (
            <option value={name}>{name.replace(/^./, (initial) => initial.toUpperCase())}</option>
          ))}
        </select>
      </Field>
      <Field label="Project">
        <TextFilter name="project" placeholder="Any" applied={filters.project} />
      </Field>
      <Field label="User">
        <TextFilter name="user" placeholder="Anyone" applied={filters.user} />
      </Field>
      <label class="tick">
        <input type="checkbox" name="chained" checked={Boolean(filters.chained)} onChange={submit} />
        Include chained sessions
      </label>
    </Form>
  );
}

function submit({ target }: Event): void {
  (target as HTMLInputElement).form?.requestSubmit();
}

function TextFilter({ applied = "", ...input }: { name: string; placeholder: string; applied?: string }): VNode {
  const [text, setText] = useState(applied);
  useLayoutEffect(() => setText(applied), [applied]);
  return (
    <input
      {...input}
      value={text}
      maxLength={MAX_SEARCH_LENGTH}
      autocapitalize="off"
      onInput={(event) => setText(event.currentTarget.value)}
      onChange={submit}
    />
  );
}

function SessionList({ title, sessions }: { title: string; sessions: readonly SessionView[] }): VNode {
  const { user } = useAccount();
  return (
    <section aria-label={title}>
      <h2 class="label">{title}</h2>
      <ul class="card rows">
        {sessions.map((session) => (
          <li key={session.id}>
            <a class="session-row" href={href(`sessions/${session.id}`)}>
              <span class="name">
                {plain(session.subject.name)} <span class="hint">#{session.id}</span>{" "}
                {session.dryRun && <span class="badge waiting">Dry run</span>}
              </span>
              <span class="gist">{goalGist(session, 200)}</span>
              <span class="where hint">
                {session.container.path}
                {session.user !== user.username && ` · ${session.user}`} · <Ago at={session.updatedAt} />
              </span>
              <StatusBadge session={session} />
            </a>
          </li>
        ))}
      </ul>
    </section>
  );
}
