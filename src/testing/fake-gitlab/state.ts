import { isWithin } from "../../core/directory.js";
import type { Container, Group, Issuable, Label, Note, Pipeline, Project, User } from "./model.js";
import { OAuthProvider } from "./oauth-provider.js";
import { RateLimits } from "./rate-limits.js";
import type { Release } from "./release.js";
import { Webhooks } from "./webhooks.js";

/** A quick action that GitLab recognised, whether or not its author was allowed to use it. */
export interface QuickAction {
  user: string;
  /** Such as `acme/app!1`. */
  on: string;
  command: string;
  argument: string;
}

/** Everything that one fake GitLab knows. */
export class State {
  url = "";
  /** The address in links, if it is not `url`. */
  externalUrl?: string;
  isGitLabCom = false;
  readonly users: User[] = [];
  readonly groups: Group[] = [];
  readonly projects: Project[] = [];
  readonly quickActions: QuickAction[] = [];
  readonly webhooks = new Webhooks(this);
  readonly oauth = new OAuthProvider();
  readonly rateLimits = new RateLimits();
  // Ids start far from iids, so that a client which confuses the two gets a 404.
  private readonly lastIds = new Map([
    ["Issue", 1000],
    ["MergeRequest", 2000],
  ]);

  /** A test may put another release in its place. */
  constructor(public release: Release) {}

  get version(): string {
    return this.release.version;
  }

  get linkRoot(): string {
    return this.externalUrl ?? this.url;
  }

  nextId(kind: string, wanted?: number): number {
    const last = this.lastIds.get(kind) ?? 0;
    const id = wanted ?? last + 1;
    this.lastIds.set(kind, Math.max(last, id));
    return id;
  }

  user(ref: string | number): User | undefined {
    return this.users.find((user) => (typeof ref === "number" ? user.id === ref : sameName(user.username, ref)));
  }

  group(ref: string | number): Group | undefined {
    return this.groups.find((group) => isNamed(group, ref));
  }

  project(ref: string | number): Project | undefined {
    return this.projects.find((project) => isNamed(project, ref));
  }

  /** The project itself, or every project of a group and its subgroups. */
  projectsIn(container: Container): Project[] {
    return this.projects.filter((project) => isWithin(project.path, container.path));
  }

  /** As on GitLab, naming a label that does not exist creates it. */
  label(project: Project, name: string): Label {
    const known = project.labels.find((label) => label.name === name);
    if (known) return known;
    const label = { id: this.nextId("Label"), name };
    project.labels.push(label);
    return label;
  }

  webUrl(thing: Container | Issuable): string {
    switch (thing.kind) {
      case "group":
        return `${this.linkRoot}/groups/${thing.path}`;
      case "project":
        return `${this.linkRoot}/${thing.path}`;
      case "Issue":
        return `${this.webUrl(thing.project)}/-/${thing.type === "task" ? "work_items" : "issues"}/${thing.iid}`;
      case "MergeRequest":
        return `${this.webUrl(thing.project)}/-/merge_requests/${thing.iid}`;
    }
  }

  pipelineUrl(pipeline: Pipeline): string {
    return `${this.webUrl(pipeline.project)}/-/pipelines/${pipeline.id}`;
  }
}

function isNamed(container: Container, ref: string | number): boolean {
  return String(container.id) === String(ref) || sameName(container.path, String(ref));
}

export function sameName(one: string, other: string): boolean {
  return one.toLowerCase() === other.toLowerCase();
}

export function now(): string {
  return new Date().toISOString();
}

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function emailOf(user: User): string {
  return `${user.username}@example.com`;
}

/** The address that GitLab gives every user for commits, so that they need not show their own. */
export function privateEmailOf(state: State, user: User): string {
  return `${user.id}-${user.username}@users.noreply.${new URL(state.linkRoot).hostname}`;
}

export function shortReference(item: Issuable): string {
  return `${item.kind === "Issue" ? "#" : "!"}${item.iid}`;
}

export function reference(item: Issuable): string {
  return item.project.path + shortReference(item);
}

export function issuablesOf(project: Project): Issuable[] {
  return [...project.issues, ...project.mergeRequests];
}

export function isResolvable(note: Note): boolean {
  return note.type !== null && !note.system;
}

export const DRAFT_PREFIX = /^\s*(draft:|\[draft\]|\(draft\))\s*/i;
