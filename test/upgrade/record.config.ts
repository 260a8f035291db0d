import { defineConfig } from "vitest/config";
import { base } from "../../vitest.config.js";

export default defineConfig({ test: { ...base, include: ["test/upgrade/record.ts"] } });
