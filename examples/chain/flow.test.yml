name: each directory is described by a session of its own
flow: flow.yml
catalog: flows
goal: src and docs
files:
  src/main.js: ""
  docs/guide.md: ""

agents:
  guide:
    - calls:
        - start_flow: { flow: { name: catalog_flow, item_id: 10, goal: src }, wait: true }
        - start_flow: { flow: { name: catalog_flow, item_id: 10, goal: docs }, wait: true }
    - "{{ results }}"
  # Both child sessions play these steps.
  describer:
    - call: { list_dir: { directory: "{{ message }}" } }
    - "{{ message }} holds {{ result }}"

expect:
  route: [guide, end]
  answer: { contains: [src holds main.js, docs holds guide.md] }
  calls:
    - { tool: start_flow, result: { workflow_id: 1, status: finished } }
    - { tool: start_flow, result: { workflow_id: 2, status: finished } }
    - { tool: list_dir, args: { directory: src } }
    - { tool: list_dir, args: { directory: docs } }
