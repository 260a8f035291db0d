import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { z } from "zod";
import { DuetError } from "../errors.js";
import { headersIn, secretVariablesOf } from "./model.js";
import { sandboxSetting } from "./sandbox.js";
import { configSchema, type Settings } from "./schema.js";
import { readYamlFile } from "./yaml-file.js";

export interface ConfigOptions {
  /** Default: `duet.yml`, if there is one. */
  config?: string;
  /** Replaces the file. Keys that `sandbox` leaves out get their defaults, since release 0.1.0 had fewer of them. */
  settings?: Omit<Settings, "sandbox"> & { sandbox: Partial<Settings["sandbox"]> };
  /** Default: `.duet`. */
  dataDir?: string;
  /** Default: `process.env`. */
  env?: NodeJS.ProcessEnv;
}

/** `duet.yml` and the environment, with every path made absolute. */
export interface Config extends Settings {
  file?: string;
  /** The directory that paths in the file are relative to. */
  baseDir: string;
  dataDir: string;
  env: NodeJS.ProcessEnv;
  gitlab?: { url: string; token?: string };
}

export async function loadConfig(options: ConfigOptions = {}): Promise<Config> {
  const { env = process.env } = options;
  const given = options.settings ? undefined : configFile(options);
  const settings = options.settings ?? (await readSettings(given));
  const file = given && resolve(given);
  const baseDir = file ? dirname(file) : process.cwd();
  const gitlab = env.GITLAB_URL ? { url: baseUrl(env, "GITLAB_URL"), token: env.GITLAB_TOKEN || undefined } : undefined;
  if (settings.directory === "gitlab" && !gitlab?.token) {
    throw new DuetError("invalid_config", `${given}: \`directory: gitlab\` needs GITLAB_URL and GITLAB_TOKEN.`);
  }
  return {
    ...settings,
    sandbox: sandboxSetting.parse(settings.sandbox),
    catalog: settings.catalog && resolve(baseDir, settings.catalog),
    prompts: settings.prompts && resolve(baseDir, settings.prompts),
    payload_codec: settings.payload_codec && resolve(baseDir, settings.payload_codec),
    plugins: settings.plugins?.map((plugin) => resolve(baseDir, plugin)),
    file,
    baseDir,
    dataDir: resolve(options.dataDir ?? ".duet"),
    env,
    gitlab,
  };
}

export function configFile({ config }: ConfigOptions): string | undefined {
  return config ?? (existsSync("duet.yml") ? "duet.yml" : undefined);
}

export async function readSettings(file: string | undefined): Promise<Settings> {
  return file
    ? readYamlFile(file, configSchema.superRefine(checkDirectory).superRefine(checkScheduleUsers))
    : configSchema.parse({});
}

/** The variable's URL without its trailing slash. */
export function baseUrl(env: NodeJS.ProcessEnv, name: string): string {
  const url = URL.parse(env[name] ?? "");
  if (url?.protocol !== "https:" && url?.protocol !== "http:") {
    throw new DuetError("invalid_config", `${name} must be a URL that starts with https:// or http://.`);
  }
  return `${url.origin}${url.pathname}`.replace(/\/+$/, "");
}

/** The values that are redacted wherever they turn up. */
export function secretsOf({ env, users, model, model_tags, mcp_servers, notifications }: Config): string[] {
  const named = new Set([
    ...[...users.values()].map((user) => user.token_env),
    ...(notifications ?? []).flatMap(({ url_env, secret_env }) => [url_env, secret_env]),
    ...[model, ...model_tags.values()].flatMap(secretVariablesOf),
    ...[...mcp_servers.values()].flatMap((one) => [
      one.token_env,
      ...Object.values({ ...one.env_from, ...one.headers_from }),
    ]),
  ]);
  const variables = Object.entries(env).flatMap(([name, value = ""]) =>
    named.has(name) || /TOKEN|SECRET|PASSWORD|API_KEY|DATABASE_URL/.test(name) ? value.trim() : [],
  );
  // A key belongs in `headers_from`, but people write it in `headers` too. A short value there may be an ordinary word.
  const written = [
    ...[model, ...model_tags.values()].flatMap(headersIn),
    ...[...mcp_servers.values()].flatMap(({ headers }) => Object.entries(headers ?? {})),
  ].flatMap(([name, value]) => (/auth|key|token|secret|cookie/i.test(name) && value.length >= 16 ? value : []));
  // A server that quotes a credential leaves out its scheme.
  return [...variables, ...written]
    .map((value) => value.replace(/^(Bearer|Basic) +/i, ""))
    .filter(({ length }) => length >= 8);
}

/** Once there are users, a schedule must name one. Otherwise it would run as the local owner, who may do everything. */
function checkScheduleUsers({ triggers, directory, users }: Settings, context: z.RefinementCtx): void {
  const report = (path: PropertyKey[], message: string): void => context.addIssue({ code: "custom", path, message });
  for (const [index, { schedule, user }] of triggers.entries()) {
    if (schedule && !user && (directory === "gitlab" || users.size > 0)) {
      report(["triggers", index], "needs `user`, whose rights its sessions run with");
    }
    if (user && directory === "file" && !users.has(user))
      report(["triggers", index, "user"], "is not one of the `users`");
  }
}

function checkDirectory(settings: Settings, context: z.RefinementCtx): void {
  if (settings.directory === "gitlab") return;
  const report = (path: string[], message: string): void => context.addIssue({ code: "custom", path, message });
  for (const key of ["users", "groups", "projects"] as const) {
    const holders = new Map<number, string>();
    for (const [name, entry] of settings[key]) {
      const other = entry.id === undefined ? undefined : holders.get(entry.id);
      if (other) report([key, name, "id"], `is also the id of ${other}`);
      if (entry.id !== undefined) holders.set(entry.id, name);
      for (const member of "members" in entry ? entry.members.keys() : []) {
        if (!settings.users.has(member)) report([key, name, "members", member], "is not one of the `users`");
      }
    }
  }
  for (const path of settings.projects.keys()) {
    if (!path.includes("/")) report(["projects", path], "needs its group in front, as in acme/app");
  }
  for (const [flow, name] of settings.service_accounts) {
    if (!settings.users.has(name)) report(["service_accounts", flow], `names ${name}, who is not one of the \`users\``);
  }
}
