import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Outline } from "../../client.js";
import type { ErrorCode } from "../../error-codes.js";
import { codeOf, messageOf } from "../../errors.js";
import { useAccount } from "../account.js";
import { useAction, useDraft, useLoad } from "../hooks.js";
import { href, navigate } from "../router.js";
import { Explained, type Problems, revealProblem } from "../ui/explained.js";
import { Field, Form } from "../ui/form.js";
import { Pending, Problem } from "../ui/states.js";
import { CategoryFields, type Entered, readInputs } from "./inputs.js";
import type { ShownItem } from "./item.js";
import { enablingOf, likelyProjects, placeOf } from "./places.js";
import { ProjectField } from "./project-field.js";

interface Draft {
  /** The fields `goal`, `place` and `branch`, and the flow's inputs, whose names all have a dot. */
  entered: Entered;
  /** Is set when these values are first sent. Sending them again with it gives the same session back. */
  idempotencyKey?: string;
}

/** The server's refusals that are about one field. */
const FIELD_OF_REFUSAL: Partial<Record<ErrorCode, string>> = {
  goal_too_long: "goal",
  project_not_found: "place",
  group_not_found: "place",
  forbidden: "place",
  location: "place",
  flow_not_enabled: "place",
  agent_not_enabled: "place",
};

export function StartCard({ item }: { item: ShownItem }): VNode {
  const { sessions, user } = useAccount();
  const { value: recent, failure } = useLoad(() => sessions.list({ user: user.username, rootsOnly: true }), []);
  return (
    <section class="card stack">
      <h2>{item.type === "agent" ? "Chat with this agent" : "Start this flow"}</h2>
      {recent ? (
        <StartForm item={item} likely={likelyProjects(item.published, recent)} />
      ) : (
        <Pending failure={failure} />
      )}
    </section>
  );
}

function StartForm({ item, likely }: { item: ShownItem; likely: readonly string[] }): VNode {
  const { sessions, catalog, user } = useAccount();
  const { id, type, published } = item;
  const isChat = type === "agent";
  const [draft, setDraft] = useDraft<Draft>(`start:${id}`);
  const entered: Entered = draft?.entered ?? { place: likely[0] ?? "" };
  const [goal, place, branch] = [entered.goal, entered.place, entered.branch].map((text) => text?.trim() || undefined);

  const pinned = enablingOf(published, place ?? "")?.pinnedVersion;
  const version = pinned ?? published?.version;
  const outline = useLoad(() => catalog.outline(id, version), [id, version]);

  const { run, busy, failure } = useAction();
  const [problems, setProblems] = useState<Problems>({});
  const [refusals, setRefusals] = useState(0);
  const frame = useRef<HTMLDivElement>(null);
  // An effect that ran later could take the focus from a field that the person has already gone on to.
  useLayoutEffect(() => revealProblem(frame.current), [refusals, failure]);

  function refuse(found: Problems): void {
    setProblems(found);
    setRefusals(refusals + 1);
  }

  function enter(name: string, text: string): void {
    setDraft({ entered: { ...entered, [name]: text } });
    setProblems({ ...problems, [name]: undefined });
  }

  async function start(categories: Outline["inputs"]): Promise<void> {
    const { inputs, problems: found } = readInputs(categories, entered);
    if (isChat && !goal) found.goal = "Write a message.";
    if (!place && user.id !== 0) found.place = "Choose a project.";
    if (Object.keys(found).length > 0) return refuse(found);
    setProblems({});
    const idempotencyKey = draft?.idempotencyKey ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
    setDraft({ entered, idempotencyKey });
    try {
      const options = { run: { item: id }, ...placeOf(place ?? ""), version, goal, branch, inputs, idempotencyKey };
      const session = await sessions.start(options);
      setDraft(undefined);
      navigate(href(`sessions/${session.id}`));
    } catch (error) {
      const field = FIELD_OF_REFUSAL[codeOf(error) as ErrorCode];
      if (!field) throw error;
      refuse({ [field]: messageOf(error) });
    }
  }

  const bound = (name: string): object => ({
    value: entered[name] ?? "",
    onInput: ({ target }: Event) => enter(name, (target as HTMLInputElement).value),
  });
  const categories = outline.value?.inputs;
  if (!categories && !outline.failure) return <Pending />;
  return (
    <div ref={frame}>
      <Form class="stack start" noValidate onSubmit={() => run(() => start(categories ?? []))}>
        <Explained
          name="goal"
          help={isChat ? undefined : "If it is blank, the flow's description is the goal."}
          problems={problems}
        >
          {(attributes) => (
            <Field label={isChat ? "Message" : "Goal"} hint={isChat ? undefined : "optional"}>
              <textarea {...attributes} {...bound("goal")} rows={3} required={isChat} />
            </Field>
          )}
        </Explained>
        <div class="fields">
          <Explained name="place" problems={problems}>
            {(attributes) => (
              <ProjectField attributes={{ ...attributes, ...bound("place") }} text={place ?? ""} likely={likely} />
            )}
          </Explained>
          {!isChat && (
            <Field label="Branch" hint="optional">
              <input {...bound("branch")} placeholder="The default branch" autocapitalize="off" />
            </Field>
          )}
        </div>
        {categories?.map((category) => (
          <CategoryFields key={category.category} {...{ category, entered, problems }} onEnter={enter} />
        ))}
        <Problem failure={failure ?? outline.failure} />
        <div class="actions">
          <button type="submit" class="primary" aria-disabled={busy}>
            {isChat ? "Start chat" : "Start flow"}
          </button>
          {version && (
            <span class="hint">
              Runs version {version}
              {version !== published?.version && `, which is pinned for ${place}`}.
            </span>
          )}
        </div>
      </Form>
    </div>
  );
}
