import type { Config } from "../config/index.js";
import type { Token } from "../core/token.js";
import type { Store } from "../store/index.js";
import { Grants } from "./grants.js";
import { CIPHER, seal, secretKeyOf, unseal } from "./secrets.js";

/** Stores a caller's own GitLab token, encrypted, until their session ends. */
export class TokenVault {
  readonly grants: Grants;
  readonly #key: () => Promise<string>;

  constructor(
    config: Config,
    private readonly store: Store,
  ) {
    this.#key = secretKeyOf(config);
    this.grants = new Grants(config, store, this.#key);
  }

  /** A grant is kept by its id. The id is the row's `version` too, so that the store can tell that the grant is in use. */
  async keep(sessionId: number, token: Token): Promise<void> {
    const [version, text] = typeof token === "string" ? [CIPHER, token] : [token.id, token.id];
    await this.store.tokens.save(sessionId, { version, data: seal(text, await this.#key(), String(sessionId)) });
  }

  async token(sessionId: number): Promise<Token | undefined> {
    const row = await this.store.tokens.load(sessionId);
    if (!row) return undefined;
    const text = unseal(row.data, await this.#key(), String(sessionId));
    return row.version === CIPHER ? text : this.grants.open(text);
  }
}
