import { posix } from "node:path";
import { IgnoreRules, MAX_PATH_LENGTH } from "../core/ignore-rules.js";
import { DuetError } from "../errors.js";

/** GitLab's fixed deny-list, in gitignore syntax. It is matched without regard to case. */
const DENIED = [
  ".config/nvim",
  ".docker",
  ".emacs.d",
  ".env",
  ".env.*",
  "!.env.example",
  ".git",
  ".gitlab/duo",
  ".gitlab/rules",
  ".gnupg",
  ".idea",
  ".metadata",
  ".settings",
  ".ssh",
  ".sublime-project",
  ".sublime-workspace",
  ".vim",
  ".vimrc",
  ".vscode",
  "Dockerfile.secrets",
];
const denyList = new IgnoreRules(DENIED.join("\n").toLowerCase());

export function isDenied(path: string): boolean {
  return denyList.cover(path.toLowerCase());
}

export function denied(path: string): DuetError {
  return new DuetError("path_denied", `${path} is off limits to file tools: it may hold secrets or tool settings.`);
}

/** A path from a model, as a normalised path below the root (`.` is the root itself). */
export function allowedPath(given: string): string {
  const path = given.replaceAll("\\", "/");
  if (path.includes("\0") || path.length > MAX_PATH_LENGTH) {
    throw new DuetError("invalid_path", "A path holds at most 4,096 characters, and no NUL.");
  }
  if (/^(\/|[a-z]:\/)/i.test(path)) {
    throw new DuetError("path_outside", `${given} is absolute. Give a path relative to the repository's root.`);
  }
  if (path.split("/").includes("..") || /%2e%2e|%252e%252e/i.test(path)) {
    throw new DuetError("path_outside", `${given} contains "..". Give a path relative to the repository's root.`);
  }
  const normal = posix.normalize(path).replace(/\/$/, "");
  if (isDenied(normal)) throw denied(given);
  return normal;
}

/** Whether the absolute `path` is `directory` or lies below it. */
export function isWithin(directory: string, path: string): boolean {
  return path === directory || path.startsWith(directory.endsWith("/") ? directory : `${directory}/`);
}
