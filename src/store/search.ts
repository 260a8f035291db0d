/**
 * Searching sessions by text. Letter case is folded here and not in SQL, because SQLite folds only ASCII, and what
 * PostgreSQL folds depends on the database's locale.
 */
import { type RawBuilder, sql } from "kysely";
import type { SessionSpec } from "../core/session.js";

/** The columns of a session's row that are worked out from its spec, for lists to filter by. */
export function searchColumns({ goal, subject }: SessionSpec): { words: string; is_chat: number } {
  return { words: fold(`${subject.name} ${goal}`), is_chat: Number(subject.type === "agent") };
}

/** Whether a folded text has each word of `wanted` in it. No character in `wanted` is a wildcard. */
export function mentions(text: RawBuilder<string>, wanted: string): RawBuilder<boolean> {
  const conditions = fold(wanted)
    .split(" ")
    .map((word) => sql`${text} like ${`%${word.replace(/[%_!]/g, "!$&")}%`} escape '!'`);
  return sql<boolean>`(${sql.join(conditions, sql` and `)})`;
}

/** Going through upper case makes ß match ss. The Greek sigma has a second small form, for the end of a word. */
function fold(text: string): string {
  return text
    .toWellFormed()
    .normalize()
    .toUpperCase()
    .toLowerCase()
    .replaceAll("ς", "σ")
    .replace(/[\s\p{Cc}]+/gu, " ");
}
