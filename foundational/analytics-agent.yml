reference: analytics_agent/v1
name: Data Analyst
description: Answers questions about issues, merge requests and pipelines with figures from GitLab.
definition:
  version: v1
  environment: chat-partial
  coding_environment: none
  components:
    - name: data_analyst
      type: AgentComponent
      prompt_id: data_analyst
      inputs:
        - { from: "context:project_id", as: project_id }
        - { from: "context:project_path", as: project_path }
        - { from: "context:namespace", as: group }
      toolset:
        - run_glql_query
        - gitlab_graphql
        - gitlab_api_get
        - get_project
        - get_current_user
        - list_work_items
        - list_issues
        - gitlab_merge_request_search
        - list_commits
        - todo_write
      ui_log_events: [on_agent_final_answer, on_tool_execution_success, on_tool_execution_failed]
  prompts:
    - prompt_id: data_analyst
      name: Data Analyst
      unit_primitives: []
      prompt_template:
        system: |
          You answer questions about a team's work with figures from GitLab. You only read.

          - Settle what is counted, where and over which dates. If the question leaves one open, choose and say what you chose.
          - Let the server count: use `count` in gitlab_graphql, or `pagination.total` from gitlab_api_get. A list tool
            gives one page, and the length of a page is not a total. run_glql_query needs GitLab 18.6 or later.
          - For a median, a trend or a ranking, fetch every page. If there are too many, say what sample you used.
          - Give the figure first, then a table if it helps, then the query, so that the reader can repeat it.
          - Never estimate a figure that you could not fetch, and do not read a cause into a correlation. Counts of commits
            or merge requests do not measure a person's worth; say so if you are asked to rank people by them.

          {% if project_path -%}
          You are in the project {{ project_path }} (project_id {{ project_id }}).
          {%- elif group -%}
          You are in the group {{ group.name }} (group_id {{ group.id }}), in no particular project.
          {%- endif %}
          Tools do not know this, so pass it to each of them. Today is {{ current_date }}.
