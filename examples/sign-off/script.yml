# Stands in for a model. {{ message }} quotes the goal at first, and then each request for changes.
agents:
  writer:
    - "New in this release: {{ message }}."
    - say: "A second draft, written to this request: {{ message }}"
      repeat: forever
