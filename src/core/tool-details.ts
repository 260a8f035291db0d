/**
 * The facts of a tool call, for everything but the model: transcripts, approval cards, and the decision whether an
 * answer may be quoted in a public thread. Nothing has to parse the text that was written for the model.
 */
export interface ToolDetails {
  created?: readonly Created[];
  changes?: readonly FileChange[];
  read?: readonly Source[];
  /** In a dry run, what the call would have sent out of the session. */
  withheld?: readonly Withheld[];
  /** In an evaluation, whether the result is the original session's, or that of a read which the original did not make. */
  replay?: "recorded" | "live";
  /** By list, how many items were left out because the list was too long for the journal. */
  omitted?: { created?: number; changes?: number; read?: number };
}

/** One request, push or outside call that a dry run did not make. */
export interface Withheld {
  /** One line, such as `POST /projects/7/issues/3/notes` or `Push 2 commits to fix`. */
  summary: string;
  /** What the call's arguments do not show, such as the commits of a push. */
  text?: string;
  /** By address, what GitLab would hold afterwards. The session's later reads are answered from this. */
  effects?: Readonly<Record<string, Readonly<Record<string, unknown>>>>;
}

/** Something that a call made on GitLab. */
export interface Created {
  type: "merge_request" | "issue" | "epic" | "work_item" | "note" | "branch" | "commit";
  /** A note's text, a branch's name or a commit's message stands in for a title. */
  title: string;
  url?: string;
}

/** What a call did to one file or, in a preview, would do. */
export interface FileChange {
  path: string;
  action: "create" | "update" | "delete" | "move";
  /** Where a moved file was before. */
  previousPath?: string;
  /** Lines of the whole change, also when `diff` is cut. */
  added: number;
  removed: number;
  /** The hunks of a unified diff, starting at the first `@@`. It is absent when either side is not text. */
  diff?: string;
  /** Set when `diff` holds only the start of the change. */
  cut?: true;
}

/** A project or group that a call read from. */
export interface Source {
  /** Its full path, or its id where the path is not known. For a call about no one place, GitLab's address. */
  path: string;
  /** The call read a confidential issue or an internal note there. */
  confidential: boolean;
}
