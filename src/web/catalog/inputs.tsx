/** The fields for a flow's declared inputs, and how what is entered in them becomes the values to send. */
import type { VNode } from "preact";
import type { InputField, Outline } from "../../api/outline.js";
import { plain } from "../../core/text.js";
import { Explained, type Problems } from "../ui/explained.js";
import { Field } from "../ui/form.js";

/**
 * The text of each field, by `nameOf`. A checkbox that was touched has "true" or "false". Values stay text all the way
 * to the server, because the browser would round a large number.
 */
export type Entered = Readonly<Record<string, string>>;

type Category = Outline["inputs"][number];

const MAX_ROWS = 12;

/** What a field of each type but `string` must hold, as a test of its JSON value and in words. */
const TYPES: Record<string, [(value: unknown) => boolean, string]> = {
  integer: [Number.isInteger, "a whole number, such as 42"],
  number: [Number.isFinite, "a number, such as 2.5"],
  boolean: [(value) => typeof value === "boolean", "true or false"],
  array: [Array.isArray, 'a list in JSON, such as ["a", "b"]'],
  object: [(value) => value?.constructor === Object, 'an object in JSON, such as {"a": 1}'],
  null: [(value) => value === null, "null"],
};

function nameOf({ category }: Category, { name }: InputField): string {
  return `${category}.${name}`;
}

/** A category that the flow can do without needs its fields only once one of them is filled in. */
function isRequired(category: Category, field: InputField, entered: Entered): boolean {
  const isFilled = (one: InputField): boolean => {
    const text = entered[nameOf(category, one)] ?? "";
    return one.type === "boolean" ? text === "true" : text.trim() !== "";
  };
  return field.needed || (!field.optional && category.fields.some(isFilled));
}

export function readInputs(
  categories: readonly Category[],
  entered: Entered,
): { inputs: Record<string, Entered>; problems: Problems } {
  const inputs = new Map<string, Entered>();
  const problems: Problems = {};
  for (const category of categories) {
    for (const field of category.fields) {
      const name = nameOf(category, field);
      const required = isRequired(category, field, entered);
      const text = textOf(field, entered[name], required);
      const [fits, expected] = TYPES[field.type] ?? [];
      if (!text.trim()) {
        if (required) problems[name] = `Fill in ${field.name}.`;
      } else if (fits && !fits(parsed(text))) problems[name] = `${field.name} must be ${expected}.`;
      else inputs.set(category.category, { ...inputs.get(category.category), [field.name]: text });
    }
    const isUnused = category.fields.some((one) => !one.optional && !isRequired(category, one, entered));
    if (isUnused) inputs.delete(category.category);
  }
  return { inputs: Object.fromEntries(inputs), problems };
}

/** A checkbox that was never touched is false if a value is required, and is otherwise left out. */
function textOf({ type }: InputField, text: string | undefined, required: boolean): string {
  return text ?? (type === "boolean" && required ? "false" : "");
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

interface InputsProps {
  category: Category;
  entered: Entered;
  problems: Problems;
  onEnter(name: string, text: string): void;
}

export function CategoryFields({ category, entered, problems, onEnter }: InputsProps): VNode {
  return (
    <fieldset class="inputs">
      <legend class="label">{plain(category.category)}</legend>
      {category.fields.map((field) => {
        const name = nameOf(category, field);
        const required = isRequired(category, field, entered);
        return (
          <Explained key={name} name={name} help={field.description} problems={problems}>
            {(attributes) => (
              <Control
                {...{ field, required, attributes }}
                text={entered[name] ?? ""}
                onEnter={(text) => onEnter(name, text)}
              />
            )}
          </Explained>
        );
      })}
    </fieldset>
  );
}

interface ControlProps {
  field: InputField;
  required: boolean;
  attributes: object;
  text: string;
  onEnter(text: string): void;
}

function Control({ field: { name, type }, required, attributes, text, onEnter }: ControlProps): VNode {
  if (type === "boolean") {
    return (
      <label class="tick">
        <input
          {...attributes}
          type="checkbox"
          checked={text === "true"}
          onChange={({ currentTarget }) => onEnter(String(currentTarget.checked))}
        />
        {plain(name)}
      </label>
    );
  }
  const shared = {
    ...attributes,
    required,
    value: text,
    autocapitalize: "off",
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => onEnter(currentTarget.value),
  } as const;
  return (
    <Field label={plain(name)} hint={`${type}${required ? "" : ", optional"}`}>
      {type === "integer" || type === "number" ? (
        <input {...shared} />
      ) : (
        <textarea {...shared} rows={Math.min(text.split("\n").length, MAX_ROWS)} />
      )}
    </Field>
  );
}
