import { Access } from "../access/index.js";
import { TokenVault } from "../access/vault.js";
import { compilerFor } from "../catalog/compile.js";
import type { CatalogContext } from "../catalog/context.js";
import { prepareDataDir } from "../config/data-dir.js";
import { type Config, type ConfigOptions, loadConfig, secretsOf } from "../config/index.js";
import { openStore } from "../store/index.js";
import { loadTools } from "../tools/plugins.js";
import type { ToolRegistry } from "../tools/registry.js";
import type { Tool } from "../tools/tool.js";

/** The store, configuration and directory of one installation. Every process opens its own copy. */
export interface Services extends CatalogContext {
  tools: ToolRegistry;
  vault: TokenVault;
  /** Values to redact from everything that is journaled. */
  secrets: readonly string[];
  /** Set under a flow test, whose sessions get their files from the test and never from a checkout. */
  simulated?: true;
}

/** The same store and checker, under the settings of one flow test. */
export function withConfig(services: Services, config: Config): Services {
  return { ...services, config, access: new Access(config), simulated: true };
}

export interface ServiceOptions extends ConfigOptions {
  /** The program's own tools, made with `defineTool`. They join the built-in ones and those of `plugins`. */
  tools?: readonly Tool[];
}

export async function openServices(options: ServiceOptions): Promise<Services> {
  return servicesFor(await loadConfig(options), options.tools);
}

export async function servicesFor(config: Config, ownTools?: readonly Tool[]): Promise<Services> {
  const tools = await loadTools(config.plugins, ownTools);
  const compiler = await compilerFor(config, tools);
  await prepareDataDir(config.dataDir);
  const store = await openStore({ url: config.env.DUET_DATABASE_URL, dataDir: config.dataDir });
  return {
    config,
    store,
    access: new Access(config),
    compiler,
    tools,
    vault: new TokenVault(config, store),
    secrets: secretsOf(config),
  };
}
