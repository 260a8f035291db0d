import type { ComponentChildren, VNode } from "preact";
import { Icon } from "./icon.js";

/** A section of a side column, which can be folded away. */
export function Panel({
  title,
  open = true,
  children,
}: {
  title: string;
  open?: boolean;
  children: ComponentChildren;
}): VNode {
  return (
    <details class="card panel" open={open}>
      <summary>
        <h2>{title}</h2>
        <Icon name="chevron" />
      </summary>
      {children}
    </details>
  );
}
