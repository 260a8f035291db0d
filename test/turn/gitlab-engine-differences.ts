/**
 * The recorded runs in which Duet does not do what GitLab's engine did. `topic` is the row of docs/flows.md that says
 * so. The other keys are what Duet does instead; `sees` is text that one of its model requests holds.
 */
export const DIFFERENCES = {
  "component-without-router": { topic: "A component with no router", accepted: false },
  "condition-missing-key": { topic: "A required input that is missing", accepted: false, code: "missing_input" },
  "human-reply-to-unrun-agent": { topic: "A reply to a component that has not run", status: "finished", sees: "More." },
  "human-text-to-approval": { topic: "Text sent to an `approval`", status: "finished", answer: "B." },
  "inputs-additional-context-invalid": { topic: "Context that does not fit", accepted: false, code: "bad_context" },
  "inputs-clock": { topic: "`current_timezone`", sees: "12:00:00 [UTC]" },
  "inputs-conversation-history-printed": { topic: "Messages printed whole", sees: "{'type': 'ai', 'content': 'Done.'" },
  "inputs-missing": { topic: "A required input that is missing", accepted: false, code: "missing_input" },
  "inputs-namespace": { topic: "`context:namespace` in a project", sees: "'name': 'acme'" },
  "one-off-attempts-across-entries": { topic: "A OneOff's attempts", sees: "Attempts left: 1." },
  "one-off-file-error": { topic: "A file tool that fails", sees: "That attempt failed" },
  "one-off-tool-responses": { topic: "Messages printed whole", sees: "'status': 'success'" },
  "prompt-other-placeholder": { topic: "A `placeholder` other than `history`" },
  "prompt-placeholder-before-user": { topic: "`placeholder` before `user`" },
  "schema-defaults": { topic: "An integer's default in a response schema", sees: "'n': 2," },
  "schema-extra-field": { topic: "An integer's default in a response schema", sees: "'n': 2," },
  "schema-text-answer": {
    topic: "Text in place of a structured answer",
    status: "finished",
    sees: "by calling verdict",
  },
  "step-file-error": { topic: "A file tool that fails", status: "finished", sees: "r=[failed]" },
  "step-structured-result": { topic: "The planning tools", sees: "r=[success]" },
  "supervisor-goal-not-printed": { topic: "A subagent's prompt that does not print `goal`", sees: "Read it." },
  "supervisor-subagent-fails": { topic: "A subagent that fails", status: "finished", sees: "<status>error</status>" },
  "supervisor-two-at-once-parallel": { topic: "Supervisors", sees: "<subsession_id>2</subsession_id>" },
  "supervisor-two-at-once-sequential": { topic: "Supervisors", sees: "<subsession_id>2</subsession_id>" },
  "tool-approval-pre-approved-session": {
    topic: "`require_tool_approval` in a pre-approved session",
    status: "tool_call_approval_required",
  },
  "tool-identical-calls": { topic: "`identical_tool_call_limit`", sees: "exactly this call 2 times" },
  "tool-no-toolset-key": { topic: "An agent with no `toolset`", accepted: true, status: "finished" },
  "tool-result-with-html-comment": { topic: "Prose with an HTML comment in a result", sees: "a < b && List<T>" },
};
