// Fails on any import that points up the layers of src/, or of the directory that is given as an argument.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { fileURLToPath } from "node:url";

/**
 * The folders and files at the top of src/. Each may import only those that stand after it, on its own line or a
 * later one. Since that is one order for all of them, no two can depend on each other, directly or round a circle.
 */
const LAYERS = [
  ["cli", "server", "web"],
  ["testing"],
  ["index", "client", "worker"],
  ["api"],
  ["activities"],
  ["evaluations"],
  ["turn"],
  ["notifications", "triggers", "sessions", "catalog"],
  ["tools", "models", "workspace"],
  ["access", "gitlab", "telemetry", "temporal", "config"],
  ["store"],
  ["workflows"],
  ["core"],
  ["flow"],
  ["errors", "error-codes"],
].flat();

/** Matches static, type-only and dynamic imports and re-exports, which all name their file in quotes. */
const RELATIVE_IMPORT = /\b(?:from|import)\s*\(?\s*["'](\.\.?\/[^"']+)["']/g;

const root = process.argv[2] ?? fileURLToPath(new URL("../src", import.meta.url));
const problems = readdirSync(root, { recursive: true })
  .filter((file) => /\.tsx?$/.test(file))
  .flatMap(problemsIn);
for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;

/** @param {string} file */
function problemsIn(file) {
  const own = layerOf(file);
  if (!LAYERS.includes(own)) return [`${file}: ${own} has no place in the layers. Add it to scripts/layers.js.`];
  const source = readFileSync(join(root, file), "utf8");
  return [...source.matchAll(RELATIVE_IMPORT)].flatMap(({ 1: path, index }) => {
    const imported = layerOf(join(dirname(file), path));
    if (LAYERS.indexOf(imported) >= LAYERS.indexOf(own)) return [];
    const line = source.slice(0, index).split("\n").length;
    return [`${file}:${line}: ${own} may not import ${imported}, which is not below it. Move what they share down.`];
  });
}

/** @param {string} path */
function layerOf(path) {
  return path.split(sep)[0].replace(/\.[jt]sx?$/, "");
}
