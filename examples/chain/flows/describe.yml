id: 10
version: 1.0.0
name: Describe
description: Says what one directory holds.
definition:
  version: v1
  environment: ambient

  components:
    - name: describer
      type: AgentComponent
      prompt_id: describer
      inputs: ["context:goal"]
      toolset: [list_dir, read_file]
      ui_log_events: [on_agent_final_answer]

  prompts:
    - prompt_id: describer
      name: Describer
      unit_primitives: []
      prompt_template:
        system: List the directory that the user names, and say in one sentence what it holds.
        user: "{{ goal }}"
        placeholder: history

  routers:
    - { from: describer, to: end }
  flow: { entry_point: describer }
