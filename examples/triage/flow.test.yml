# `duet test` runs these cases through the real engine. The model, the person and GitLab are played from this file.
flow: flow.yml
catalog: agents
gitlab:
  projects:
    acme/app:
      id: 7
      issues:
        - { iid: 1, title: The total is too low }
        - { iid: 2, title: Can I export to CSV? }

cases:
  - name: a bug is investigated, and the comment is approved first
    goal: Triage issue 1
    files:
      total.js: "export const total = (price, tax) => price - tax;\n"
    agents:
      sorter:
        - call: { get_issue: { project_id: 7, issue_iid: 1 } }
        - bug
      debugger:
        - call:
            delegate_task: { subagent_name: ai-catalog/agents/Investigator (1), prompt: Why is the total too low? }
        - call: { create_issue_note: { project_id: 7, issue_iid: 1, body: total.js subtracts the tax. } }
        - I have commented on the cause.
      Investigator:
        - call: { read_file: { file_path: total.js } }
        - "total.js has: {{ result }}"
    answers: [approve]
    expect:
      route: [sorter, debugger, end]
      answer: { contains: commented }
      prompts:
        sorter: in project 7
      calls:
        - get_issue
        - { tool: delegate_task, result: { contains: price - tax } }
        - { tool: read_file, agent: Investigator }
        - { tool: create_issue_note, args: { issue_iid: 1 } }
      gitlab:
        notes: [{ on: "#1", body: total.js subtracts the tax. }]

  - name: a question is answered
    goal: Triage issue 2
    agents:
      sorter: [question]
      helper:
        - call: { create_issue_note: { project_id: 7, issue_iid: 2, body: "Yes, under Settings." } }
        - I have answered.
    expect:
      route: [sorter, helper, end]
      gitlab:
        notes: [{ on: "#2", body: { contains: Settings } }]
