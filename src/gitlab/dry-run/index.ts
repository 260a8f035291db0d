import { z } from "zod";
import type { Withheld } from "../../core/tool-details.js";
import { DuetError } from "../../errors.js";
import { type Exchange, GitLabError, type Limits, type Reply, send, type Transport } from "../http.js";
import { decoded, targetOf } from "../paths.js";
import { pretendMutation, readWorkItem } from "./graphql.js";
import { fields, Pretence, type Reader } from "./pretence.js";
import { json, pretendRest, readRest } from "./rest.js";

export { addressOf, branchAddress } from "./pretence.js";

const operation = z.object({ query: z.string(), variables: fields.default({}) });

/** A query that names one of these may be about something that a write has changed. */
const CHANGEABLE = /workItem|issue|epic|mergeRequest|vulnerabilit/i;

/**
 * Stands between one call of a dry run and GitLab. It sends on only reads. A write is recorded and answered as GitLab
 * would answer it, and later reads show its effect.
 */
export class DryGitLab {
  /** Whether one of the answers lacks something that the run has pretended. */
  isStale = false;
  readonly #pretence: Pretence;

  constructor(
    private readonly instance: string,
    earlier: readonly Withheld[],
    private readonly withhold: (write: Withheld) => void,
  ) {
    this.#pretence = new Pretence(earlier);
  }

  readonly transport: Transport = (exchange, limits) => {
    // A plugin's tool may send a mutation without saying that it writes.
    const isWrite = exchange.effect === "write" || /^\s*mutation\b/.test(this.#operationOf(exchange)?.query ?? "");
    return isWrite ? this.#write(exchange, limits) : this.#read(exchange, limits);
  };

  async #write(exchange: Exchange, limits: Limits): Promise<Reply> {
    const [pretence, reader] = [this.#pretence, this.#reader(exchange, limits)];
    const done = (summary: string, body: unknown): Reply => {
      this.withhold({ summary, effects: pretence.takeEffects() });
      return json(body);
    };
    const mutation = this.#operationOf(exchange);
    if (mutation) {
      const { name, data } = await pretendMutation({ pretence, reader, ...mutation });
      return done(`GraphQL mutation ${name}`, { data });
    }
    const { whole, target, path } = this.#placeOf(exchange);
    const body = fields.parse(JSON.parse(exchange.json ?? "{}"));
    const home = target && (await pretence.home(reader, target));
    const answer = home ? await pretendRest({ pretence, reader, home, path }, exchange.method, body) : body;
    return done(`${exchange.method} ${decoded(whole)}`, answer);
  }

  async #read(exchange: Exchange, limits: Limits): Promise<Reply> {
    const [pretence, reader] = [this.#pretence, this.#reader(exchange, limits)];
    if (pretence.isEmpty) return send(exchange, limits);
    const query = this.#operationOf(exchange);
    if (query) {
      const data = await readWorkItem({ pretence, reader, ...query });
      this.isStale ||= !data && CHANGEABLE.test(query.query);
      return data ? json({ data }) : send(exchange, limits);
    }
    const { target, path } = this.#placeOf(exchange);
    if (!target || !path || exchange.method !== "GET") return send(exchange, limits);
    return readRest({
      ...{ pretence, reader, path },
      home: await pretence.home(reader, target),
      query: exchange.url.searchParams,
      ask: (query) => send(query ? { ...exchange, url: new URL(`?${query}`, exchange.url) } : exchange, limits),
      markStale: () => {
        this.isStale = true;
      },
    });
  }

  /** Reads with the token of the request that is being answered. */
  #reader({ token, signal }: Exchange, limits: Limits): Reader {
    const read = async (path: string, body?: unknown): Promise<unknown> => {
      const url = new URL(`${this.instance}/api${path}`);
      const request = { method: body ? "POST" : "GET", url, token, json: JSON.stringify(body), signal };
      const { status, text } = await this.#read({ ...request, effect: "read" }, limits);
      if (status !== 200) throw new GitLabError(status, `GitLab answered ${status} to ${url.pathname}.`);
      try {
        return JSON.parse(text);
      } catch {
        throw new DuetError("gitlab_unexpected_reply", `GitLab's reply to ${url.pathname} is not JSON.`);
      }
    };
    return {
      get: (path) => read(`/v4${path}`),
      query: async (query, variables) => fields.parse(await read("/graphql", { query, variables })).data,
    };
  }

  #operationOf({ url, json }: Exchange): z.infer<typeof operation> | undefined {
    return url.href === new URL(`${this.instance}/api/graphql`).href
      ? operation.parse(JSON.parse(json ?? ""))
      : undefined;
  }

  /** A REST request's whole path, the project or group that it lies in, and the path below that. */
  #placeOf({ url }: Exchange): { whole: string; target: ReturnType<typeof targetOf>; path: string } {
    const whole = url.pathname.slice(new URL(`${this.instance}/api/v4`).pathname.length);
    return { whole, target: targetOf(whole), path: whole.replace(/^\/\w+\/[^/]+/, "") };
  }
}
