import { statSync } from "node:fs";
import { relative } from "node:path";
import { pathToFileURL } from "node:url";
import { type DataConverter, defaultPayloadConverter, type PayloadCodec } from "@temporalio/common";
import { DuetError, messageOf } from "../errors.js";
import { log } from "../telemetry/log.js";

const PROBE = "Duet tests its payload codec.";

/**
 * The converter for every client and worker of an installation. `file` is the absolute path of the module that
 * `payload_codec` names, if it names one.
 */
export async function loadDataConverter(file: string | undefined): Promise<DataConverter> {
  if (file === undefined) return {};
  const refusal = (problem: string): DuetError =>
    new DuetError("invalid_setting", `The payload codec ${relative(".", file)} ${problem}`);
  if (!statSync(file, { throwIfNoEntry: false })?.isFile())
    throw refusal("is not a file. The path in `payload_codec` is relative to duet.yml.");
  const exported = await import(pathToFileURL(file).href).catch((error: unknown) => {
    throw refusal(`failed to load: ${messageOf(error)}`);
  });
  // A CommonJS module's exports are its default export.
  const codec: PayloadCodec | undefined = exported.payloadCodec ?? exported.default?.payloadCodec;
  if (typeof codec?.encode !== "function" || typeof codec.decode !== "function")
    throw refusal("must export `payloadCodec`, an object with the methods `encode` and `decode`.");
  await checkRoundTrip(codec).catch((error: unknown) => {
    throw refusal(`does not work: ${messageOf(error)}`);
  });
  return { payloadCodecs: [tolerant(codec)] };
}

async function checkRoundTrip(codec: PayloadCodec): Promise<void> {
  const [payload] = await codec.decode(await codec.encode([defaultPayloadConverter.toPayload(PROBE)]));
  if (!payload || defaultPayloadConverter.fromPayload(payload) !== PROBE)
    throw new Error("`decode` did not give back what `encode` was given.");
}

/**
 * A signal that a codec throws on would fail every task of its workflow from then on. So it is passed on as it is, and
 * the workflow refuses it. If the codec itself is failing, as when its key service is away, the task must fail and be
 * tried again, or a good signal would be lost.
 */
function tolerant(codec: PayloadCodec): PayloadCodec {
  return {
    encode: (payloads, context) => codec.encode(payloads, context),
    async decode(payloads, context) {
      const decode = async (): ReturnType<PayloadCodec["decode"]> => codec.decode(payloads, context);
      return decode().catch(async () => {
        await checkRoundTrip(codec);
        // The codec may have recovered only just now.
        return decode().catch((error: unknown) => {
          log("warn", "The payload codec cannot decode a payload", { reason: messageOf(error) });
          return payloads;
        });
      });
    },
  };
}
