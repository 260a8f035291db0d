import type { ComponentChildren, VNode } from "preact";

interface FormProps {
  class?: string;
  /** The form checks its own fields, in place of the browser. */
  noValidate?: boolean;
  onSubmit(data: FormData): void;
  children: ComponentChildren;
}

/** A form that Ctrl-Enter or ⌘-Enter submits from any field. */
export function Form({ onSubmit, children, ...rest }: FormProps): VNode {
  return (
    <form
      {...rest}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit(new FormData(event.currentTarget));
      }}
      onKeyDown={(event) => {
        if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
        event.preventDefault();
        event.currentTarget.requestSubmit();
      }}
    >
      {children}
      {/* Enter submits a form of several fields only if it has a submit button, and the filters show none. */}
      <input type="submit" hidden />
    </form>
  );
}

export function Field({ label, hint, children }: { label: string; hint?: string; children: VNode }): VNode {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is the child.
    <label class="field">
      <span>
        {label} {hint && <span class="hint">{hint}</span>}
      </span>
      {children}
    </label>
  );
}

export function typed(data: FormData, name: string): string {
  return String(data.get(name) ?? "").trim();
}
