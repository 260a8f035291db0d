import type { Config } from "../config/index.js";
import { DEFAULT_GROUP, DEFAULT_PROJECT, type GroupSettings, type ProjectSettings } from "../config/schema.js";
import {
  type Container,
  type Directory,
  LOCAL_OWNER,
  ROLES,
  roleName,
  topLevelGroup,
  type User,
} from "../core/directory.js";
import { DuetError } from "../errors.js";
import { fileDirectory } from "./file-directory.js";
import { gitLabDirectory } from "./gitlab-directory.js";
import { type Principal, person } from "./principal.js";
import { keptSecret, sameSecret } from "./secrets.js";
import { sharingIn } from "./sharing.js";

export interface Place {
  kind: Container["kind"];
  ref: string | number;
}

/** Answers who a user is, what they may see, and which features their groups have turned on. */
export class Access {
  readonly directory: Directory;
  readonly #gitlab: Directory | undefined;
  #localToken: Promise<string> | undefined;

  constructor(private readonly config: Config) {
    const { url, token } = config.gitlab ?? {};
    this.#gitlab = url && token ? gitLabDirectory({ url, token }) : undefined;
    this.directory = (config.directory === "gitlab" && this.#gitlab) || fileDirectory(config);
  }

  /** Whether no users are configured. The local owner is then the only user, and may sign in over HTTP. */
  get isLocal(): boolean {
    return this.config.directory === "file" && this.config.users.size === 0;
  }

  localToken(): Promise<string> {
    this.#localToken ??= keptSecret(this.config.dataDir, "local-token");
    return this.#localToken;
  }

  async authenticate(token: string): Promise<User | undefined> {
    if (!this.isLocal) return this.directory.authenticate(token);
    return sameSecret(token, await this.localToken()) ? LOCAL_OWNER : undefined;
  }

  async user(username: string): Promise<User> {
    const user = username === LOCAL_OWNER.username ? LOCAL_OWNER : await this.directory.user(username);
    if (user) return user;
    const hint = this.isLocal ? ` No users are configured, so the only one is "${LOCAL_OWNER.username}".` : "";
    throw new DuetError("unknown_user", `There is no user "${username}".${hint}`);
  }

  principal(user: User): Principal {
    return person(this.directory, user);
  }

  /** The owner of GITLAB_TOKEN. */
  async bot(): Promise<User | undefined> {
    return this.#gitlab?.authenticate(this.config.gitlab?.token ?? "");
  }

  /** Finds a project or group. The error is the same whether it does not exist or the user cannot see it. */
  async container(user: User, { kind, ref }: Place): Promise<Container> {
    const found =
      (await this.directory[kind](ref)) ?? (user === LOCAL_OWNER ? await this.#unlisted(kind, ref) : undefined);
    if (found && (found.public || (await this.principal(user).role(found)) >= ROLES.guest)) return found;
    throw new DuetError(`${kind}_not_found`, `There is no ${kind} "${ref}" that ${user.username} can see.`);
  }

  /**
   * Finds the project or group that a request to GitLab is addressed to. A numeric id is looked up in GitLab first,
   * because duet.yml may give the same place another id.
   */
  async reached({ kind, ref }: Place): Promise<Container | undefined> {
    if (this.directory === this.#gitlab || !/^\d+$/.test(String(ref))) return this.directory[kind](ref);
    const actual = await this.#gitlab?.[kind](ref);
    return actual && this.directory[kind](actual.path);
  }

  async requireRole(user: User, container: Container, least: number, toDo: string): Promise<void> {
    const role = await this.principal(user).role(container);
    if (role >= least) return;
    const has = role > ROLES.none ? `has the ${roleName(role)} role` : "has no role";
    throw new DuetError(
      "forbidden",
      `${user.username} ${has} in ${container.path}, and needs ${roleName(least)} or higher to ${toDo}.`,
    );
  }

  groupSettings(path: string): GroupSettings {
    return this.config.groups.get(topLevelGroup(path)) ?? DEFAULT_GROUP;
  }

  projectSettings(path: string): ProjectSettings {
    return this.config.projects.get(path.toLowerCase()) ?? DEFAULT_PROJECT;
  }

  /** The projects and groups whose settings let somebody read other people's sessions, there or further down. */
  get sharingPlaces(): string[] {
    const paths = [...this.config.groups.keys(), ...this.config.projects.keys()];
    return paths.filter((path) => sharingIn(this.config, path).readers <= ROLES.owner);
  }

  /**
   * The local owner may work in a place that the directory does not list. It is looked up in their GitLab, and made up
   * if it is not there either.
   */
  async #unlisted(kind: Place["kind"], ref: string | number): Promise<Container | undefined> {
    const isMadeUp = topLevelGroup(String(ref)) === LOCAL_GROUP;
    const known = isMadeUp ? undefined : await this.#gitlab?.[kind](ref);
    if (known || !/^[\w.+-]+(\/[\w.+-]+)*$/.test(String(ref))) return known;
    const numeric = /^\d+$/.test(String(ref));
    const path = numeric ? `${LOCAL_GROUP}/${ref}` : String(ref);
    return { kind, id: numeric ? Number(ref) : 1, path, public: false };
  }
}

const LOCAL_GROUP = "local";

/** Where the local owner's sessions run when no project is named. */
export const LOCAL_PROJECT = `${LOCAL_GROUP}/project`;
