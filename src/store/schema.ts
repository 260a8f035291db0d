import type { Generated } from "kysely";

/** Times are milliseconds since the epoch. Text from outside is kept in JSON columns, which can hold any character. */
export interface Tables {
  sessions: {
    id: Generated<number>;
    /**
     * What started the session: a workflow run, a parent's tool call or a webhook delivery. It is unique, so a repeated
     * start finds the same session.
     */
    origin: string | null;
    /** These two are for lists to filter by. See `searchColumns`. */
    words: string;
    is_chat: number;
    workflow_id: string;
    first_run_id: string | null;
    username: string;
    container: string;
    name: string;
    parent_id: number | null;
    root_id: number | null;
    evaluation_id: number | null;
    spec: string;
    status: string;
    halted: Generated<number>;
    position: string | null;
    answer: string | null;
    error: string | null;
    last_seq: Generated<number>;
    steps: Generated<number>;
    chain_calls: Generated<number>;
    chain_tokens: Generated<number>;
    created_at: number;
    updated_at: number;
  };
  threads: { session_id: number; name: string; epoch: number; draft: string | null };
  journal: { session_id: number; seq: number; step: number; thread: string; kind: string; at: number; data: string };
  requests: { session_id: number; seq: number; kind: string; open: number };
  /** `unsent_since` is null once the session's workflow has been told of the answer. */
  answers: { session_id: number; seq: number; decision: string; unsent_since: number | null };
  queued_messages: { session_id: number; position: number; decision: string };
  attachments: { session_id: number; name: string; version: string; data: Uint8Array };
  client_calls: { session_id: number; id: string; action: string; response: string | null; created_at: number };
  mcp_records: { username: string; kind: string; key: string; data: string; expires_at: number };
  catalog_items: {
    scope: string;
    id: number;
    type: string;
    name: string;
    description: string;
    visibility: string;
    project: string | null;
    deleted_at: number | null;
  };
  catalog_versions: {
    id: Generated<number>;
    scope: string;
    item_id: number;
    version: string;
    content: string;
    released_at: number;
  };
  catalog_dependencies: { version_id: number; position: number; item_type: string; item_id: number; version: string };
  catalog_consumers: {
    id: Generated<number>;
    scope: string;
    item_id: number;
    container: string;
    pinned_version: string | null;
    from_file: number;
  };
  audit_events: {
    id: Generated<number>;
    at: number;
    action: string;
    username: string;
    session_id: number | null;
    details: string;
  };
  inbox: {
    id: Generated<number>;
    key: string;
    fingerprint: string | null;
    topic: string;
    content: string;
    /** `new`, then `sent` once Temporal has been told of it, then `handled`. */
    state: string;
    created_at: number;
  };
  trigger_runs: {
    id: Generated<number>;
    key: string;
    conversation: string;
    topic: string | null;
    session_id: number | null;
    root_id: number | null;
    open: number;
    data: string;
    created_at: number;
  };
  opened_merge_requests: { path: string; session_id: number };
  evaluations: {
    id: Generated<number>;
    workflow_id: string;
    username: string;
    plan: string;
    status: string;
    created_at: number;
    updated_at: number;
  };
  evaluation_runs: { evaluation_id: number; number: number; result: string; done: number };
  /** What the model calls of one session, hour and model have used. A row stays when its session is pruned. */
  spending: {
    session_id: number;
    hour: number;
    model: string;
    username: string;
    container: string;
    flow: string;
    model_calls: number;
    priced_calls: number;
    input_tokens: number;
    cached_input_tokens: number;
    cache_write_tokens: number;
    output_tokens: number;
    reasoning_tokens: number;
    cost: number;
  };
  tally_marks: { session_id: number; seq: number };
  start_rates: { username: string; starts: string };
  unsent_stops: { session_id: number; workflow_id: string; first_run_id: string | null };
  leases: { key: string; holder: string; expires_at: number };
  lease_shares: { key: string; sharer: string; holder: string; expires_at: number };
  sign_ins: { id: string; username: string; token: Uint8Array | null; grant_id: string | null; expires_at: number };
  grants: { id: string; tokens: Uint8Array };
  settings: { key: string; value: string };
}
