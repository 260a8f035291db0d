// Writes schema/ from the checker's zod schemas: `npm run build && node scripts/schemas.js`.
import { writeFileSync } from "node:fs";
import { editorSchemas } from "../dist/flow/editor-schemas.js";

for (const [name, schema] of Object.entries(editorSchemas())) {
  writeFileSync(new URL(`../schema/${name}`, import.meta.url), `${JSON.stringify(schema, null, 2)}\n`);
}
