import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { inject } from "vitest";

export type Files = Record<string, string | Uint8Array>;

export const repoRoot = fileURLToPath(new URL("../..", import.meta.url));
export const acceptanceDir = join(repoRoot, "test/fixtures/acceptance");

/** A new directory that holds `files`, by relative path. It is removed when the test run ends. */
export function tempDir(files: Files = {}): string {
  const dir = mkdtempSync(join(inject("scratchDir"), "t"));
  writeFiles(dir, files);
  return dir;
}

export function writeFiles(dir: string, files: Files): void {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
  }
}
