import { z } from "zod";
import type { Withheld } from "../../core/tool-details.js";
import { DuetError } from "../../errors.js";
import { pathOf, segment, type Target } from "../paths.js";

export type Fields = Readonly<Record<string, unknown>>;

/** A project or group. Its `address` is the same whether a request named it by id or by path. */
export interface Home {
  id: number;
  path: string;
  webUrl: string;
  address: string;
  rest: string;
}

/** Pretended numbers lie far above real ones, so that none of them names something that exists. */
const FIRST = { iid: 9_000_001, id: 9_000_000_000_001 };

export const fields = z.record(z.string(), z.unknown());

const container = z.object({
  id: z.number(),
  web_url: z.string(),
  path_with_namespace: z.string().optional(),
  full_path: z.string().optional(),
});

const account = z.object({ id: z.number(), username: z.string(), name: z.string() });

/** The way in which the code that pretends reads GitLab. What it reads includes what has been pretended so far. */
export interface Reader {
  get(path: string): Promise<unknown>;
  query(query: string, variables: Fields): Promise<unknown>;
}

export function addressOf(fullPath: string, rest = ""): string {
  return `${fullPath.toLowerCase()}/-${rest}`;
}

export function branchAddress(fullPath: string, branch: string): string {
  return addressOf(fullPath, `/repository/branches/${segment(branch)}`);
}

/**
 * What GitLab would hold if a dry run's writes had been made. Each thing has an address, such as
 * `acme/app/-/issues/3/notes/7`. A thing that the run made has all its fields here, and a real one only the changed ones.
 */
export class Pretence {
  readonly #things = new Map<string, Fields>();
  readonly #homes = new Map<string, Promise<Home>>();
  #unsaved: Record<string, Fields> = {};

  constructor(earlier: readonly Withheld[]) {
    for (const [address, thing] of earlier.flatMap(({ effects = {} }) => Object.entries(effects))) {
      this.#things.set(address, { ...this.#things.get(address), ...thing });
    }
  }

  get isEmpty(): boolean {
    return this.#things.size === 0;
  }

  at(address: string): Fields | undefined {
    return this.#things.get(address);
  }

  /** The things whose addresses begin with `prefix`, oldest first. */
  below(prefix: string): [address: string, thing: Fields][] {
    return [...this.#things].filter(([address]) => address.startsWith(prefix));
  }

  set(address: string, changes: Fields): Fields {
    this.#unsaved[address] = { ...this.#unsaved[address], ...changes };
    const thing = { ...this.#things.get(address), ...changes };
    this.#things.set(address, thing);
    return thing;
  }

  /** What has been set since the last call of this method, for the journal. */
  takeEffects(): Withheld["effects"] {
    const effects = this.#unsaved;
    this.#unsaved = {};
    return Object.keys(effects).length > 0 ? effects : undefined;
  }

  /** The numbers, author and times of a thing that is about to be made. */
  async birth(reader: Reader): Promise<{ id: number; iid: number } & Fields> {
    const author = account.parse(await reader.get("/user"));
    const [count, now] = [this.#things.size, new Date().toISOString()];
    return { id: FIRST.id + count, iid: FIRST.iid + count, author, created_at: now, updated_at: now };
  }

  home(reader: Reader, target: Target): Promise<Home> {
    const rest = pathOf(target);
    const home = this.#homes.get(rest) ?? lookUp(reader, rest);
    this.#homes.set(rest, home);
    return home;
  }
}

/** Whether the dry run made the thing, as opposed to changing a real one. */
export function isMade(thing: Fields | undefined): boolean {
  return thing?.id !== undefined;
}

async function lookUp(reader: Reader, rest: string): Promise<Home> {
  const found = container.safeParse(await reader.get(rest)).data;
  const path = found?.path_with_namespace ?? found?.full_path;
  if (!found || !path) throw new DuetError("gitlab_unexpected_reply", `Duet cannot read GitLab's reply to ${rest}.`);
  return { id: found.id, path, webUrl: found.web_url, address: addressOf(path), rest };
}
