# An agent drafts an announcement and a person decides. The router follows their answer: a yes ends the flow,
# a request for changes goes back to the writer, and a no aborts it.
#
#   duet run examples/sign-off/flow.yml --goal "Exports now include comments" --model script:examples/sign-off/script.yml
id: 1
project: acme/app
name: Sign-off
description: Drafts an announcement and revises it until a person approves.
definition:
  version: v1
  environment: ambient
  coding_environment: none

  components:
    - name: writer
      type: AgentComponent
      prompt_id: writer
      inputs: ["context:goal"]
      toolset: []
      ui_log_events: [on_agent_final_answer]
    - name: editor
      type: HumanInputComponent
      sends_response_to: writer
      message_template: Publish this draft?

  prompts:
    - prompt_id: writer
      name: Writer
      unit_primitives: []
      prompt_template:
        system: Announce the change to its users in two sentences. Reply with the announcement and nothing else.
        user: "{{ goal }}"
        placeholder: history

  routers:
    - { from: writer, to: editor }
    - from: editor
      condition:
        input: "context:editor.approval"
        routes: { approve: end, modify: writer, default_route: abort }
  flow: { entry_point: writer }
