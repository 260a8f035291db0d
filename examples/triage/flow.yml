# Sorts an issue. A bug is investigated in the code, and a question is answered.
#
#   duet test
#   duet run flow.yml --catalog agents --goal "Triage issue 1" --model anthropic:claude-sonnet-4-5
name: Triage
description: Sorts an issue, and comments on it.
definition:
  version: v1
  environment: ambient

  # The agent in agents/investigator.yml, by its id and an exact version.
  include:
    - { source: ai-catalog, item_type: agent, item_id: "1", version: "1.0.0" }

  components:
    - name: sorter
      type: AgentComponent
      prompt_id: sorter
      inputs: ["context:goal", "context:project_id"]
      toolset: [get_issue]
      ui_log_events: [on_agent_final_answer]
    - name: debugger
      type: AgentComponent
      prompt_id: debugger
      inputs: ["context:goal", "context:project_id"]
      toolset: [get_issue, create_issue_note]
      subagents:
        - { source: ai-catalog, item_type: agent, item_id: "1", version: "1.0.0" }
      require_tool_approval: true
      ui_log_events: [on_agent_final_answer]
    - name: helper
      type: AgentComponent
      prompt_id: helper
      inputs: ["context:goal", "context:project_id"]
      toolset: [get_issue, create_issue_note]
      ui_log_events: [on_agent_final_answer]

  routers:
    - from: sorter
      condition:
        input: "context:sorter.final_answer"
        routes:
          bug: debugger
          question: helper
    - { from: debugger, to: end }
    - { from: helper, to: end }
  flow: { entry_point: sorter }

  prompts:
    - prompt_id: sorter
      name: Sorter
      unit_primitives: []
      prompt_template:
        system: Read the issue in project {{ project_id }}. Reply with exactly one word, bug or question.
        user: "{{ goal }}"
        placeholder: history
    - prompt_id: debugger
      name: Debugger
      unit_primitives: []
      prompt_template:
        system: Have the investigator find the cause of the bug in project {{ project_id }}. Then comment on the issue.
        user: "{{ goal }}"
        placeholder: history
    - prompt_id: helper
      name: Helper
      unit_primitives: []
      prompt_template:
        system: Answer the question in project {{ project_id }} with one short comment on the issue.
        user: "{{ goal }}"
        placeholder: history
