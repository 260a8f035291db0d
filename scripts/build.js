// Builds dist/: compiled sources, their assets, the web pages and the workflow bundle. Skips what is up to date.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const BUNDLE = "dist/workflow-bundle.js";
const PAGES = "dist/web";
const COMMAND = "dist/cli/main.js";

await unlessFresh("sources", [...nodeSources(), "tsconfig.json", "package-lock.json"], compile);
await unlessFresh("pages", [...filesUnder("src"), "package-lock.json"], bundlePages);
await unlessFresh(
  "workflows",
  [...filesUnder("dist/workflows"), ...protocols(), ...bundledPackages()],
  bundleWorkflows,
);

function nodeSources() {
  return filesUnder("src").filter((file) => !file.startsWith("src/web/"));
}

async function compile() {
  const sources = nodeSources();
  // Types are checked by `npm run typecheck`, so that a test can run while another module is half written.
  execFileSync("node_modules/.bin/tsc", ["--noCheck"], { stdio: "inherit" });
  for (const asset of sources.filter((file) => !file.endsWith(".ts"))) cpSync(asset, asset.replace(/^src/, "dist"));
  if (existsSync(COMMAND)) chmodSync(COMMAND, 0o755);

  const outputs = new Set(sources.flatMap(outputsOf));
  for (const file of filesUnder("dist")) {
    if (!outputs.has(file) && file !== BUNDLE && !file.startsWith(`${PAGES}/`) && !file.endsWith(".stamp"))
      rmSync(file);
  }
  // With all that `duet sessions list` loads in a few files, the command takes half the time. It knows a `DuetError` by
  // its class, so the bundle must not have a copy of that.
  await bundleInPlace("dist/api/stored-sessions.js", {
    external: ["./dist/errors.js", "#envconfig", "better-sqlite3", "pg", "undici"],
  });
  // The package imports a few helpers by paths that the SDK's `@temporalio/common` has but does not export.
  await bundleInPlace("dist/temporal/envconfig.js", {
    alias: { "@temporalio/common/lib": "./node_modules/@temporalio/common/lib" },
  });
}

/**
 * Replaces a compiled module with a bundle of all that it imports.
 * @param {string} module
 * @param {import("esbuild").BuildOptions} options
 */
async function bundleInPlace(module, options) {
  const { build } = await import("esbuild");
  const { metafile } = await build({
    entryPoints: [module],
    outdir: dirname(module),
    // What is imported on demand, such as the driver of one database, is still loaded only then.
    splitting: true,
    chunkNames: "[name]-[hash]",
    allowOverwrite: true,
    bundle: true,
    minify: true,
    platform: "node",
    format: "esm",
    mainFields: ["module", "main"],
    ...options,
    banner: { js: 'const require = (await import("node:module")).createRequire(import.meta.url);' },
    legalComments: "none",
    metafile: true,
  });
  writeFileSync(module.replace(/\.js$/, ".LICENSES.txt"), licensesOf(metafile));
}

/** @param {string} source */
function outputsOf(source) {
  const output = source.replace(/^src/, "dist");
  return output.endsWith(".ts") ? [output.replace(/\.ts$/, ".js"), output.replace(/\.ts$/, ".d.ts")] : [output];
}

async function bundlePages() {
  const { build } = await import("esbuild");
  const { metafile } = await build({
    entryPoints: [
      { in: "src/web/main.tsx", out: "app" },
      { in: "src/web/styles/app.css", out: "app" },
      { in: "src/web/icon.svg", out: "icon" },
    ],
    loader: { ".svg": "copy" },
    outdir: PAGES,
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2022",
    legalComments: "none",
    metafile: true,
  });
  writeFileSync(`${PAGES}/LICENSES.txt`, licensesOf(metafile));
}

/**
 * The licenses of the libraries in a bundle, which travel with it.
 * @param {import("esbuild").Metafile} metafile
 */
function licensesOf(metafile) {
  const folders = Object.keys(metafile.inputs).flatMap(
    (file) => file.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? [],
  );
  const licenses = [...new Set(folders)].flatMap((folder) =>
    readdirSync(folder)
      .filter((name) => /^licen[cs]e/i.test(name))
      .map((name) => `${folder.replace(/.*node_modules\//, "")}\n\n${readFileSync(join(folder, name), "utf8")}`),
  );
  return licenses.join("\n\n");
}

async function bundleWorkflows() {
  const { bundleWorkflowCode, DefaultLogger } = await import("@temporalio/worker");
  const workflowsPath = resolve("dist/workflows/index.js");
  const { code } = await bundleWorkflowCode({
    workflowsPath,
    payloadConverterPath: resolve("dist/workflows/converter.js"),
    logger: new DefaultLogger("WARN"),
    // All workflows on a worker share one copy of the modules, so no module may keep state outside its functions.
    preloadModules: [workflowsPath],
    webpackConfigHook: (config) => ({
      ...config,
      optimization: { ...config.optimization, sideEffects: true, usedExports: true, concatenateModules: true },
      devtool: "inline-nosources-cheap-module-source-map",
      output: { ...config.output, devtoolModuleFilenameTemplate: "[resource-path]" },
    }),
  });
  writeFileSync(BUNDLE, code);
}

function protocols() {
  return filesUnder("dist/core").filter((file) => file.endsWith("protocol.js"));
}

function bundledPackages() {
  return ["@temporalio/worker", "zod"].map((name) => `node_modules/${name}/package.json`);
}

/**
 * Runs `step` unless it last succeeded on the same inputs.
 * @param {string} name
 * @param {string[]} inputs
 * @param {() => unknown} step
 */
async function unlessFresh(name, inputs, step) {
  const hash = createHash("sha256");
  for (const file of [...inputs, "scripts/build.js"]) hash.update(`${file}\0`).update(readFileSync(file));
  const digest = hash.digest("hex");
  const stamp = `dist/${name}.stamp`;
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === digest) return;
  rmSync(stamp, { force: true });
  await step();
  writeFileSync(stamp, digest);
}

/** @param {string} directory */
function filesUnder(directory) {
  const paths = readdirSync(directory, { recursive: true }).map((path) => join(directory, path));
  return paths.filter((path) => statSync(path).isFile()).sort();
}
