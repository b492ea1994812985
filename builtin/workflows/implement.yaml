description: Plan a change, make it in a private workspace, and revise it until its review passes.
input: {task: string}
limits: {hops: 8}
steps:
  - id: sorted
    agent: task-sorter
    with: {task: "${{ input.task }}"}
  - id: plan
    if: ${{ steps.sorted.size != "trivial" }}
    agent: planner
    with: {task: "${{ input.task }}"}
  - id: brief
    value:
      task: ${{ input.task }}
      acceptance_criteria: ${{ steps.plan.acceptance_criteria }}
      constraints: ${{ steps.plan.constraints }}
      open_questions: ${{ steps.plan.open_questions }}
  - id: make
    agent: maker
    with: ${{ steps.brief }}
    limits: {turns: 30}
  - id: change
    tool: diff
  - id: review
    verify:
      diff: ${{ steps.change.text }}
      criteria: ${{ steps.brief }}
      checks: ${{ run.tools.filter(t, t == "test") }}
      critics:
        - business-critic
        - {name: security-critic, if: "${{ steps.plan != null }}"}
        - {name: performance-critic, if: "${{ steps.plan != null }}"}
        - {name: overdesign-critic, if: "${{ steps.plan != null }}"}
      maker: maker
  - if: >-                                   # no critic had a text, a move or a new mode to judge
      ${{ steps.review.verdict == "pass" && size(steps.review.reviewed) == 0 &&
      !has(steps.review.moved) }}
    value:
      verdict: revision_needed
      findings:
        - id: F0
          key: no-change
          severity: P0
          issue: "No file was changed that a critic could read. The maker said: ${{ steps.make.text }}"
          fix: Say more exactly what should change.
          critics: []
          anchored: false
          evidence: reported
          verified: true
          disputed: false
      dismissed: []
      fixed: []
      rounds: ${{ steps.review.rounds }}
      reviewed: []
      skipped: ${{ steps.review.skipped }}
      diff: ${{ steps.review.diff }}
