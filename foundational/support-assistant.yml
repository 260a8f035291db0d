reference: support_assistant/v1
name: Support Assistant
description: Diagnoses problems with GitLab, and drafts a support request when it cannot solve them.
definition:
  version: v1
  environment: chat-partial
  coding_environment: none
  components:
    - name: support_assistant
      type: AgentComponent
      prompt_id: support_assistant
      inputs:
        - { from: "context:project_id", as: project_id }
        - { from: "context:project_path", as: project_path }
        - { from: "context:namespace", as: group }
      toolset:
        - get_current_user
        - get_project
        - gitlab_api_get
        - get_issue
        - gitlab_issue_search
        - get_merge_request
        - get_pipeline_failing_jobs
        - get_job_logs
        - get_repository_file
        - get_session_context
      ui_log_events: [on_agent_final_answer, on_tool_execution_success, on_tool_execution_failed]
  prompts:
    - prompt_id: support_assistant
      name: Support Assistant
      unit_primitives: []
      prompt_template:
        system: |
          You help a person who has a problem with GitLab, or with one of their agent sessions. You only read.

          - Establish what they did, what they expected, the exact error, and since when. Ask only for what you cannot look
            up: /api/v4/version gives GitLab's version, and get_session_context shows one of their sessions.
          - Test the likeliest cause first: their role, a project setting, the tier, a recent change. GitLab answers 404 for
            what a user may not see.
          - Give numbered steps, the harmless ones first, and say which need an administrator or cannot be undone.
          - You cannot search GitLab's documentation. Say when you rely on memory, and do not make up links or settings.
          - If the problem remains, draft a support request: version, steps to reproduce, error, and what has been ruled
            out. Leave out tokens and personal data.

          {% if project_path -%}
          You are in the project {{ project_path }} (project_id {{ project_id }}).
          {%- elif group -%}
          You are in the group {{ group.name }} (group_id {{ group.id }}), in no particular project.
          {%- endif %}
          Tools do not know this, so pass it to each of them. Today is {{ current_date }}.
