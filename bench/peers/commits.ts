import type Sqlite from "better-sqlite3";
import { message } from "../workload.js";

/** The least that any durable loop does: each message is one row, on disk before the next is made. */
export function bareCommits(database: Sqlite.Database): (messages: number) => void {
  database.pragma("journal_mode = WAL");
  database.pragma("synchronous = FULL");
  database.exec("create table messages (text)");
  const insert = database.prepare("insert into messages values (?)");
  return (messages) => {
    for (let count = 0; count < messages; count++) insert.run(message());
  };
}
