import { createCipheriv, createDecipheriv, createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { link, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Config } from "../config/index.js";
import { DuetError } from "../errors.js";

const digest = (text: string): Buffer => createHash("sha256").update(text).digest();

/** Compares in constant time. Nothing matches a secret that is unset or empty. */
export function sameSecret(given: string, secret: string | undefined): boolean {
  return Boolean(secret) && timingSafeEqual(digest(given), digest(secret ?? ""));
}

/** A random secret that is made on first use and kept in the data directory. */
export async function keptSecret(dataDir: string, name: string): Promise<string> {
  const file = join(dataDir, name);
  const secret = randomBytes(24).toString("base64url");
  const draft = `${file}.${randomBytes(4).toString("hex")}`;
  await writeFile(draft, secret, { mode: 0o600 });
  // Linking fails if the file exists. So if two processes race, the first secret is kept, and neither reads a
  // half-written file.
  await link(draft, file).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EEXIST") throw error;
  });
  await rm(draft);
  return readFile(file, "utf8");
}

export const CIPHER = "aes-256-gcm";
const [NONCE_BYTES, TAG_BYTES] = [12, 16];

/** Encrypts a text. It opens only with the same `secret` and `owner`, so it cannot be moved to another row. */
export function seal(text: string, secret: string, owner: string): Buffer {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, digest(secret), nonce).setAAD(Buffer.from(owner));
  const sealed = Buffer.concat([cipher.update(text), cipher.final()]);
  return Buffer.concat([nonce, cipher.getAuthTag(), sealed]);
}

export function unseal(data: Uint8Array, secret: string, owner: string): string {
  const decipher = createDecipheriv(CIPHER, digest(secret), data.subarray(0, NONCE_BYTES));
  decipher.setAAD(Buffer.from(owner)).setAuthTag(data.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
  try {
    return Buffer.concat([decipher.update(data.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]).toString();
  } catch {
    throw new DuetError(
      "secret_key_mismatch",
      "This process cannot decrypt a stored GitLab token. Give every server and worker the same DUET_SECRET_KEY.",
    );
  }
}

/** Gives the secret that encrypts stored tokens. It is read at first use, and is never in the database. */
export function secretKeyOf({ env, dataDir }: Config): () => Promise<string> {
  let key: Promise<string> | undefined;
  return () => {
    key ??= Promise.resolve(env.DUET_SECRET_KEY || keptSecret(dataDir, "secret-key"));
    return key;
  };
}
