import { type Command, Option } from "commander";
import { examples, lazily, port } from "./declare.js";

const bodies = (): Promise<typeof import("../serve.js")> => import("../serve.js");

const STOPPING =
  "\nOn SIGINT or SIGTERM, each turn finishes its step and is handed over. A second signal ends it at once.";

const METRICS_PORT = new Option("--metrics-port <n>", "serve Prometheus metrics there, without sign-in").argParser(
  port,
);
const METRICS_HOST = new Option("--metrics-host <address>", "where the metrics port listens").default("127.0.0.1");

export function declareServing(program: Command): void {
  program
    .command("serve")
    .summary("run Temporal, the workers and the HTTP server")
    .description("Load the configured catalog, and run Temporal, both runtimes' workers and the HTTP server.")
    .option("--port <n>", "the HTTP port; 0 picks a free one", port, 8080)
    .option("--host <address>", "where HTTP listens; Temporal stays on 127.0.0.1", "127.0.0.1")
    .option("--temporal-port <n>", "Temporal's port, with its Web UI 1000 higher; 0 picks free ones", port, 7233)
    .addOption(METRICS_PORT)
    .addOption(METRICS_HOST)
    .addHelpText("after", STOPPING)
    .addHelpText("after", examples("duet serve --config duet.yml", "duet serve --port 0 --temporal-port 0"))
    .action(lazily(bodies, "serve"));

  program
    .command("worker")
    .summary("run only a worker")
    .description("Run only a worker. It shares the work with the others that use the same Temporal and store.")
    .addOption(new Option("--runtime <name>", "serve only this one (default: both)").choices(["workhorse", "ci"]))
    .addOption(METRICS_PORT)
    .addOption(METRICS_HOST)
    .addHelpText("after", STOPPING)
    .addHelpText("after", examples("TEMPORAL_ADDRESS=temporal.internal:7233 duet worker --runtime ci"))
    .action(lazily(bodies, "worker"));

  program
    .command("mcp")
    .summary("serve the MCP tools on standard input and output")
    .description(
      "Load the configured catalog and serve the MCP tools to one client. It runs a worker unless one is there.",
    )
    .option("--user <name>", "act as this user, under their access rules (default: the local owner)")
    .addHelpText("after", examples("duet mcp --config /srv/duet/duet.yml --data-dir /srv/duet/.duet"))
    .action(lazily(() => import("../mcp.js"), "mcp"));
}
