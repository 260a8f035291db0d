import { join } from "node:path";
import { Client, Connection } from "@temporalio/client";
import { z } from "zod";
import { prepareDataDir } from "../config/data-dir.js";
import type { Config } from "../config/index.js";
import { secretsOf } from "../config/index.js";
import type { Model } from "../core/model.js";
import { redact } from "../core/redact.js";
import { spendOf, spendText } from "../core/usage.js";
import { DuetError, messageOf } from "../errors.js";
import { createGitLab } from "../gitlab/client.js";
import { ignoring } from "../gitlab/http.js";
import { chooseModel } from "../models/choose.js";
import { openModel } from "../models/index.js";
import { tryToolCall } from "../models/tool-trial.js";
import { claimHome, homeOf } from "../sessions/temporal-home.js";
import { placeOf } from "../sessions/temporal-place.js";
import { openStore } from "../store/index.js";
import { temporalExecutable } from "../temporal/executable.js";
import { openTemporal, type TemporalTarget } from "../temporal/index.js";
import { loadTools } from "../tools/plugins.js";
import { checkNames, namesIn } from "./diagnose-names.js";
import { checkImages, checkLimits, checkNetwork, checkSandbox, isConfined } from "./diagnose-sandbox.js";
import { checkSignIn } from "./diagnose-sign-in.js";
import { checkNotifications, checkTriggers } from "./diagnose-triggers.js";
import { type Finding, failed, type Outcome, ok, warning } from "./findings.js";

export type { Finding };

export interface DiagnoseOptions {
  /** A model to check in place of the configured one. */
  model?: string;
  /** Has the model call a tool and answer from its result, which takes two calls in place of one. */
  toolCall?: boolean;
  notify?: (message: string) => void;
}

interface Check {
  applies?(config: Config): Promise<boolean>;
  run(config: Config, options: DiagnoseOptions): Promise<Outcome>;
  /** The advice to give when `run` throws. */
  fix(config: Config): string;
}

const TEMPORAL_TIMEOUT_MS = 5000;
const GITLAB_LIMITS = { timeoutMs: 10_000, attempts: 1 };
const EXPIRY_WARNING_MS = 14 * 86_400_000;
const NEW_TOKEN = "Create a personal, group or project access token with the api scope, and set it as GITLAB_TOKEN.";

const CHECKS: Readonly<Record<string, Check>> = {
  Temporal: {
    run: checkTemporal,
    fix: ({ env }) =>
      env.TEMPORAL_ADDRESS
        ? "Check TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and the credentials, or unset them to use the embedded server."
        : "Put a working `temporal` on the PATH, or set TEMPORAL_ADDRESS.",
  },
  Store: {
    run: checkStore,
    fix: ({ env }) =>
      env.DUET_DATABASE_URL
        ? "Check DUET_DATABASE_URL, and that its user may create tables."
        : "Choose a --data-dir that this user can write to, on a disk with room.",
  },
  Model: { run: checkModel, fix: () => "Check DUET_MODEL, its provider's key and DUET_MODEL_BASE_URL." },
  GitLab: { run: checkGitLab, fix: () => "Check that GITLAB_URL is the instance's address, and that it is up." },
  "Sign-in": {
    run: checkSignIn,
    applies: async ({ env }) => Boolean(env.DUET_OAUTH_CLIENT_ID),
    fix: () => "Copy the Application ID and the Secret from the application's page in GitLab.",
  },
  Names: {
    run: checkNames,
    applies: async (config) => namesIn(config).length > 0,
    fix: () => "Check GITLAB_URL and GITLAB_TOKEN.",
  },
  Sandbox: { run: checkSandbox, fix: () => "Install bubblewrap." },
  Plugins: { run: checkPlugins, fix: () => "Correct the plugin, or take it out of `plugins` in duet.yml." },
  Network: { run: checkNetwork, applies: isConfined, fix: () => "Check the TEMPORAL_* settings." },
  Images: { run: checkImages, applies: isConfined, fix: () => "Check that `podman info` works for this user." },
  Limits: { run: checkLimits, applies: isConfined, fix: () => "Check that `podman info` works for this user." },
  Triggers: { run: checkTriggers, fix: () => "Check `triggers` in duet.yml." },
  Notify: {
    run: checkNotifications,
    applies: async ({ notifications }) => Boolean(notifications?.length),
    fix: () => "Check `notifications` in duet.yml.",
  },
};

/** Checks each part that a session needs. A check that fails does not stop the later ones. */
export async function* diagnose(config: Config, options: DiagnoseOptions = {}): AsyncGenerator<Finding> {
  for (const [check, { applies, run, fix }] of Object.entries(CHECKS)) {
    if (applies && !(await applies(config))) continue;
    if (run === checkPlugins && !config.plugins?.length) continue;
    const outcome = await run(config, options).catch((error: unknown) => failed(messageOf(error), fix(config)));
    yield { check, ...outcome, detail: redact(outcome.detail, secretsOf(config)) };
  }
}

