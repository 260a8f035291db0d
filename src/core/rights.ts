/** What one person may do with one session. */
export interface Rights {
  read: boolean;
  /** Reply to it, or reject what it asks. */
  answer: boolean;
  approve: boolean;
  /** Approve a call and every later one with the same arguments. */
  remember: boolean;
  stop: boolean;
  retry: boolean;
  /** Fork or restart it. The new session acts for the same user as the original. */
  fork: boolean;
  /** Run its turns through `execute` or a WebSocket, and start children of it. */
  drive: boolean;
}

export type Right = keyof Rights;

export const NO_RIGHTS: Readonly<Rights> = {
  read: false,
  answer: false,
  approve: false,
  remember: false,
  stop: false,
  retry: false,
  fork: false,
  drive: false,
};

export const RIGHTS = Object.keys(NO_RIGHTS) as [Right, ...Right[]];
