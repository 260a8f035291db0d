import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { useAccount } from "../account.js";
import { useLoad } from "../hooks.js";
import { Field } from "../ui/form.js";

const TYPING_PAUSE_MS = 250;

interface ProjectFieldProps {
  attributes: object;
  text: string;
  likely: readonly string[];
}

/** Suggests the likely projects, then the user's own. The server gives only some of those, so typing asks it again. */
export function ProjectField({ attributes, text, likely }: ProjectFieldProps): VNode {
  const { projects, user } = useAccount();
  const [search, setSearch] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setSearch(likely.includes(text) ? "" : text), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  const { value: own = [] } = useLoad(() => projects(search), [search]);
  const isOptional = user.id === 0;
  return (
    <>
      <Field label="Project" hint={isOptional ? "optional" : "or top-level group"}>
        <input
          {...attributes}
          list="projects"
          placeholder="group/project"
          autocapitalize="off"
          autocomplete="off"
          required={!isOptional}
        />
      </Field>
      <datalist id="projects">
        {[...new Set([...likely, ...own])].map((path) => (
          <option key={path} value={path} />
        ))}
      </datalist>
    </>
  );
}
