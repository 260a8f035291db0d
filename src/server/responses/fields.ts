/**
 * The schemas in this folder describe responses for the OpenAPI document. They check nothing while the server runs: the
 * compiler holds them to the library's types.
 */
import { z } from "zod";

/** A schema for each field of a type. A shape that `satisfies` this stops compiling when the type gains a field. */
export type Fields<Type> = Record<Type extends unknown ? keyof Type : never, z.ZodType>;

/** An object whose fields are not part of the API, or are defined by someone else, such as a tool. */
export const anyObject: z.ZodType<object> = z.looseObject({});

export const time = z.int().describe("Milliseconds since 1970, in UTC.");

export const texts = z.array(z.string());

export const failure = z
  .object({
    code: z.string().describe("Stable, for programs."),
    message: z.string().describe("The cause, for people."),
  })
  .meta({ id: "Failure" });
