import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Outline, StartOptions } from "../../client.js";
import { plain } from "../../core/text.js";
import { DuetError } from "../../errors.js";
import { useAccount } from "../account.js";
import { useAction, useDraft, useLoad } from "../hooks.js";
import { href, navigate } from "../router.js";
import { Field, Form, typed } from "../ui/form.js";
import { Problem } from "../ui/states.js";
import type { ShownItem } from "./item.js";

export function StartForm({ item }: { item: ShownItem }): VNode {
  const { sessions, catalog, user } = useAccount();
  const { id, type, published } = item;
  const { run, busy, failure } = useAction();
  const [goal = "", setGoal] = useDraft(`goal:${id}`);
  const [chosen, setChosen] = useState<string>();

  const { value: recent = [] } = useLoad(() => sessions.list({ user: user.username, rootsOnly: true }), []);
  const enabledIn = published?.enabledIn ?? [];
  const places = new Set([
    ...enabledIn.map(({ container }) => container),
    // A private item can run only in its own project, so that project is offered.
    ...(published?.visibility === "private" ? [published.project] : []),
    ...recent.map(({ container }) => container.path),
  ]);
  const place = chosen ?? [...places][0] ?? "";
  // A session runs the version that is pinned in its project or group, which may differ from the version on this page.
  const path = place.trim().toLowerCase();
  const consumer = [path, path.split("/")[0]].flatMap((one) =>
    enabledIn.filter(({ container }) => container === one),
  )[0];
  const version = consumer?.pinnedVersion ?? published?.versions[0];
  const { value: outline } = useLoad(() => catalog.outline(id, version), [id, version]);
  const inputs = outline?.inputs ?? [];

  async function start(data: FormData): Promise<void> {
    const session = await sessions.start({
      run: { item: id },
      ...placeOf(typed(data, "place")),
      goal: goal.trim() || undefined,
      branch: typed(data, "branch") || undefined,
      context: contextOf(inputs, data),
    });
    setGoal(undefined);
    navigate(href(`sessions/${session.id}`));
  }

  const isChat = type === "agent";
  return (
    <Form class="card stack start" onSubmit={(data) => run(() => start(data))}>
      <h2>{isChat ? "Chat with this agent" : "Start this flow"}</h2>
      <Field label={isChat ? "Message" : "Goal"}>
        <textarea rows={3} required={isChat} value={goal} onInput={(event) => setGoal(event.currentTarget.value)} />
      </Field>
      <div class="fields">
        <Field label="Project" hint={user.id === 0 ? "optional" : "or top-level group"}>
          <input
            name="place"
            list="places"
            placeholder="group/project"
            autocapitalize="off"
            required={user.id !== 0}
            value={place}
            onInput={(event) => setChosen(event.currentTarget.value)}
          />
        </Field>
        {!isChat && (
          <Field label="Branch" hint="optional">
            <input name="branch" placeholder="The default branch" autocapitalize="off" />
          </Field>
        )}
      </div>
      <datalist id="places">
        {[...places].map((one) => (
          <option value={one} />
        ))}
      </datalist>
      {inputs.map(({ category, fields }) => (
        <fieldset key={category} class="fields">
          <legend class="label">{plain(category)}</legend>
          {fields.map(({ name, type, optional }) => (
            <Field key={name} label={plain(name)} hint={`${type}${optional ? ", optional" : ""}`}>
              <input name={`${category}.${name}`} autocapitalize="off" />
            </Field>
          ))}
        </fieldset>
      ))}
      <Problem failure={failure} />
      <div class="actions">
        <button type="submit" class="primary" aria-disabled={busy}>
          {isChat ? "Start chat" : "Start flow"}
        </button>
        {version && <span class="hint">Runs version {version}.</span>}
      </div>
    </Form>
  );
}

function placeOf(ref: string): Pick<StartOptions, "project" | "namespace"> {
  if (!ref) return {};
  return /\/|^\d+$/.test(ref) ? { project: ref } : { namespace: ref };
}

/** A category that is left empty is not sent. The server checks the rest against the flow's schema. */
function contextOf(inputs: Outline["inputs"], data: FormData): StartOptions["context"] {
  return inputs.flatMap(({ category, fields }) => {
    const values = fields.flatMap(({ name, type }) => {
      const text = typed(data, `${category}.${name}`);
      return text ? [[name, type === "string" ? text : parsed(text, name, type)]] : [];
    });
    return values.length > 0 ? [{ category, content: JSON.stringify(Object.fromEntries(values)) }] : [];
  });
}

function parsed(text: string, name: string, type: string): unknown {
  try {
    return JSON.parse(type === "boolean" ? text.toLowerCase() : text);
  } catch {
    throw new DuetError("bad_context", `"${name}" must be of type ${type}, written as in JSON.`);
  }
}
