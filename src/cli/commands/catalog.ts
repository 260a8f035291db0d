import { type Command, Option } from "commander";
import { accountGroup, examples, lazily, serverOption, wholeNumber } from "./declare.js";

const bodies = (): Promise<typeof import("../catalog.js")> => import("../catalog.js");

const PLACE = "a project's path, or a top-level group's";

export function declareCatalog(program: Command): void {
  const catalog = accountGroup(program, "catalog")
    .description("manage the catalog's agents and flows")
    .addHelpText(
      "after",
      examples("duet catalog publish reviewer.yml --project acme/platform", "duet catalog enable 100 acme/app"),
    );
  const about = (name: string, description: string): Command =>
    catalog.command(name).description(description).argument("<id>", "a catalog item's id", wholeNumber);

  catalog
    .command("list")
    .description("list the items that the user may read")
    .addOption(new Option("--type <type>", "only agents, or only flows").choices(["agent", "flow"]))
    .option("--project <path>", "only those enabled in this project")
    .addOption(new Option("--foundational", "list what ships with Duet instead").conflicts("project"))
    .option("--json", "print an array of items")
    .addHelpText("after", examples("duet catalog list --type flow --project acme/app"))
    .action(lazily(bodies, "list"));

  about("show", "show an item, what it uses and what uses it")
    .argument("[version]", "one of its versions (default: the newest)")
    .addOption(new Option("--source", "print only the file, as it was published").conflicts("json"))
    .option("--json", "print the item")
    .addHelpText("after", examples("duet catalog show 41", "duet catalog show 41 1.0.0 --source"))
    .action(lazily(bodies, "show"));

  catalog
    .command("outdated")
    .description("list the flows whose newest version pins an older agent or flow")
    .option("--json", "print an array of flows, each with its outdated includes")
    .addHelpText("after", examples("duet catalog outdated"))
    .action(lazily(bodies, "outdated"));

  catalog
    .command("publish")
    .description("save files as new items, or as new versions")
    .argument("<file...>", "agent and flow files, each after those that it includes")
    .option("--project <path>", "the managing project, for a file that names none")
    .addOption(
      new Option("--bump <part>", "how to number a changed file that has no `version`")
        .choices(["major", "minor", "patch"])
        .default("minor"),
    )
    .option("--json", "print an array of {item, version, released}")
    .addHelpText("after", examples("duet catalog publish reviewer.yml flow.yml --project acme/app --bump patch"))
    .action(lazily(bodies, "publish"));

  about("enable", "let an item run in a project or a group")
    .argument("<place>", PLACE)
    .option(
      "--pin <version>",
      "the version to run there (default: always the newest in its own project; elsewhere, the newest now)",
    )
    .option("--json", "print the consumer")
    .addHelpText("after", examples("duet catalog enable 100 acme/app", "duet catalog enable 41 acme --pin 1.0.0"))
    .action(lazily(bodies, "enable"));

  about("disable", "stop an item from running in a project or a group")
    .argument("<place>", PLACE)
    .addHelpText("after", examples("duet catalog disable 100 acme/app"))
    .action(lazily(bodies, "disable"));

  about("delete", "hide an item for good; flows that include it are then refused")
    .addHelpText("after", examples("duet catalog delete 42"))
    .action(lazily(bodies, "remove"));

  program
    .command("audit")
    .description("list saves, refusals and approvals, newest first")
    .addOption(
      new Option("--action <action>", "only this kind of event").choices([
        ...["item_saved", "item_refused", "item_enabled", "item_disabled", "item_deleted"],
        ...["session_refused", "reference_refused", "request_answered", "session_stopped", "session_retried"],
      ]),
    )
    .option("--by <user>", "only this user's")
    .option("--session <id>", "only this session's", wholeNumber)
    .option("--limit <n>", "how many", wholeNumber, 50)
    .option("--before <id>", "only those older than this event", wholeNumber)
    .addOption(serverOption())
    .option("--json", "print an array of events")
    .addHelpText("after", examples("duet audit --action session_refused --by guest"))
    .action(lazily(bodies, "audit"));
}
