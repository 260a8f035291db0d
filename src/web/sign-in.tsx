import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { signIn } from "./account.js";
import { leaveForGitLab, offeredGitLab } from "./gitlab-sign-in.js";
import { useAction, useLoad, useTitle } from "./hooks.js";
import { Field, Form } from "./ui/form.js";
import { Logo } from "./ui/icon.js";
import { Pending, Problem } from "./ui/states.js";

/** `earlier` is what went wrong with the last sign-in or sign-out. It is shown until the next try. */
export function SignInPage({ earlier }: { earlier?: string }): VNode {
  useTitle("Sign in");
  const { value: gitlab, failure: unreachable } = useLoad(offeredGitLab, []);
  const { run, busy, failure } = useAction();
  const first = useRef<HTMLElement>(null);
  useLayoutEffect(() => first.current?.querySelector<HTMLElement>("button, input")?.focus(), [gitlab, unreachable]);
  const isLoading = gitlab === undefined && !unreachable;
  const problem = (
    <Problem failure={failure ?? (earlier && !busy ? { message: earlier, isOutage: false } : undefined)} />
  );
  const byToken = (hint: VNode): VNode => (
    <Form class="stack" onSubmit={(data) => run(() => signIn(String(data.get("token"))))}>
      <Field label="Token">
        <input type="password" name="token" autocomplete="current-password" required />
      </Field>
      <button type="submit" class={gitlab ? undefined : "primary"} aria-disabled={busy}>
        Sign in
      </button>
      <p class="hint">{hint}</p>
    </Form>
  );
  return (
    <main class="sign-in" ref={first}>
      <Logo />
      <div class="card stack">
        <h1>Sign in</h1>
        {problem}
        {isLoading ? (
          <Pending />
        ) : gitlab ? (
          <>
            <button type="button" class="primary" aria-disabled={busy} onClick={() => run(leaveForGitLab)}>
              Sign in with GitLab
            </button>
            <p class="hint">You will come back to this page from {new URL(gitlab).host}.</p>
            <hr />
            {byToken(<>Or use a personal access token from there, with the scope api.</>)}
          </>
        ) : (
          byToken(
            <>
              Use the token that <code>duet serve</code> printed, or your own from whoever runs this server.
            </>,
          )
        )}
      </div>
    </main>
  );
}
