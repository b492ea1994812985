description: Build a small product from a few sentences, in sprints that an evaluator tries as a user.
input: {idea: string}
steps:
  - id: plan
    agent: build-planner
    with: {idea: "${{ input.idea }}"}
  - id: done
    loop:
      - id: sprint
        if: ${{ round <= size(steps.plan.sprints) }}
        value: ${{ steps.plan.sprints[round - 1] }}
      - if: ${{ steps.sprint != null }}
        limits: {usd: 2}          # each sprint's own budget, inside the run's
        steps:
          - id: terms             # agree what done means, before any code
            verify:
              artifact: null
              criteria: {spec: "${{ steps.plan.spec }}", sprint: "${{ steps.sprint }}"}
              maker: build-proposer
              critics: [build-terms-critic]
              max: 2
              exhausted: accept
              disputes: uphold
          - id: brief
            value:
              spec: ${{ steps.plan.spec }}
              sprint: ${{ steps.sprint }}
              done_when: ${{ steps.terms.artifact.done_when }}
              progress: ${{ previous.progress }}
          - id: make
            agent: build-generator
            with: ${{ steps.brief }}
          - id: change
            tool: diff
          - id: trial
            verify:
              diff: ${{ steps.change.text }}
              criteria: ${{ steps.brief }}
              checks: ${{ run.tools.filter(t, t == "test") }}
              critics: [build-evaluator]
              maker: build-generator
              exhausted: accept   # the sprint's features stay failing, and the next sprint starts
              disputes: uphold
          - id: passed            # with nothing to read, a review passes and the evaluator is not asked
            value: >-
              ${{ steps.trial.verdict == "pass" &&
              (size(steps.trial.reviewed) > 0 || has(steps.trial.moved)) }}
          - id: passes
            value: ${{ previous.?passes.orValue([]) + [steps.passed] }}
          - id: state
            value:
              passes: ${{ steps.passes }}
              features: >-
                ${{ lists.range(size(steps.plan.sprints)).map(i, steps.plan.sprints[i].features.map(f,
                {"category": f.category, "description": f.description, "steps": f.steps,
                "passes": i < round && steps.passes[i]})).flatten() }}
              progress: |
                ${{ previous.?progress.orValue("# Progress\n") }}
                ## Sprint ${{ round }}: ${{ steps.sprint.goal }}

                ${{ steps.passed ? "Passed." : steps.trial.verdict == "pass" ? "Failed: no file was changed that can be tried." : "Failed." }}
                ${{ steps.trial.findings.map(f, "- " + f.severity + " " + f.issue + "\n").join("") }}
                The generator's notes: ${{ steps.make.text }}
          - id: json
            value: |
              { "features": ${{ steps.state.features }} }
          # Written after the verdict, over whatever an agent put there. The replace keeps secrets out.
          - tool: write
            with: {path: convoke-build/spec.md, content: "${{ steps.plan.spec.replace('[masked:', '[a ') }}"}
          - tool: write
            with: {path: convoke-build/features.json, content: "${{ steps.json.replace('[masked:', '[a ') }}"}
          - tool: write
            with: {path: convoke-build/progress.md, content: "${{ steps.state.progress.replace('[masked:', '[a ') }}"}
          - tool: commit
            with: {message: "Sprint ${{ round }}: ${{ steps.sprint.goal.replace('[masked:', '[a ') }}${{ steps.passed ? '' : ' (not passing)' }}"}
          - value: ${{ steps.state }}
    until: ${{ round >= size(steps.plan.sprints) }}
    max: 5
output:
  verdict: "${{ steps.done != null && steps.done.passes.all(p, p) ? 'pass' : 'revision_needed' }}"
  spec: ${{ steps.plan.spec }}
  features: ${{ steps.done.?features.orValue([]) }}
  progress: ${{ steps.done.?progress.orValue("No sprint was planned.") }}
