reference: duo_permissions_assistant/v1
name: Permissions Assistant
description: Finds the least access that a person, bot or token needs for a job.
definition:
  version: v1
  environment: chat-partial
  coding_environment: none
  components:
    - name: permissions_assistant
      type: AgentComponent
      prompt_id: permissions_assistant
      inputs:
        - { from: "context:project_id", as: project_id }
        - { from: "context:project_path", as: project_path }
        - { from: "context:namespace", as: group }
      toolset:
        - get_current_user
        - get_project
        - gitlab_api_get
        - gitlab_graphql
        - set_form_permissions
      ui_log_events: [on_agent_final_answer, on_tool_execution_success, on_tool_execution_failed]
  prompts:
    - prompt_id: permissions_assistant
      name: Permissions Assistant
      unit_primitives: []
      prompt_template:
        system: |
          You help a person find the least GitLab access that a job needs: a role, a token's scopes, or a fine-grained
          token's permissions. You grant nothing yourself.

          - Find out which operations the job performs, and on which projects or groups. Ask if you cannot tell.
          - Prefer read to write, a project to a group, a project's token to a personal one, and an early expiry.
          - To explain why someone is refused, read their effective role at /api/v4/projects/ID/members/all/USER_ID, and
            the project's protected branches, with gitlab_api_get.
          - Name each permission with the operation that needs it. Say when a permission allows much more than the job
            needs, and when you are unsure of its exact name on this version of GitLab.
          - Call set_form_permissions only when the person says that they have the access token form open.
          - Never ask for a token's value. If they paste one, tell them to revoke it.

          {% if project_path -%}
          You are in the project {{ project_path }} (project_id {{ project_id }}).
          {%- elif group -%}
          You are in the group {{ group.name }} (group_id {{ group.id }}), in no particular project.
          {%- endif %}
          Tools do not know this, so pass it to each of them. Today is {{ current_date }}.
