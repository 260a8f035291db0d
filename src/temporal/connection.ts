import {
  Connection,
  type ConnectionOptions,
  defaultGrpcRetryOptions,
  makeGrpcRetryInterceptor,
} from "@temporalio/client";

type Interceptor = NonNullable<ConnectionOptions["interceptors"]>[number];
type Call = ReturnType<Parameters<Interceptor>[1]>;

const GRPC_CANCELLED = 1;

const retry = makeGrpcRetryInterceptor(defaultGrpcRetryOptions());

/** Stands in for an attempt that can no longer be made, and fails at once. */
const TOO_LATE: Pick<Call, "start" | "sendMessage" | "halfClose"> = {
  start: (metadata, listener) =>
    listener?.onReceiveStatus?.({ code: GRPC_CANCELLED, details: "The connection is closed.", metadata }),
  sendMessage() {},
  halfClose() {},
};

/**
 * The SDK repeats a failed call from a timer. On a connection that has been closed since, that would throw where nobody
 * can catch it, and so end the process.
 */
const retryWhileOpen: Interceptor = (options, nextCall) => {
  let attempts = 0;
  return retry(options, (attempt) => {
    if (attempts++ === 0) return nextCall(attempt);
    try {
      return nextCall(attempt);
    } catch {
      return TOO_LATE as Call;
    }
  });
};

/** Makes a connection that can be closed while Temporal is away. */
export function connectClient(options: ConnectionOptions): Promise<Connection> {
  return Connection.connect({ ...options, interceptors: [retryWhileOpen] });
}
