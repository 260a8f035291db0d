import type { VNode } from "preact";
import { useId } from "preact/hooks";
import { plain } from "../../core/text.js";

/** What is wrong with a form, by the name of the field. */
export type Problems = Record<string, string | undefined>;

interface ExplainedProps {
  name: string;
  help?: string;
  problems: Problems;
  /** Draws the field. Its control takes the attributes, which tie it to the texts for a screen reader. */
  children(attributes: object): VNode;
}

/** A field with its help and its problem below it. */
export function Explained({ name, help, problems, children }: ExplainedProps): VNode {
  const id = useId();
  const problem = problems[name];
  return (
    <div class="explained">
      {children({ name, "aria-invalid": Boolean(problem), "aria-describedby": id })}
      <div id={id}>
        {problem && <p class="problem">{plain(problem)}</p>}
        {help && <p class="hint">{plain(help)}</p>}
      </div>
    </div>
  );
}

/** Brings the first marked field into view and focuses it or, if none is marked, shows the form's own refusal. */
export function revealProblem(within: Element | null): void {
  const field = within?.querySelector<HTMLElement>('[aria-invalid="true"]');
  field?.focus({ preventScroll: true });
  (field?.closest(".explained") ?? within?.querySelector('[role="alert"]'))?.scrollIntoView({ block: "center" });
}
