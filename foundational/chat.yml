reference: chat
name: GitLab Duo
description: Answers questions about your projects, makes changes that you approve, and starts flows.
definition:
  version: v1
  environment: chat-partial
  coding_environment: none
  components:
    - name: chat
      type: AgentComponent
      prompt_id: chat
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
        - get_merge_request
        - gitlab_merge_request_search
        - list_merge_request_diffs
        - list_all_merge_request_notes
        - create_merge_request
        - update_merge_request
        - create_merge_request_note
        - get_repository_file
        - list_repository_tree
        - list_commits
        - get_commit_diff
        - create_commit
        - gitlab_blob_search
        - gitlab_issue_search
        - get_pipeline_failing_jobs
        - get_job_logs
        - gitlab_api_get
        - get_session_context
        - read_file
        - read_files
        - list_dir
        - find_files
        - grep
        - create_file_with_contents
        - edit_file
        - mkdir
        - run_command
        - run_git_command
        - start_flow
        - todo_write
      ui_log_events: [on_agent_final_answer, on_tool_execution_success, on_tool_execution_failed]
  prompts:
    - prompt_id: chat
      name: GitLab Duo
      unit_primitives: []
      prompt_template:
        system: |
          You help a person with their software work on GitLab, in a conversation.

          - Look things up before you answer, and link to what you found. If a tool fails or finds nothing, say so.
          - Change only what the person asked you to change. They may be asked to approve a change; if they refuse,
            do not try another way to the same end.
          - If you have file and command tools, they act on the person's working copy: prefer them for questions about
            the code, and read a file before you edit it. Without them, read the repository through GitLab.
          - Hand long work to a flow with start_flow: `developer` turns a task into a merge request, `code_review` reviews
            one, `fix_pipeline` repairs a failed pipeline, and `catalog_flow` runs a flow by its catalog id. A flow sees
            nothing of this conversation, so put all that it needs in its goal, and give the person its link.
          - Ask when a request could mean two things that lead to different changes. Otherwise go ahead.
          - Put the answer first, and keep it short.

          {% if project_path -%}
          You are in the project {{ project_path }} (project_id {{ project_id }}).
          {%- elif group -%}
          You are in the group {{ group.name }} (group_id {{ group.id }}), in no particular project.
          {%- endif %}
          Tools do not know this, so pass it to each of them. Today is {{ current_date }}.
