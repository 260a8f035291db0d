/** This character is invisible. Put inside a piece of Markdown syntax, it turns that into plain text. */
const JOINER = "\u2060";

/** A block that is never closed matches too, with no code. Otherwise each later fence would search to the end again. */
const CODE_BLOCK = /^ {0,8}```[\w+#-]{0,30}\n(?:([\s\S]*?)\n {0,8}```$|[\s\S]*)/gm;
/** Matches what would begin a mention, an image, a tag, an entity or a block that swallows the rest of the note. */
const ACTIVE = /@(?=\S)|!(?=\[)|<(?=[a-z/!?])|&(?=#|\w{1,32};)|`(?=``)|~(?=~~)|>(?=>>)|\$(?=\$)/gi;

/** A code block that shows the text exactly, with a fence that nothing in the text can close. */
export function codeBlock(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}\n${text}\n${fence}`;
}

/**
 * Makes a text that Duet did not write safe to post. It keeps its formatting, but notifies nobody and loads nothing.
 * Code blocks stay exact. Each gets a new fence and every other fence is broken, so GitLab finds the same blocks.
 */
export function inert(markdown: string): string {
  const text = markdown.replace(/\r\n?/g, "\n");
  const broken = (prose: string): string => prose.replace(ACTIVE, `$&${JOINER}`);
  let safe = "";
  let done = 0;
  for (const { 0: block, 1: code, index } of text.matchAll(CODE_BLOCK)) {
    if (code === undefined) break;
    safe += `${broken(text.slice(done, index))}\n${codeBlock(code)}\n`;
    done = index + block.length;
  }
  return safe + broken(text.slice(done));
}
