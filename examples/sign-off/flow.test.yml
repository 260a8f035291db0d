flow: flow.yml
goal: Exports now include comments
agents:
  writer: [A first draft.]

cases:
  - name: a request for changes goes back to the writer
    agents:
      writer: [A first draft., "Redrafted for: {{ message }}"]
    answers:
      - reply: Say where to find it
      - approve
    expect:
      route: [writer, editor, writer, editor, end]
      answer: "Redrafted for: Say where to find it"
      prompts:
        writer: Exports now include comments

  - name: a no aborts the flow
    answers: [reject]
    expect:
      route: [writer, editor, abort]
      error: aborted

  - name: nothing is published until the editor answers
    expect:
      status: input_required
      route: [writer, editor]
