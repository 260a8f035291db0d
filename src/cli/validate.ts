import { createHash } from "node:crypto";
import { basename, relative, resolve } from "node:path";
import { findCatalogFiles, findFilesToCheck, isAgentConfig } from "../catalog/files.js";
import { twinsAmong } from "../catalog/twins.js";
import { readText } from "../config/yaml-file.js";
import { DuetError, relayed } from "../errors.js";
import { AGENT_CONFIG_PATH, checkAgentConfig } from "../flow/agent-config.js";
import { entryText } from "../flow/check/includes.js";
import { type CheckedFile, type CheckOptions, checkFile, refusedFile } from "../flow/check.js";
import { formatProblem, type Problem } from "../flow/problems.js";
import { checkWorkspaceAgents, parseWorkspaceAgent } from "../flow/workspace-agent.js";
import { YamlError } from "../flow/yaml.js";
import { installation } from "./check-options.js";
import { EXIT } from "./exit.js";
import { counted, print, printJson } from "./output.js";

export interface ValidateOptions {
  gitlab?: boolean;
  catalog?: string;
  server?: string;
  json?: boolean;
  format?: "text" | "json" | "gitlab";
  config?: string;
}

type FileResult = CheckedFile & { file: string; source?: string };

export async function validate(paths: readonly string[], given: ValidateOptions): Promise<number> {
  const files = await findFilesToCheck(paths);
  if (files.length === 0)
    throw new DuetError("usage", `There is no .yml or .yaml file to check in ${paths.join(", ")}.`);
  const { options, catalog: configured } = await installation(given.config);
  // The server's catalog replaces the configured directory, whose files may not have reached it yet.
  const directory = given.catalog ?? (given.server ? undefined : configured);
  const items = directory === undefined ? [] : await checkAll(await findCatalogFiles([directory]), options);
  const catalog = await catalogOf({ directory, items, server: given.server }, files, options);
  const results = await checkAll(files, { ...options, gitlab: given.gitlab, catalog });
  if (!given.gitlab) suggestIds(results, items);
  reportDuplicates(results, items);

  const format = given.json ? "json" : given.format;
  const problems = results.flatMap(({ file, problems }) => problems.map((problem) => ({ file, ...problem })));
  if (format === "json") printJson(problems);
  else if (format === "gitlab") printJson(codeQuality(problems));
  else printText(results);
  return problems.some(isError) ? EXIT.failed : EXIT.ok;
}

/** Makes the lookup for what `files` include: among the directory's items, on the server, or both. */
async function catalogOf(
  { directory, items, server }: { directory?: string; items: readonly FileResult[]; server?: string },
  files: readonly string[],
  options: CheckOptions,
): Promise<CheckOptions["catalog"]> {
  const places = [directory ?? [], server ? `what you may read on ${server}` : []].flat();
  if (places.length === 0) return undefined;
  const { knownFromFile, offlineCatalog, referencesIn } = await import("../catalog/offline.js");
  const known = items.map(knownFromFile);
  if (server) {
    const { knownOnServer } = await import("./server-catalog.js");
    const references = [...items, ...(await checkAll(files, options))].flatMap(referencesIn);
    known.push(...(await knownOnServer(server, references, options)));
  }
  return offlineCatalog(places.join(" or "), known);
}

async function checkAll(files: readonly string[], options: CheckOptions): Promise<FileResult[]> {
  const results: FileResult[] = [];
  for (const file of files) {
    try {
      const source = await readText(file);
      results.push({ file, source, ...checkByName(file, source, options) });
    } catch (error) {
      if (!(error instanceof DuetError)) throw error;
      results.push({
        file,
        ...refusedFile(error instanceof YamlError ? error : new YamlError(relayed(error.code), error.message)),
      });
    }
  }
  return results;
}

function checkByName(file: string, source: string, options: CheckOptions): CheckedFile {
  if (isAgentConfig(file)) return checkAgentConfigFile(file, source, options);
  return /\.md$/i.test(file) ? checkWorkspaceFile(file, source, options) : checkFile(source, options);
}

