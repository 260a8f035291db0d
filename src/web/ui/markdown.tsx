/** Markdown becomes elements from a fixed list, never a string of HTML, so no text can add markup or load anything. */
import markdownIt, { type Token } from "markdown-it";
import { type ComponentChild, createContext, Fragment, h, type VNode } from "preact";
import { useContext, useMemo } from "preact/hooks";
import { plain } from "../../core/text.js";
import { Code, indentedJson } from "./code.js";

const parser = markdownIt({ html: false, linkify: true });
// Only addresses with a scheme become links. Otherwise `README.md` would be taken for a domain under `.md`.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
// A link is ended at a quotation mark. Otherwise an address in quoted JSON would take in all the text that follows it.
const linkAtStart = parser.linkify.matchAtStart.bind(parser.linkify);
parser.linkify.matchAtStart = (text) => linkAtStart(text.split('"', 1)[0] ?? "");

const CONTAINERS = new Set(["p", "blockquote", "ul", "li", "em", "strong", "s", "thead", "tbody", "tr", "th", "td"]);

/** Where this is set, Markdown is shown as it was written. */
export const ShowsRaw = createContext(false);

export function Markdown({ text }: { text: string }): VNode {
  const isRaw = useContext(ShowsRaw);
  const content = useMemo(() => {
    if (isRaw) return <Code text={text} />;
    const json = indentedJson(text);
    return json ? <Code text={json} /> : nodesOf(parser.parse(text, {}));
  }, [text, isRaw]);
  return <div class="markdown">{content}</div>;
}

function nodesOf(tokens: readonly Token[]): ComponentChild[] {
  const outer: { opener: Token; siblings: ComponentChild[] }[] = [];
  let nodes: ComponentChild[] = [];
  for (const token of tokens) {
    if (token.nesting === 1) {
      outer.push({ opener: token, siblings: nodes });
      nodes = [];
      continue;
    }
    // The parser leaves empty text where it has taken out the marks of emphasis.
    if (token.type === "text" && token.content === "") continue;
    const closed = token.nesting === -1 ? outer.pop() : undefined;
    const node = closed ? container(closed.opener, nodes, closed.siblings.at(-1)) : leaf(token);
    nodes = closed?.siblings ?? nodes;
    nodes.push(node);
  }
  return nodes;
}

function container(token: Token, children: ComponentChild[], before: ComponentChild): ComponentChild {
  const { tag, type, hidden, markup } = token;
  if ((tag === "em" || tag === "strong") && !isEmphasis(markup, before)) return [markup, children, markup];
  if (type === "link_open") return link(token.attrGet("href"), children);
  // A heading in Markdown is drawn as a styled paragraph, so that it does not enter the page's own outline of headings.
  if (type === "heading_open") return <p class={`heading ${tag}`}>{children}</p>;
  if (tag === "ol") return <ol start={Number(token.attrGet("start") ?? 1)}>{children}</ol>;
  if (tag === "table") return h("table", { tabIndex: 0 }, children);
  return CONTAINERS.has(tag) && !hidden ? h(tag, null, children) : h(Fragment, null, children);
}

/** Underscores, and asterisks within a word or a path, more likely belong to code: `__init__.py`, `2*3*4`. */
function isEmphasis(markup: string, before: ComponentChild): boolean {
  return markup.startsWith("*") && !(typeof before === "string" && /[\w)\]/]/.test(before.slice(-1)));
}

function leaf(token: Token): ComponentChild {
  switch (token.type) {
    case "inline":
      return nodesOf(token.children ?? []);
    case "code_inline":
      return <code>{plain(token.content)}</code>;
    case "fence":
    case "code_block":
      return <Code text={token.content} />;
    case "softbreak":
    case "hardbreak":
      return <br />;
    case "hr":
      return <hr />;
    case "image":
      return link(token.attrGet("src"), [`[image${token.content && `: ${plain(token.content)}`}]`]);
    default:
      return plain(token.content);
  }
}

function link(target: string | number | null, children: ComponentChild[]): ComponentChild {
  const url = String(target);
  if (!/^(https?:\/\/|mailto:)/i.test(url)) return children;
  return (
    <a href={url} title={url} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}
