import { EventEmitter, once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

/** A loopback proxy in front of a server, through which a fault can be timed and a connection cut. */
export class Wire {
  url = "";
  readonly #server = createServer((client) => this.#join(client));
  readonly #sockets = new Set<Socket>();
  readonly #requests = new EventEmitter();
  #down = false;

  private constructor(private readonly target: URL) {}

  static async to(url: string): Promise<Wire> {
    const wire = new Wire(new URL(url));
    await once(wire.#server.listen(0, "127.0.0.1"), "listening");
    wire.url = url.replace(`:${wire.target.port}`, `:${(wire.#server.address() as AddressInfo).port}`);
    return wire;
  }

  /** Resolves the moment that matching bytes have been passed on, and so before their answer. False if none came. */
  sent(pattern: RegExp, patienceMs: number): Promise<boolean> {
    return new Promise((resolve) => {
      const finish = (seen: boolean): void => {
        this.#requests.off("data", look);
        clearTimeout(timer);
        resolve(seen);
      };
      const look = (data: Buffer): void => void (pattern.test(data.toString("latin1")) && finish(true));
      const timer = setTimeout(finish, patienceMs, false);
      this.#requests.on("data", look);
    });
  }

  /** Drops every connection, and refuses new ones for a time. */
  async cut(ms: number): Promise<void> {
    this.#down = true;
    for (const socket of this.#sockets) socket.destroy();
    await sleep(ms);
    this.#down = false;
  }

  close(): void {
    this.#server.close();
    void this.cut(0);
  }

  #join(client: Socket): void {
    if (this.#down) return void client.destroy();
    const server = connect(Number(this.target.port), this.target.hostname);
    for (const [from, to] of [
      [client, server],
      [server, client],
    ] as const) {
      this.#sockets.add(from);
      from.setNoDelay().pipe(to);
      from.on("error", () => {}).on("close", () => this.#sockets.delete(from) && to.end());
    }
    client.on("data", (data) => this.#requests.emit("data", data));
  }
}
