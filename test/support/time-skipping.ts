import { rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { TestWorkflowEnvironment } from "@temporalio/testing";
import { cacheDir, obtain, type Program, runDownloader, sdkDownload } from "../../src/temporal/obtain.js";

const VERSION = "1.38.0";
const JARS = `temporal-test-server-${VERSION}-jars`;

const POM = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>duet</groupId><artifactId>download</artifactId><version>1</version>
  <dependencies>
    <dependency><groupId>io.temporal</groupId><artifactId>temporal-test-server</artifactId><version>${VERSION}</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-nop</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>`;

const LAUNCHER = `#!/bin/sh
exec java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC \\
  -cp "$(dirname "$0")/${JARS}/*" io.temporal.testserver.TestServer "$@" >/dev/null
`;

const TEST_SERVER: Program = {
  file: "temporal-test-server",
  title: "Temporal's time-skipping test server",
  sources: [
    sdkDownload("time-skipping"),
    {
      // The same server, as its makers publish it for the JVM.
      name: "Maven Central",
      async fetch(scratch, env) {
        const [pom, jars, launcher] = [join(scratch, "pom.xml"), join(scratch, JARS), join(scratch, "launcher")];
        await writeFile(pom, POM);
        const goal = ["dependency:copy-dependencies", `-DoutputDirectory=${jars}`];
        await runDownloader("mvn", ["--batch-mode", "--quiet", "--file", pom, ...goal], env);
        await rm(join(cacheDir(env), JARS), { recursive: true, force: true });
        await rename(jars, join(cacheDir(env), JARS));
        await writeFile(launcher, LAUNCHER, { mode: 0o755 });
        return launcher;
      },
    },
  ],
  advice: "It needs either the open internet, or Java and Maven.",
};

/** The server's path, downloaded on first use. */
export function timeSkippingServer(): Promise<string> {
  return obtain(TEST_SERVER, process.env, console.warn);
}

/** Like `needs`, for a server that may first be downloaded: `describe.runIf(await needsTimeSkipping())(...)`. */
export async function needsTimeSkipping(): Promise<boolean> {
  try {
    await timeSkippingServer();
    return true;
  } catch (error) {
    if (process.env.CI === "true") throw error;
    process.stderr.write(`Skipping the tests that skip time. ${(error as Error).message}\n`);
    return false;
  }
}

/**
 * A time-skipping server of the caller's own, to `teardown()` afterwards. Its `address` serves as TEMPORAL_ADDRESS.
 * It cannot list workflows, and does not skip time while an update is awaited.
 */
export async function startTimeSkipping(): Promise<TestWorkflowEnvironment> {
  const executable = { type: "existing-path", path: await timeSkippingServer() } as const;
  return TestWorkflowEnvironment.createTimeSkipping({ server: { executable, startupTimeout: "90 seconds" } });
}
