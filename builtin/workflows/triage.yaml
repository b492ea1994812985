description: Hand a request to the one specialist who should answer it.
input: {request: string}
limits: {hops: 4}
steps:
  - id: routed
    agent: dispatcher
    with: {task: "${{ input.request }}"}
  # If the dispatcher handed nothing over, its own words are no answer.
  - if: ${{ meta.routed.agent == "dispatcher" }}
    agent: triage-question
    with: {task: "${{ input.request }}"}
