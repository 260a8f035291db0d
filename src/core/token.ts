/** What a person allowed when they signed in with GitLab. Its access token is replaced about every two hours. */
export interface Grant {
  readonly id: string;
  /** The access token, renewed first if it is about to expire or is the one that was `refused`. Ask for each use. */
  accessToken(refused?: string): Promise<string>;
  /** Every access token that `accessToken` has given, so that they can be redacted. */
  readonly given: ReadonlySet<string>;
}

/** A token for GitLab: fixed text, or a grant that keeps its own token fresh. */
export type Token = string | Grant;

/**
 * Calls `use` with the token's text. Another process may renew a grant at any moment, which ends the text that is in
 * use here. So if `isRefusal` is true of what `use` gives or throws, it is called once more with the next text.
 */
export async function usingToken<Result>(
  token: Token | undefined,
  use: (text: string | undefined) => Promise<Result>,
  isRefusal: (outcome: { result?: Result; error?: unknown }) => boolean,
): Promise<Result> {
  if (typeof token !== "object") return use(token);
  const text = await token.accessToken();
  const first = use(text);
  const isRefused = await first.then(
    (result) => isRefusal({ result }),
    (error: unknown) => isRefusal({ error }),
  );
  return isRefused ? use(await token.accessToken(text)) : first;
}

/** Gives the secrets, with every text that the token has had so far. The list is the same one until that changes. */
export function secretsWith(secrets: readonly string[], token: Token | undefined): () => readonly string[] {
  const texts = typeof token === "string" ? new Set([token]) : (token?.given ?? new Set<string>());
  let all = secrets;
  return () => {
    if (all.length < secrets.length + texts.size) all = [...secrets, ...texts];
    return all;
  };
}
