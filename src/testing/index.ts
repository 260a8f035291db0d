export type { FlowCoverage } from "./flow-tests/coverage.js";
export { type Fault, formatFault } from "./flow-tests/faults.js";
export type { CaseInput } from "./flow-tests/format.js";
export { junitXml } from "./flow-tests/junit.js";
export { defineCase, loadFlowTests, type TestCase } from "./flow-tests/load.js";
export type { Observed } from "./flow-tests/observe.js";
export { type CaseResult, type FlowTestOptions, type FlowTests, startFlowTests } from "./flow-tests/runner.js";
export * from "./gitlab/index.js";
export { type Script, type ScriptedModel, scriptedModel } from "./scripted-model.js";
