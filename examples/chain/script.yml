# Stands in for a model, in all three sessions.
agents:
  guide:
    - say: I will start one session for each directory.
      calls:
        - start_flow: { flow: { name: catalog_flow, item_id: 10, goal: src }, wait: true }
        - start_flow: { flow: { name: catalog_flow, item_id: 10, goal: docs }, wait: true }
    - |
      Both sessions have answered:

      {{ results }}

  describer:
    - call: { list_dir: { directory: "{{ message }}" } }
    - "{{ message }} begins with {{ result | head(1) }}"
