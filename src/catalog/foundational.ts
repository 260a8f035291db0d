import { fileURLToPath } from "node:url";
import type { Compiler } from "./compile.js";
import { readCatalogFiles } from "./files.js";

/** A flow or agent that ships with Duet. It is enabled everywhere and is not stored in the catalog. */
export interface Foundational {
  reference: string;
  type: "flow" | "agent";
  name: string;
  description: string;
  source: string;
}

export const PLAIN_CHAT = "chat";

const ALIASES = new Map([["agentic_chat/v1", PLAIN_CHAT]]);

let loaded: Promise<Foundational[]> | undefined;

export function foundationalItems(compiler: Compiler): Promise<Foundational[]> {
  loaded ??= readCatalogFiles([fileURLToPath(new URL("../../foundational", import.meta.url))]).then((files) =>
    files.map(({ file, source }) => {
      const { flow, metadata } = compiler.flow(file, source);
      const { reference = file, name = reference, description = "" } = metadata;
      return { reference, type: flow.environment === "chat-partial" ? "agent" : "flow", name, description, source };
    }),
  );
  return loaded;
}

export async function findFoundational(compiler: Compiler, reference: string): Promise<Foundational | undefined> {
  const wanted = ALIASES.get(reference) ?? reference;
  return (await foundationalItems(compiler)).find((item) => item.reference === wanted);
}
