export * from "./client.js";
export * from "./worker.js";
