description: Hand a request to the one specialist who should answer it.
input: {request: string}
limits: {hops: 4}
steps:
  - id: routed
    agent: dispatcher
    with: {task: "${{ input.request }}"}
  # The dispatcher's own words are no answer. It has one turn in which to hand over, so
  # they come either after no call, or after a refused one, cut short at its second turn.
  - if: ${{ cel.bind(m, meta.routed, m.tool_calls == 0 || m.partial && (m.calls == 2 || m.tool_calls == 1)) }}
    agent: triage-question
    with: {task: "${{ input.request }}"}
