import { DefaultPayloadConverter, type Payload, type SerializationContext } from "@temporalio/common";
import { excessIn } from "../flow/json-bounds.js";

/** Stands for a payload that could not be decoded. */
export const UNREADABLE = Symbol.for("duet.unreadable");

export const NOT_JSON =
  "its payload is not JSON, is nested too deeply or has too many values, or is in an encoding that the worker cannot read";

/**
 * Anybody with access to Temporal can send a workflow bytes in any encoding. The SDK would fail the workflow task on
 * them, again and again, since a signal stays in the history. Here they become a value that no handler accepts.
 * So does JSON that would overflow the stack, or take too long to check.
 */
class TolerantConverter extends DefaultPayloadConverter {
  override fromPayload<T>(payload: Payload, context?: SerializationContext): T {
    const isFromOutside = context?.type !== "activity";
    // One list may be of any length here, because a workflow that continues as new carries its whole queue.
    if (isFromOutside && excessIn(new TextDecoder().decode(payload.data ?? undefined), Infinity))
      return UNREADABLE as T;
    try {
      return super.fromPayload(payload, context);
    } catch (error) {
      // Only Duet's workers write an activity's result. This one lacks their codec, and must leave the task to them.
      if (!isFromOutside) throw error;
      return UNREADABLE as T;
    }
  }
}

export const payloadConverter = new TolerantConverter();
