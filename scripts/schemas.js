// Writes schema/ from the checker's zod schemas: `npm run build && node scripts/schemas.js`.
import { writeFileSync } from "node:fs";
import { editorSchemas } from "../dist/flow/editor-schemas.js";
import { testEditorSchema } from "../dist/testing/flow-tests/format.js";

for (const [name, schema] of Object.entries({ ...editorSchemas(), "test.json": testEditorSchema() })) {
  writeFileSync(new URL(`../schema/${name}`, import.meta.url), `${JSON.stringify(schema, null, 2)}\n`);
}
