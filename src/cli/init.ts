import { existsSync } from "node:fs";
import { cp, mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { DuetError } from "../errors.js";
import { print } from "./output.js";

const TEMPLATE = new URL("../../examples/triage/", import.meta.url);
const FILES = ["flow.yml", "agents/investigator.yml", "flow.test.yml"];
const CI_FILE = ".gitlab-ci.yml";
const CI_INCLUDE = "duet.gitlab-ci.yml";

export async function init(directory = "."): Promise<void> {
  const hasPipeline = existsSync(join(directory, CI_FILE));
  const ciFile = hasPipeline ? CI_INCLUDE : CI_FILE;
  const taken = [...FILES, ciFile].map((file) => join(directory, file)).filter((path) => existsSync(path));
  if (taken.length > 0) {
    throw new DuetError(
      "file_exists",
      `Nothing was written, because this would replace ${taken.join(", ")}. Name another directory: duet init DIR`,
    );
  }
  await mkdir(directory, { recursive: true });
  for (const file of FILES) await cp(new URL(file, TEMPLATE), join(directory, file), { force: false });
  const job = await readFile(new URL("./init-job.yml", import.meta.url), "utf8");
  await writeFile(join(directory, ciFile), job, { flag: "wx" });

  for (const file of [...FILES, ciFile]) print(`Wrote ${join(directory, file)}`);
  if (hasPipeline) print(`\nAdd the job to ${CI_FILE} with:  include: [{ local: ${CI_INCLUDE} }]`);
  print(`\nNext: duet test${directory === "." ? "" : ` ${directory}`}`);
  print("For the CI job, set the CI/CD variable DUET_PACKAGE_URL to where Duet is installed from.");
}
