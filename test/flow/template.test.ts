import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseTemplate, plainTemplate, TemplateError } from "../../src/flow/template/index.js";
import { parseJson, toText, type ValueMap } from "../../src/flow/values.js";

const variables = parseJson(`{
  "empty": "", "text": "Hi, wOrld", "emoji": "é😀z", "nothing": null, "whole": 3.0, "list": [3, 1, 2], "none_left": [],
  "map": {"b": 1, "a": "<é>", "items": [1]}, "users": [{"name": "Bo", "age": 3}, {"name": "al", "age": 1}]
}`) as ValueMap;

const includes = new Map([
  ["part", "<{{ text }}|{{ item }}>\n"],
  ["base", "[{% block a %}A{% endblock %}{% block b %}B{{ late }}{% endblock %}]"],
  ["circle", "{% include 'circle' %}"],
  ["heir", "{% extends 'heir' %}"],
  ["broken", "{% if %}"],
]);

const render = (source, values = variables) => parseTemplate(source, { includes }).render(values);

function failure(source, values = variables) {
  try {
    render(source, values);
  } catch (error) {
    if (error instanceof TemplateError) return error;
    throw error;
  }
  throw new Error("The template rendered");
}

// Every expected text is what Jinja2 3.1.6 prints.
describe("prints what Jinja2 prints", () => {
  test.each([
    ["{{ nothing }} {{ true }} {{ whole }} {{ 1e16 }} {{ (1,) }} {{ missing }}", "None True 3.0 1e+16 (1,) "],
    ["{{ map }}", "{'b': 1, 'a': '<é>', 'items': [1]}"],
    ["{{ nothing|default('x') }} {{ nothing|default('x', true) }} {{ missing|d(1) }}", "None x 1"],
    ["{{ not none_left }} {{ not {} }} {{ not 0.0 }} {{ not 'false' }}", "True True True False"],
    ["{{ map.items }}|{{ map['items'] }}|{{ nothing.a }}|{{ list.0 }}|{{ list[-1] }}", "|[1]||3|2"],
    ["{{ 4 / 2 }} {{ -7 // 2 }} {{ -7 % 3 }} {{ 1 + 2.0 }} {{ 1 ~ 2 }} {{ [1] + [2] }}", "2.0 -4 2 3.0 12 [1, 2]"],
    ["{{ 1 < 2 < 2 }} {{ 1 == 1.0 }} {{ 'a' in map }} {{ 4 not in list }} {{ 0 or 'x' }}", "False True True True x"],
    ["{{ emoji|length }} {{ emoji[1] }} {{ emoji[::-1] }} {{ list[1:] }}", "3 😀 z😀é [1, 2]"],
    ["{{ empty|length }}|{{ empty[1:] }}|{{ empty[::-1] }}|{{ empty|list }}|{{ empty|center(2) }}", "0|||[]|  "],
    ["{% for c in empty %}x{% else %}nothing{% endfor %}", "nothing"],
    ["{{ map|tojson }}", '{"a": "\\u003c\\u00e9\\u003e", "b": 1, "items": [1]}'],
    ["{{ [whole, {}]|tojson(2) }}", "[\n  3.0,\n  {}\n]"],
    ["{{ '{\"a\": [2.0, null]}'|parse_json }} {{ 'a,b,c'|split(',', 1) }}", "{'a': [2.0, None]} ['a', 'b,c']"],
    ["{{ text|title }} {{ ' a '|trim|upper }} {{ 'aaa'|replace('a', 'b', 2) }}", "Hi, World A bba"],
    ["{{ 'one two three four'|truncate(11) }}|{{ 'a\nb'|indent(2) }}", "one two...|a\n  b"],
    ["{{ 'a well-known fact'|wordwrap(7) }}", "a well-\nknown\nfact"],
    [
      "{{ 2.5|round }} {{ 2.675|round(2) }} {{ '3.7'|int }} {{ 'x'|float }} {{ 1500|filesizeformat }}",
      "2.0 2.67 3 0.0 1.5 kB",
    ],
    ["{{ '%05.1f%% %s'|format(2.25, nothing) }} {{ 'a b/é'|urlencode }} {{ '<'|e }}", "002.2% None a%20b/%C3%A9 &lt;"],
    ["{{ users|sort(attribute='name')|map(attribute='age')|join(',') }} {{ list|max }} {{ list|sum }}", "1,3 3 6"],
    [
      "{{ users|selectattr('age', '>', 1)|list }} {{ list|batch(2, 0)|list }}",
      "[{'name': 'Bo', 'age': 3}] [[3, 1], [2, 0]]",
    ],
    ["{% for group in users|groupby('age') %}{{ group.grouper }}{{ group.list|length }}{% endfor %}", "1131"],
    [
      "{% for n in list if n is odd %}{{ loop.index }}/{{ loop.length }}{{ ',' if not loop.last }}{% endfor %}",
      "1/2,2/2",
    ],
    ["{% set n = 0 %}{% for i in list %}{% set n = n + i %}{{ n }}{% endfor %}{{ n }}", "3120"],
    [
      "{% set a | upper %}x{% endset %}{% with b = a %}{% filter lower %}{{ b }}Y{% endfilter %}{% endwith %}{{ b }}",
      "xy",
    ],
    ["a \n{%- if 1 -%}\n b {#- note #}\r\n{% endif %}\n\n", "ab\n\n"],
    ["{% raw %}{{ a }}{% endraw %} {{ {'a': {}} }} {{ '}}' }}", "{{ a }} {'a': {}} }}"],
    ["{% for item in [1] %}{% include 'part' %}{% endfor %}{% include 'no' ignore missing %}", "<Hi, wOrld|1>"],
    ["{% extends 'base' %}lost{% set late = 1 %}{% block a %}mine{% endblock %}", "[mineB1]"],
    ["{% extends 'base' %}{% include 'part' %}", "<Hi, wOrld|>[AB]"],
  ])("%j", (source, expected) => {
    expect(render(source)).toBe(expected);
  });
});

