import { DuetError } from "../../errors.js";

export type TemplateErrorCode = "template_syntax" | "unknown_include" | "template_failed" | "template_limit";

/** A template that cannot be read or rendered. `offset` is the place in its source. */
export class TemplateError extends DuetError {
  constructor(
    code: TemplateErrorCode,
    message: string,
    readonly offset: number,
  ) {
    super(code, message);
  }
}

export function syntaxError(message: string, offset: number): TemplateError {
  return new TemplateError("template_syntax", message, offset);
}

/** Thrown by operators and filters, which do not know where they were used. The renderer adds the place. */
export class Fault extends Error {
  constructor(
    message: string,
    readonly code: TemplateErrorCode = "template_failed",
  ) {
    super(message);
  }
}
