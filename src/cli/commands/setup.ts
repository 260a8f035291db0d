import type { Command } from "commander";
import { examples, lazily } from "./declare.js";

const bodies = (): Promise<typeof import("../setup.js")> => import("../setup.js");

export function declareSetup(program: Command): void {
  program
    .command("triggers")
    .description("connect GitLab's events to flows")
    .command("install")
    .summary("create the webhooks of the projects that triggers cover")
    .description(
      "Create a webhook to DUET_PUBLIC_URL, with DUET_WEBHOOK_SECRET, in each project that a trigger " +
        "covers. GITLAB_TOKEN must be a Maintainer's. Running it again updates the webhooks, and enables those that GitLab has disabled.",
    )
    .argument("[path]", "only this group with its subgroups, this user's personal projects, or this project")
    .option("--json", "print the results as JSON")
    .addHelpText("after", examples("duet triggers install", "duet triggers install acme"))
    .action(lazily(bodies, "installTriggers"));

  program
    .command("temporal")
    .description("choose the store's Temporal")
    .command("adopt")
    .summary("move the store to another Temporal, or to a new one after a restore")
    .description(
      "Tie the store to the Temporal that TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE name, or else to the embedded server. " +
        "Open sessions that have no workflow there are stopped, and can be retried. Stop every server and worker first.",
    )
    .option("--json", "print one {temporal, ended}")
    .addHelpText("after", examples("duet temporal adopt"))
    .action(lazily(bodies, "adopt"));

  program
    .command("doctor")
    .summary("check the installation, and say what to fix")
    .description("Check Temporal, the store, the model (with one small call), the GitLab token and the sandbox.")
    .option("--tool-call", "have the model call a tool and answer from its result")
    .option("--json", "print the findings as JSON")
    .addHelpText("after", examples("duet doctor", "duet doctor --tool-call", "duet doctor --config duet.yml --json"))
    .action(lazily(bodies, "doctor"));
}
