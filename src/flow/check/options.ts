import type { CatalogReference, ItemMetadata, ToolSignature } from "../types.js";

export interface CheckOptions {
  tools: ReadonlyMap<string, ToolSignature>;
  /** Substitutes for GitLab's own prompts and templates, by path. */
  shippedPrompts?: ReadonlyMap<string, string>;
  /** The MCP servers that the operator defined. Without it, server names go unchecked. */
  mcpServers?: readonly string[];
  /** Make errors of what GitLab would not save or start, in place of what Duet cannot run. */
  gitlab?: boolean;
  /** An included item's tools, or why `flow` cannot include it. Without this, `include` is not looked up. */
  catalog?(
    reference: CatalogReference,
    flow: ItemMetadata,
  ): { tools: readonly string[] } | { code: string; message: string };
}
