import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { signIn } from "./account.js";
import { useAction, useTitle } from "./hooks.js";
import { Field, Form } from "./ui/form.js";
import { Logo } from "./ui/icon.js";
import { Problem } from "./ui/states.js";

export function SignInPage(): VNode {
  useTitle("Sign in");
  const { run, busy, failure } = useAction();
  const token = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => token.current?.focus(), []);
  return (
    <main class="sign-in">
      <Logo />
      <Form class="card stack" onSubmit={() => run(() => signIn(token.current?.value ?? ""))}>
        <h1>Sign in</h1>
        <Field label="Token">
          <input ref={token} type="password" name="token" autocomplete="current-password" required />
        </Field>
        <Problem failure={failure} />
        <button type="submit" class="primary" aria-disabled={busy}>
          Sign in
        </button>
        <p class="hint">
          Use the token that <code>duet serve</code> printed, or your own from whoever runs this server.
        </p>
      </Form>
    </main>
  );
}
