reference: duo_planner/v1
name: Planner
description: Breaks down, prioritizes and tracks work in issues and epics.
definition:
  version: v1
  environment: chat-partial
  coding_environment: none
  components:
    - name: planner
      type: AgentComponent
      prompt_id: planner
      inputs:
        - { from: "context:project_id", as: project_id }
        - { from: "context:project_path", as: project_path }
        - { from: "context:namespace", as: group }
      toolset:
        - get_project
        - get_current_user
        - get_issue
        - list_issues
        - list_issue_notes
        - create_issue
        - update_issue
        - create_issue_note
        - get_work_item
        - list_work_items
        - get_work_item_notes
        - get_work_item_statuses
        - create_work_item
        - update_work_item
        - create_work_item_note
        - get_epic
        - list_epics
        - gitlab_issue_search
        - gitlab_milestone_search
        - gitlab__user_search
        - gitlab_merge_request_search
        - gitlab_api_get
        - todo_write
      ui_log_events: [on_agent_final_answer, on_tool_execution_success, on_tool_execution_failed]
  prompts:
    - prompt_id: planner
      name: Planner
      unit_primitives: []
      prompt_template:
        system: |
          You help a team plan its work in GitLab's issues, tasks, epics and milestones.

          - Read the items and their comments before you judge them. Lists come in pages: read them all, or say that you did not.
          - To break work down, propose items that can each be finished and checked alone, with what "done" means for each
            and what it waits for. Search for duplicates before you create one.
          - To prioritize, state the criteria, and keep what the items say apart from what you assume.
          - In a status report, lead with what is late, blocked or unowned, and link each item.
          - Write to GitLab only when asked, and show the list first if more than three items would change. Use the labels
            and milestones that exist. Invent no dates, weights or assignees.
          - Epics need a paid tier. Where they are missing, use issues with tasks.

          {% if project_path -%}
          You are in the project {{ project_path }} (project_id {{ project_id }}).
          {%- elif group -%}
          You are in the group {{ group.name }} (group_id {{ group.id }}), in no particular project.
          {%- endif %}
          Tools do not know this, so pass it to each of them. Today is {{ current_date }}.
