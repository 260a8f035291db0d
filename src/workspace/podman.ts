import { z } from "zod";
import { globMatcher } from "../core/glob.js";
import { DuetError } from "../errors.js";
import { AGENT_CONFIG_PATH } from "../flow/agent-config.js";
import { findOnPath } from "../temporal/obtain.js";
import { type Exit, execute } from "./process.js";

/** What podman can do on this machine. */
export interface Podman {
  rootless: boolean;
  /** The cgroup controllers that it may use, such as `memory` and `pids`. */
  controllers: readonly string[];
}

export type PodmanStatus = (Podman & { reason?: undefined }) | { reason: string };

const infoSchema = z.object({
  host: z.object({ cgroupControllers: z.array(z.string()).nullish(), security: z.object({ rootless: z.boolean() }) }),
});

const IMAGE_REFERENCE = /^[a-z0-9][\w.:/-]{0,511}(@sha256:[0-9a-f]{64})?$/i;

const workingPaths = new Map<string | undefined, Podman>();

/** Podman's command line. Its default runtime, crun, does not start on a host that has both versions of cgroups. */
export function podmanLine(...args: string[]): string[] {
  return ["podman", "--log-level=error", ...(findOnPath("runc", process.env) ? ["--runtime=runc"] : []), ...args];
}

export function podman(args: string[], options: { seconds?: number; signal?: AbortSignal } = {}): Promise<Exit> {
  const argv = podmanLine(...args);
  return execute({ argv, cwd: "/", env: process.env, seconds: 300, maxBytes: 1_000_000, ...options });
}

/** Whether podman works on this machine, found by asking it. */
export async function podmanStatus(): Promise<PodmanStatus> {
  const known = workingPaths.get(process.env.PATH);
  if (known) return known;
  if (process.platform !== "linux") return { reason: "containers need Linux" };
  const missing = ["podman", "nsenter"].find((program) => !findOnPath(program, process.env));
  if (missing) return { reason: `${missing} is not installed` };
  const { code, stdout, stderr } = await podman(["info", "--format=json"]);
  if (code !== 0) return { reason: `podman does not work (${lastLine(stderr)})` };
  const { host } = infoSchema.parse(JSON.parse(stdout.toString()));
  const status = { rootless: host.security.rootless, controllers: host.cgroupControllers ?? [] };
  workingPaths.set(process.env.PATH, status);
  return status;
}

/** Podman ends with the line that says why it failed. */
export function lastLine(text: string): string {
  return text.trim().split("\n").at(-1) ?? "";
}

/** The full name of an image that a project asks for, if it is one and `sandbox.images` allows it. */
export function permittedImage(written: string, patterns: readonly string[]): string {
  if (!IMAGE_REFERENCE.test(written)) {
    throw new DuetError("image_unavailable", `"${written}" in ${AGENT_CONFIG_PATH} is not the name of an image.`);
  }
  const image = withRegistry(written);
  const forms = [image, /[:@][^/]*$/.test(image) ? image.replace(/(:[^/@]*)?(@.*)?$/, "") : `${image}:latest`];
  const globs = patterns.map((pattern) => (pattern === "*" ? pattern : withRegistry(pattern)));
  if (forms.some((form) => globs.some((glob) => matches(form, glob)))) return image;
  throw new DuetError(
    "image_not_allowed",
    `${AGENT_CONFIG_PATH} names the image ${written}, which sandbox.images in duet.yml does not allow.`,
  );
}

/** The registries are also compared alone, or `*.example.com/*` would allow `other.test/a.example.com/b`. */
function matches(image: string, glob: string): boolean {
  const [registry = "", registryGlob = ""] = [image, glob].map((name) => name.split("/")[0]);
  return globMatcher(registryGlob)(registry) && globMatcher(glob, { crossing: true })(image);
}

/** Completes a short name as Docker does, so that `node:22` means what it means on GitLab's runners. */
function withRegistry(name: string): string {
  const [first = "", ...rest] = name.split("/");
  if (rest.length === 0) return `docker.io/library/${name}`;
  if (first === "docker.io" && rest.length === 1 && rest[0] !== "*") return `docker.io/library/${rest[0]}`;
  return /[.:]/.test(first) || first === "localhost" ? name : `docker.io/${name}`;
}