async function checkTemporal(config: Config, { notify }: DiagnoseOptions): Promise<Outcome> {
  const { env, dataDir } = config;
  const target = await openTemporal({ env, dataDir, notify });
  const { address, namespace } = target;
  const connection = Connection.lazy(target.connectionOptions);
  try {
    await connection
      .withDeadline(Date.now() + TEMPORAL_TIMEOUT_MS, () => connection.workflowService.describeNamespace({ namespace }))
      .catch((error: unknown) => {
        throw new DuetError("temporal_unavailable", `No namespace ${namespace} at ${address}: ${messageOf(error)}`);
      });
    await requireOwnTemporal(config, new Client({ connection, namespace }), target, notify);
    return ok(target.embedded ? `embedded, ${await temporalExecutable(env)}` : `${address}, namespace ${namespace}`);
  } finally {
    await connection.close();
    await target.release();
  }
}

/** A store that cannot be opened is left to its own check. */
async function requireOwnTemporal(
  config: Config,
  temporal: Client,
  target: TemporalTarget,
  notify: DiagnoseOptions["notify"],
): Promise<void> {
  const store = await openStore({ url: config.env.DUET_DATABASE_URL, dataDir: config.dataDir }).catch(() => undefined);
  if (!store) return;
  try {
    const notice = await claimHome(store, temporal, await homeOf(temporal, placeOf(config, target)));
    if (notice) notify?.(notice);
  } finally {
    await store.close();
  }
}

async function checkStore({ env: { DUET_DATABASE_URL: url }, dataDir }: Config): Promise<Outcome> {
  await prepareDataDir(dataDir);
  // Opening the store also writes to it, so this shows that it is writable.
  await (await openStore({ url, dataDir })).close();
  return ok(url ? "PostgreSQL at DUET_DATABASE_URL" : `SQLite, ${join(dataDir, "duet.db")}`);
}

async function checkModel(config: Config, options: DiagnoseOptions): Promise<Outcome> {
  const { setting, baseDir } = chooseModel(config, options.model);
  const model = await openModel(setting, { env: config.env, baseDir });
  if (model.id.startsWith("script:")) {
    return warning(`${model.id} is a script, which can be read`, "Set DUET_MODEL to a real model for real work.");
  }
  const trial = options.toolCall ? tryTools : tryAnswer;
  const first = await trial(model, config.limits.model_timeout);
  if (first.status !== "ok" || !model.fallback) return first;
  const second = await trial(model.fallback, config.limits.model_timeout);
  return { ...second, detail: `${first.detail}; its fallback ${second.detail}` };
}

async function tryAnswer(model: Model, timeoutMs: number): Promise<Outcome> {
  const { usage } = await model.complete({
    caller: { agent: "doctor", replies: 0, depth: 0, purpose: "reply" },
    messages: [{ role: "user", text: "Reply with the one word: ready" }],
    tools: [],
    toolChoice: "auto",
    timeoutMs,
    signal: AbortSignal.timeout(timeoutMs),
  });
  return ok(`${model.id} answered, for ${spendText(spendOf(usage))} (--tool-call tries a tool)`);
}

async function tryTools(model: Model, timeoutMs: number): Promise<Outcome> {
  const fault = await tryToolCall(model, timeoutMs);
  if (!fault) return ok(`${model.id} called a tool, and answered from its result`);
  return failed(
    `${model.id} ${fault}`,
    "Choose a model that is trained to call tools. On your own server, check that its chat template offers them.",
  );
}

async function checkGitLab({ gitlab: { url, token } = { url: "" } }: Config): Promise<Outcome> {
  if (!url) return warning("GITLAB_URL is not set", "Set GITLAB_URL and GITLAB_TOKEN for flows that call GitLab.");
  if (!token) return failed("GITLAB_TOKEN is not set", NEW_TOKEN);
  const gitlab = createGitLab({ url, token, limits: GITLAB_LIMITS });
  const about = z.object({ scopes: z.array(z.string()), expires_at: z.string().nullish() });
  // GitLab describes only access tokens on this route. For an OAuth token it answers with an error, which is ignored.
  const self = await gitlab.get(about, "/personal_access_tokens/self").catch(ignoring(400, 401, 403, 404));
  if (self && !self.scopes.includes("api")) {
    return failed(`the token has the scopes ${self.scopes.join(", ")}, and not api`, NEW_TOKEN);
  }
  const user = await gitlab.get(z.object({ username: z.string() }), "/user").catch(ignoring(401, 403));
  if (!user) return failed(`${url} does not accept the token: it is wrong, expired or revoked`, NEW_TOKEN);
  const who = `${url} as ${user.username}`;
  if (!self) return warning(`${who}, with scopes that GitLab does not tell`, NEW_TOKEN);
  if (self.expires_at && Date.parse(self.expires_at) - Date.now() < EXPIRY_WARNING_MS) {
    return warning(`${who}, with a token that expires on ${self.expires_at}`, NEW_TOKEN);
  }
  return ok(`${who}, with the scopes ${self.scopes.join(", ")}`);
}

async function checkPlugins({ plugins }: Config): Promise<Outcome> {
  const { added } = await loadTools(plugins);
  return ok(added.map(({ name }) => name).join(", ") || "no tools");
}