function checkAgentConfigFile(file: string, source: string, options: CheckOptions): CheckedFile {
  const { problems } = checkAgentConfig(source, options);
  if (!resolve(file).endsWith(`/${AGENT_CONFIG_PATH}`)) {
    const message = `Sessions read this file only as \`${AGENT_CONFIG_PATH}\`, at the root of the repository.`;
    problems.unshift({ line: 1, column: 1, severity: "warning", code: "misplaced_file", message });
  }
  return { kind: "unknown", problems, metadata: { visibility: "private", enabledIn: [] } };
}

function checkWorkspaceFile(file: string, source: string, { tools }: CheckOptions): CheckedFile {
  const parsed = parseWorkspaceAgent(basename(file), source);
  if ("skipped" in parsed) return refusedFile(new YamlError("invalid_workspace_agent", parsed.skipped, parsed.at));
  checkWorkspaceAgents([parsed.agent], tools);
  return { kind: "agent", problems: [], metadata: { visibility: "private", enabledIn: [] } };
}

/**
 * Reports items that share an id and a version. Only the catalog's files are compared, because files from elsewhere may
 * belong to other catalogs.
 */
function reportDuplicates(results: readonly FileResult[], catalog: readonly FileResult[]): void {
  const twins = new Map([...twinsAmong(catalog)].map(([file, message]) => [resolve(file), message]));
  for (const { file, problems } of results) {
    const message = twins.get(resolve(file));
    if (message) problems.unshift({ line: 1, column: 1, severity: "error", code: "duplicate_item", message });
  }
}

/**
 * Suggests ids for agents that have none. GitLab's users write agents without an id, but a flow needs one to include an
 * agent.
 */
function suggestIds(results: readonly FileResult[], catalog: readonly FileResult[]): void {
  let itemId = [...results, ...catalog].reduce((highest, { metadata }) => Math.max(highest, metadata.id ?? 0), 0);
  for (const { agent, metadata, problems } of results) {
    if (!agent || metadata.id !== undefined || metadata.reference !== undefined) continue;
    const { version = "1.0.0" } = metadata;
    const entry = entryText({ source: "ai-catalog", itemType: "agent", itemId: ++itemId, version });
    const lines = `\`id: ${itemId}\`${metadata.version ? "" : ` and \`version: ${version}\``}`;
    const message = `To include this agent in a flow, add ${lines} to this file, and \`- ${entry}\` under both the flow's \`include\` and its supervisor's \`subagents\`.`;
    problems.unshift({ line: 1, column: 1, severity: "warning", code: "no_id", message });
  }
}

function printText(results: readonly FileResult[]): void {
  for (const { file, source, problems } of results) {
    if (problems.length > 0) print(problems.map((problem) => `${formatProblem(file, problem, source)}\n`).join("\n"));
  }
  const problems = results.flatMap((result) => result.problems);
  const errors = problems.filter(isError).length;
  print(
    `${counted(results.length, "file")} checked: ${counted(errors, "error")}, ${counted(problems.length - errors, "warning")}.`,
  );
}

/**
 * Builds GitLab's code quality report. GitLab compares fingerprints between branches, so they leave out the line
 * number. Otherwise an edit above a problem would make it look new.
 */
function codeQuality(problems: readonly (Problem & { file: string })[]): object[] {
  const seen = new Map<string, number>();
  return problems.map(({ file, line, severity, code, message }) => {
    const path = relative(process.cwd(), file);
    const identity = JSON.stringify([path, code, message.replace(/line \d+|\[\d+\]/g, "")]);
    seen.set(identity, (seen.get(identity) ?? 0) + 1);
    return {
      description: message,
      check_name: code,
      fingerprint: createHash("sha256")
        .update(`${identity}${seen.get(identity)}`)
        .digest("hex"),
      severity: severity === "error" ? "major" : "minor",
      location: { path, lines: { begin: line } },
    };
  });
}

function isError({ severity }: Problem): boolean {
  return severity === "error";
}
