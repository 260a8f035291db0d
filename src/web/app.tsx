import type { VNode } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../errors.js";
import { AccountContext, currentAccount, onAccountChange, signOut, useAccount } from "./account.js";
import { ItemPage } from "./catalog/item.js";
import { CatalogPage } from "./catalog/list.js";
import { EvaluationsPage } from "./evaluation/list.js";
import { EvaluationPage } from "./evaluation/page.js";
import { useLoad, useTitle } from "./hooks.js";
import { type Address, href, useAddress } from "./router.js";
import { SessionPage } from "./session/page.js";
import { SessionsPage } from "./sessions.js";
import { SignInPage } from "./sign-in.js";
import { Logo } from "./ui/icon.js";
import { Pending } from "./ui/states.js";
import { UsagePage } from "./usage/page.js";
import { QuotaBanner } from "./usage/quotas.js";

const SECTIONS = { sessions: "Sessions", catalog: "Catalog", usage: "Usage" };

/** `problem` is why the sign-in with GitLab that this tab has just come back from failed. */
export function App({ problem }: { problem?: string }): VNode {
  // Each change is a new object, which has the account loaded again.
  const [change, setChange] = useState({ problem });
  useLayoutEffect(() => onAccountChange((problem) => setChange({ problem })), []);
  const { value: account, failure } = useLoad(currentAccount, [change]);
  if (account === null) return <SignInPage earlier={change.problem} />;
  if (!account) {
    return (
      <main>
        <Pending failure={failure} />
      </main>
    );
  }
  return (
    <AccountContext.Provider value={account}>
      <Frame key={account.user.username} />
    </AccountContext.Provider>
  );
}

function Frame(): VNode {
  const { user } = useAccount();
  const address = useAddress();
  const main = useRef<HTMLElement>(null);
  // Focus moves to the top of the new page, so that the keyboard and a screen reader start there as they do after a
  // page load.
  useLayoutEffect(() => main.current?.focus({ preventScroll: true }), [address.path]);
  const section = address.path.split("/")[0] || "sessions";
  return (
    <>
      <header class="top">
        <Logo />
        <nav aria-label="Main">
          {Object.entries(SECTIONS).map(([path, title]) => (
            <a href={href(path)} aria-current={path === section ? "page" : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <span class="who">{user.username}</span>
        <button type="button" class="quiet" onClick={signOut}>
          Sign out
        </button>
      </header>
      {section !== "usage" && <QuotaBanner page={address.path} />}
      <main ref={main} tabIndex={-1}>
        <Page key={address.path} {...address} />
      </main>
    </>
  );
}

function Page({ path, query }: Address): VNode {
  const [crash] = useErrorBoundary(reportError);
  if (crash) return <Pending failure={{ message: messageOf(crash), isOutage: false }} />;
  const [, section, id] = /^([^/]*)\/?(.*)$/.exec(path) ?? [];
  if (path === "evaluations") return <EvaluationsPage />;
  if (/^evaluations\/\d{1,9}$/.test(path)) return <EvaluationPage id={Number(id)} query={query} />;
  if (path === "usage") return <UsagePage query={query} />;
  if (section === "catalog") {
    return id ? <ItemPage id={id} version={query.get("version") ?? undefined} /> : <CatalogPage />;
  }
  if (path !== "" && section !== "sessions") return <Missing what={`page /${path}`} />;
  if (!id) return <SessionsPage query={query} />;
  if (/^\d{1,9}$/.test(id)) return <SessionPage id={Number(id)} />;
  return <Missing what={`session ${id}`} />;
}

function Missing({ what }: { what: string }): VNode {
  useTitle("Not found");
  return <Pending failure={{ message: `There is no ${what}.`, isOutage: false }} />;
}
