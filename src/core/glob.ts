/** Globs are translated for RE2. The usual libraries translate them for JavaScript's engine, which backtracks. */
import { DuetError } from "../errors.js";
import { re2 } from "../flow/re2.js";

export const MAX_GLOB_LENGTH = 1000;

export type Matcher = (path: string) => boolean;

interface GlobOptions {
  /** The pattern is compared with the last part of a path. */
  basename?: boolean;
  /** A single `*` matches slashes too. */
  crossing?: boolean;
}

/**
 * Names such as `app/(shop)/[...slug]/page.tsx` hold characters that mean something in a glob, and nobody escapes
 * them. So a pattern is also read with each of these sets of characters taken literally, and any reading may match.
 */
const LITERAL_CHARACTERS = [/\\.|[[\]]/gs, /\\.|[[\]{}?]/gs];

const TOKEN = /\\.|\*+|\[[!^]?(?:\[:[a-z]+:\]|\\.|[^\\])(?:\[:[a-z]+:\]|\\.|[^\\\]])*\]|./gsu;
const CLASS_MEMBER =
  /(\[:(?:alnum|alpha|blank|cntrl|digit|graph|lower|print|punct|space|upper|xdigit):\])|\\?(.)(?:-\\?(.))?/gsu;

/** Matches whole paths against a glob with `*`, `**`, `?`, `[a-z]` and `{a,b}`. */
export function globMatcher(pattern: string, { basename, crossing }: GlobOptions = {}): Matcher {
  if (pattern === "" || pattern.length > MAX_GLOB_LENGTH) {
    throw new DuetError("invalid_arguments", "A pattern has 1 to 1,000 characters.");
  }
  const glob = pattern.replace(/^\.\//, "");
  const literally = LITERAL_CHARACTERS.map((characters) =>
    glob.replace(characters, (found) => (found.startsWith("\\") ? found : `\\${found}`)),
  );
  const readings = new Set([glob.replace(/\{(\w)\.\.(\w)\}/g, "[$1-$2]"), ...literally]);
  const matches = anyOf([...readings].map((reading) => globSource(reading, { crossing, braces: true })));
  return (path) => path === pattern || matches(basename ? path.slice(path.lastIndexOf("/") + 1) : path);
}

/** Matches whole texts against any of these expressions, which are in RE2's syntax. */
export function anyOf(sources: readonly string[]): Matcher {
  const compiled = re2().compile(sources.join("|"), re2().DOTALL);
  return (text) => compiled.testExact(text);
}

/** Translates a glob into RE2's syntax. A bracket or a brace that is never closed stands for itself. */
export function globSource(glob: string, { crossing, braces }: { crossing?: boolean; braces?: boolean } = {}): string {
  const tokens = glob.match(TOKEN) ?? [];
  const choices = braces ? choicesIn(tokens) : new Map<number, string>();
  const isEdge = (index: number): boolean => (tokens[index] ?? "/") === "/" || choices.has(index);
  let source = "";
  for (let index = 0; index < tokens.length; index++) {
    const token = tokens[index] ?? "";
    if (token.startsWith("**") && isEdge(index - 1) && isEdge(index + 1)) {
      // Before a slash, `**` stands for any number of directories, and so may take the slash away.
      const takesSlash = tokens[index + 1] === "/";
      source += takesSlash ? "(?:.*/)?" : ".*";
      if (takesSlash) index++;
    } else if (token.startsWith("*")) source += crossing ? ".*" : "[^/]*";
    else if (token === "?") source += "[^/]";
    else if (token.length > 2) source += classSource(token.slice(1, -1));
    else source += choices.get(index) ?? literal(token.replace(/^\\(?=.)/s, ""));
  }
  return source;
}

/** Finds the braces and commas that make a choice, and gives what each becomes, by its index. */
function choicesIn(tokens: readonly string[]): Map<number, string> {
  const choices = new Map<number, string>();
  const unclosed: { at: number; commas: number[] }[] = [];
  for (const [index, token] of tokens.entries()) {
    if (token === "{") unclosed.push({ at: index, commas: [] });
    if (token === ",") unclosed.at(-1)?.commas.push(index);
    const closed = token === "}" ? unclosed.pop() : undefined;
    if (!closed?.commas.length) continue;
    choices.set(closed.at, "(?:").set(index, ")");
    for (const comma of closed.commas) choices.set(comma, "|");
  }
  return choices;
}

function classSource(inside: string): string {
  const isNegated = /^[!^]./s.test(inside);
  const members = inside.slice(Number(isNegated)).replace(CLASS_MEMBER, (_, named, first: string, last?: string) => {
    if (named) return named;
    // A range that runs backwards, as in `[user-id]`, holds only its first character, as it does in git.
    const isRange = last !== undefined && Number(first.codePointAt(0)) < Number(last.codePointAt(0));
    return isRange ? `${literal(first)}-${literal(last)}` : literal(first);
  });
  return isNegated ? `[^/${members}]` : `[${members}]`;
}

function literal(character: string): string {
  return /[\w/]/.test(character) ? character : `\\x{${character.codePointAt(0)?.toString(16)}}`;
}
