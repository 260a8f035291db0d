import { DuetError } from "../errors.js";
import { IgnoreRules, MAX_PATH_LENGTH } from "./ignore-rules.js";

/** A project's context exclusion rules: the files that its Maintainers keep from agents, in gitignore syntax. */
export class Exclusions {
  readonly isEmpty: boolean;
  readonly #rules: IgnoreRules;

  constructor(rules: readonly string[]) {
    this.isEmpty = rules.length === 0;
    this.#rules = new IgnoreRules(rules.join("\n"));
  }

  /** The path starts at the repository's root. A directory's may end in `/`. */
  cover(path: string): boolean {
    if (this.isEmpty) return false;
    // No file has so long a path, and checking each directory above it would take long.
    if (path.length > MAX_PATH_LENGTH) return true;
    const parts = path.split(/[\\/]/).filter((part) => part !== "" && part !== ".");
    return parts.length > 0 && this.#rules.cover(parts.join("/") + (path.endsWith("/") ? "/" : ""));
  }
}

export const NO_EXCLUSIONS = new Exclusions([]);

export function excluded(subject: string): DuetError {
  return new DuetError(
    "path_excluded",
    `${subject} is kept from agents by the project's context exclusion rules. Go on without it, and say so if it matters.`,
  );
}
