import type { SessionSpec, Subject } from "../core/session.js";

/*
 * A release that knows no dry runs would ignore `dryRun`, and run the session live. So a dry session is stored with a
 * flow that no release accepts, and with its real subject under a key that only releases with dry runs read.
 */

type StoredSpec = SessionSpec & { drySubject?: Subject };

const UNRUNNABLE = "dry_runs_need_a_newer_release_of_duet: true\n";

export function encodeSpec(spec: SessionSpec): string {
  if (!spec.dryRun) return JSON.stringify(spec);
  const subject: Subject = { ...spec.subject, from: "inline", source: UNRUNNABLE };
  return JSON.stringify({ ...spec, subject, drySubject: spec.subject } satisfies StoredSpec);
}

export function decodeSpec(text: string): SessionSpec {
  const { drySubject, ...spec } = JSON.parse(text) as StoredSpec;
  return drySubject ? { ...spec, subject: drySubject } : spec;
}
