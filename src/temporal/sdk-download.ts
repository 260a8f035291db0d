/**
 * `node sdk-download.js KIND DIRECTORY` leaves one of Temporal's executables in DIRECTORY.
 * The SDK downloads only in order to start a server, which fixes its runtime's options for the whole process.
 * Hence a process of its own.
 */
import { TestWorkflowEnvironment } from "@temporalio/testing";
import { messageOf } from "../errors.js";

const [kind, downloadDir] = process.argv.slice(2);
const server = { executable: { type: "cached-download", downloadDir }, startupTimeout: "1 minute" } as const;

try {
  const environment = await (kind === "time-skipping"
    ? TestWorkflowEnvironment.createTimeSkipping({ server })
    : TestWorkflowEnvironment.createLocal({ server }));
  await environment.teardown();
} catch (error) {
  console.error(messageOf(error).split("\n")[0]);
  process.exitCode = 1;
}
