import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { DuetError, messageOf } from "../../errors.js";
import { formatFault } from "./faults.js";
import type { CaseResult } from "./runner.js";

/** One suite per file, as GitLab's `artifacts:reports:junit` reads it. */
export function junitXml(results: readonly CaseResult[], name = "duet test"): string {
  const suites = [...new Set(results.map(({ file }) => file))].flatMap((file) => {
    const cases = results.filter((result) => result.file === file);
    return [
      `  <testsuite${attributes({ name: file ?? "flows", ...totals(cases) })}>`,
      ...cases.map(testCase),
      "  </testsuite>",
    ];
  });
  const root = `<testsuites${attributes({ name, ...totals(results) })}>`;
  return ['<?xml version="1.0" encoding="UTF-8"?>', root, ...suites, "</testsuites>", ""].join("\n");
}

export async function saveJunit(file: string, xml: string): Promise<void> {
  try {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, xml);
  } catch (error) {
    throw new DuetError("file_error", `Cannot write the JUnit report to ${file}: ${messageOf(error)}.`);
  }
}

function testCase({ name, file = "flows", ms, faults }: CaseResult): string {
  const open = `    <testcase${attributes({ name, classname: file, file, time: ms / 1000 })}`;
  const [first] = faults;
  if (!first) return `${open}/>`;
  const report = escaped(faults.map(formatFault).join("\n\n"));
  const failure = `<failure${attributes({ type: first.code, message: first.message.replaceAll("\n", " ") })}>`;
  return `${open}>\n      ${failure}${report}</failure>\n    </testcase>`;
}

function totals(results: readonly CaseResult[]): Record<string, number> {
  return {
    tests: results.length,
    failures: results.filter(({ faults }) => faults.length > 0).length,
    time: results.reduce((sum, { ms }) => sum + ms, 0) / 1000,
  };
}

function attributes(values: Record<string, string | number>): string {
  return Object.entries(values)
    .map(([name, value]) => ` ${name}="${escaped(String(value))}"`)
    .join("");
}

/** Escapes text for XML. Most control characters are replaced, because XML 1.0 has no way to write them. */
function escaped(text: string): string {
  return text
    .toWellFormed()
    .replace(/[^\P{Cc}\t\n]|[\ufffe\uffff]/gu, "\ufffd")
    .replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
