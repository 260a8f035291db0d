# A flow starts another one twice. Each runs as a session of its own, under the same user and budget.
#
#   duet run examples/chain/flow.yml --catalog examples/chain/flows --goal "src and docs" --model script:examples/chain/script.yml
name: Tour
description: Has each of some directories described by a session of its own.
definition:
  version: v1
  environment: ambient
  coding_environment: none

  components:
    - name: guide
      type: AgentComponent
      prompt_id: guide
      inputs: ["context:goal"]
      toolset: [start_flow]
      ui_log_events: [on_agent_final_answer]

  prompts:
    - prompt_id: guide
      name: Guide
      unit_primitives: []
      prompt_template:
        system: |
          For each directory that the user names, start the catalog flow with the item_id 10, with the directory
          as its goal, and wait for its answer. Then give all the answers together.
        user: "{{ goal }}"
        placeholder: history

  routers:
    - { from: guide, to: end }
  flow: { entry_point: guide }