test("prints any value as a router reads it, and never renders it again", () => {
  const template = parseTemplate("{{ value }}");
  const printsAsText = fc.property(fc.json(), (json) => {
    const value = parseJson(json);
    expect(template.render({ value })).toBe(toText(value));
  });
  fc.assert(printsAsText, { seed: 1 });
  expect(template.render({ value: "{{ 1 + 1 }}" })).toBe("{{ 1 + 1 }}");
  expect(plainTemplate("{{ a }}\n").render({ a: 1 })).toBe("{{ a }}\n");
});

test.each([
  ["{% if a is defined %}{{ b|default(c) }}{% endif %}", ["a", "b", "c"]],
  ["{% set a = 1 %}{% for b in c %}{{ a }}{{ b }}{{ loop.index }}{% endfor %}", ["c"]],
  ["{% if a %}{% set b = 1 %}{% else %}{% set b = 2 %}{% endif %}", ["a", "b"]],
  ["{% raw %}{{ a }}{% endraw %}{# {{ b }} #}{{ range }}", []],
  ["{% include 'part' %}{% include 'circle' %}", ["item", "text"]],
])("finds the variables of %j", (source, expected) => {
  expect([...parseTemplate(source, { includes }).variables].sort()).toEqual(expected);
});

test.each([
  ["ab {{ a", "template_syntax", 3, "no closing }}"],
  ["a\r\n{% for a in b %}", "template_syntax", 3, "no {% endfor %}"],
  ["{% if a %}{% endfor %}", "template_syntax", 10, "elif or else or endif"],
  ["{{ a|uper }}", "template_syntax", 5, '"upper"'],
  ["{{ a b }}", "template_syntax", 5, 'found "b"'],
  ["x{% include 'common/a.jinja' %}", "unknown_include", 1, "common/a.jinja"],
  ["x{% include 'broken' %}", "template_syntax", 1, 'In "broken"'],
  ["\n{{ map.x.y }}", "template_failed", 1, 'line 2, "{{ map.x.y }}": map.x is undefined'],
  ["{% for a in nothing %}{% endfor %}", "template_failed", 0, "None"],
  ["{{ text|parse_json }}", "template_failed", 0, "not JSON"],
  ["{{ text|split('') }}", "template_failed", 0, "cannot be empty"],
  ["{{ [([],)]|unique|list }}", "template_failed", 0, "cannot be a key"],
])("says where and why %j fails", (source, code, offset, message) => {
  expect(failure(source)).toMatchObject({ code, offset, message: expect.stringContaining(message) });
});

describe("the sandbox", () => {
  test.each(["text.upper()", "range(3)", "2 * 3", "2 ** 3", "text|nope"])(
    "refuses %s when it is reached",
    (expression) => {
      const template = parseTemplate(`{% if go %}{{ ${expression} }}{% endif %}`);
      expect(template.refusals).toHaveLength(1);
      expect(template.render({ go: false })).toBe("");
      expect(failure(template.source, { go: true }).code).toBe("template_failed");
    },
  );

  test("shows nothing of JavaScript", () => {
    expect(render("{{ constructor }}{{ map.__proto__ }}{{ text.length }}{{ list['map'] }}")).toBe("");
    expect(failure("{{ text|constructor }}").code).toBe("template_syntax");
  });

  test.each([
    ["nested loops", "{% for a in text %}".repeat(20) + "{% endfor %}".repeat(20)],
    ["a doubling text", "{% set text = text ~ text %}".repeat(60)],
    ["a doubling list", "{% set list = list + list %}".repeat(60)],
    ["printing a shared list", `${"{% set list = [list, list] %}".repeat(60)}{{ list }}`],
    ["comparing a shared list", `${"{% set list = [list, list] %}".repeat(60)}{{ list == list }}`],
    ["a deep list", `${"{% set list = [list] %}".repeat(30_000)}{{ list }}`],
    ["padding", "{{ text|center(9999999999) }}"],
    ["a format's width", "{{ '%9999999999s' % 1 }}"],
    ["replacing", "{% set a = ''|center(99999) %}{{ a|replace(' ', a) }}"],
    ["a slow search", "{% set a = ''|center(99999) %}{{ a ~ 'b' ~ a in ''|center(999999) }}"],
    ["slicing", "{{ list|slice(9999999999)|list }}"],
    ["an include of itself", "{% include 'circle' %}"],
    ["extending itself", "{% extends 'heir' %}"],
  ])("stops %s", (_, source) => {
    expect(failure(source).code).toBe("template_limit");
  });

  test.each([
    ["brackets", `{{ ${"(".repeat(10_000)} }}`],
    ["tags", "{% if a %}".repeat(10_000)],
    ["signs", `{{ ${"not ".repeat(10_000)} a }}`],
    ["filters", `{{ a${"|trim".repeat(10_000)} }}`],
    ["characters", "a".repeat(1_000_001)],
  ])("refuses too many %s", (_, source) => {
    expect(failure(source)).toMatchObject({
      code: "template_syntax",
      message: expect.stringMatching(/at most|more than/),
    });
  });

  test("leaves room for large inputs", () => {
    const rows = Array.from({ length: 20_000 }, (_, id) => ({ id }));
    expect(render("{% for row in rows %}{{ loop.index }}:{{ row.id }} {% endfor %}", { rows })).toMatch(
      /20000:19999 $/,
    );
    expect(render("{{ diff|trim }}", { diff: "x".repeat(4_000_000) })).toHaveLength(4_000_000);
  });
});
