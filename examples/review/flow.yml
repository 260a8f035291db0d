# A lead agent has two catalog agents review files of the checkout, checks what they found, and reports.
#
#   duet run examples/review/flow.yml --catalog examples/review/agents --goal "Review src/errors.ts"
name: Review
description: Has files reviewed for defects and for clarity.
definition:
  version: v1
  environment: ambient

  # Each reference pins an exact version of an agent in agents/.
  include:
    - { source: ai-catalog, item_type: agent, item_id: "1", version: "1.0.0" }
    - { source: ai-catalog, item_type: agent, item_id: "2", version: "1.0.0" }

  components:
    - name: lead
      type: AgentComponent
      prompt_id: lead
      inputs: ["context:goal"]
      toolset: [read_file, grep]
      subagents:
        - { source: ai-catalog, item_type: agent, item_id: "1", version: "1.0.0" }
        - { source: ai-catalog, item_type: agent, item_id: "2", version: "1.0.0" }
      max_delegations: 4
      ui_log_events: [on_agent_final_answer, on_tool_execution_success, on_tool_execution_failed]

  prompts:
    - prompt_id: lead
      name: Review lead
      unit_primitives: []
      prompt_template:
        system: |
          You lead a code review. In one reply, give each of your two reviewers a task that names the files.
          When they have answered, check their most serious finding against the code.
          Then report in at most 15 lines: a verdict, and each finding with its file.
        user: "{{ goal }}"
        placeholder: history

  routers:
    - { from: lead, to: end }
  flow: { entry_point: lead }
