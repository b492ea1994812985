package spec

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/convoke/convoke/tool"
)

func TestWorkflowProblemsSayWhatWhereAndWhatNext(t *testing.T) {
	const plan = "steps:\n  - {id: plan, agent: planner, with: {task: x}}\n"
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"a misspelt field": {plan + "  - value: ${{ steps.plan.subtask }}",
			[]string{"w.yaml:3:27: steps.plan has no field \"subtask\"\n  planner returns goal, subtasks. Did you mean \"subtasks\"?"}},
		"all at once": {"descrption: x\nsteps:\n  - agent: planer\n  - {value: 1, optinal: true}",
			[]string{"w.yaml:1:1: a workflow has no key \"descrption\"\n  Did you mean \"description\"?", `Did you mean "planner"?`, `Did you mean "optional"?`}},
		"a missing input":        {"steps: [{agent: planner}]", []string{`the field "task" (string) is missing`}},
		"an input's type":        {"steps: [{agent: planner, with: {task: [1]}}]", []string{"task: must be a string, not a list"}},
		"an unknown input":       {"steps: [{tool: read, with: {path: a, ofset: 1}}]", []string{`Did you mean "offset"?`}},
		"a tool's whole schema":  {"steps: [{tool: read, with: {path: a, column: 9}}, {tool: diff, with: {path: a, offset: 2}}]", nil},
		"every kind, in a hint":  {"steps: [{xyzzy: 1}]", []string{"Choose from agent, workflow, tool, value, parallel, each, loop, verify, saga, ask, steps."}},
		"a condition's type":     {"input: {a: string}\nsteps: [{value: 1, if: input.a}]", []string{"if: must be true or false"}},
		"a later step":           {"steps:\n- value: ${{ steps.b }}\n- {id: b, value: 1}", []string{`no field "b"`}},
		"an inner id":            {"steps:\n- steps: [{id: b, value: 1}]\n- value: ${{ steps.b }}", []string{`no field "b"`}},
		"a parallel sibling":     {"steps:\n- parallel:\n  - {id: a, value: 1}\n  - value: ${{ steps.a }}", []string{`no field "a"`}},
		"a branch's value":       {"steps:\n- id: p\n  parallel: [{id: a, value: 1}]\n- value: ${{ steps.p.a + steps.p.b }}", []string{`no field "b"`}},
		"item outside each":      {"steps:\n- value: ${{ item }}", []string{"item"}},
		"an item's type":         {plan + "  - each: ${{ steps.plan.subtasks }}\n    max: 3\n    steps: [{value: '${{ item.x }}'}]", []string{"item"}},
		"each without max":       {"steps: [{each: [1], steps: [{value: 1}]}]", []string{`needs "max"`}},
		"each over too many":     {"steps: [{each: [1, 2], max: 1, steps: [{value: 1}]}]", []string{"2 items, and max is 1"}},
		"previous has a type":    {"steps:\n- max: 2\n  loop:\n  - value: {a: '${{ previous.b }}'}", []string{`no field "b"`}},
		"until sees the round":   {"steps:\n- max: 2\n  loop: [{id: a, value: 1}]\n  until: steps.a == round && meta.a.calls == 0", nil},
		"meta's fields":          {plan + "  - value: ${{ meta.plan.cals }}", []string{`Did you mean "calls"?`}},
		"run's fields":           {"steps:\n- value: ${{ 'read' in run.tools && run.usd < 1.0 }}", nil},
		"a skipped last step":    {"steps:\n- id: s\n  steps: [{value: {a: 1}}, {value: {b: 1}, if: run.usd > 1.0}]\n- value: ${{ [steps.s.a, steps.s.b] }}", nil},
		"the output":             {plan + "output: ${{ steps.plan.gaol }}", []string{`Did you mean "goal"?`}},
		"two kinds":              {"steps: [{agent: planner, tool: read}]", []string{"agent and tool"}},
		"no kind":                {"steps: [{agnt: planner}]", []string{`Did you mean "agent"?`}},
		"one id twice":           {"steps: [{id: a, value: 1}, {id: a, value: 2}]", []string{`two steps have the id "a"`}},
		"a computed name":        {"steps: [{agent: '${{ run.id }}'}]", []string{"cannot be computed"}},
		"a cycle":                {"steps: [{workflow: w}]", []string{"w → w"}},
		"always_allow":           {"guard: {always_allow: [shell]}\nsteps: [{value: 1}]", []string{"cannot have always_allow"}},
		"a bare expression":      {"steps:\n- value: {a: ${{ 1 }}}", []string{"Put quotes around a ${{ }}"}},
		"a critic as maker":      {"steps: [{verify: {artifact: null, critics: [critic], maker: critic}}]", []string{"both the critic and the maker"}},
		"a critic's contract":    {"steps: [{verify: {diff: x, critics: [planner]}}]", []string{"Give it output: review."}},
		"an integrator's":        {"steps: [{verify: {diff: x, critics: [critic], integrator: critic}}]", []string{"Give it output: rulings."}},
		"no critic":              {"steps: [{verify: {diff: x, critics: []}}]", []string{"at least one critic"}},
		"nothing to verify":      {"steps: [{verify: {critics: [critic]}}]", []string{`either "diff" or "artifact"`}},
		"an unknown check":       {"steps: [{verify: {diff: x, critics: [critic], checks: [test]}}]", []string{`there is no tool "test"`}},
		"a check's home":         {"steps: [{verify: {diff: x, critics: [critic], checks: [lint]}}]", []string{"Declare a check under tools"}},
		"verify's value":         {"steps:\n- {id: v, verify: {diff: x, critics: critic}}\n- value: ${{ steps.v.findings.map(f, f.severty) }}", []string{`Did you mean "severity"?`}},
		"an empty file":          {"", []string{`needs "steps"`}},
		"a second document":      {"steps: [{value: 1}]\n---\nsteps: []", []string{"second YAML document"}},
		"a key in another case":  {"steps: [{value: 1}]\nSteps: [{value: 2}]", []string{"twice"}},
		"an alias and a merge":   {"steps:\n- &a {value: 1, optional: true}\n- {<<: *a, value: 2}", nil},
		"text that steers a tty": {"\"\\e[2J\": 1\nsteps: [{value: 1}]", []string{`\x1b[2J`}},
	} {
		t.Run(name, func(t *testing.T) {
			wantProblems(t, team(files{"w.yaml": c.text}).library().Check("w", tiers(), nil).Problems, c.want...)
		})
	}
}

func TestAgentsAreCheckedAgainstEachOther(t *testing.T) {
	const github = "mcp: {gh: {command: gh}}"
	chain := files{"a.md": agent("delegates: b"), "b.md": agent("delegates: c"), "c.md": agent("delegates: d"), "d.md": agent()}
	for name, c := range map[string]struct {
		files files
		want  []string
	}{
		"a misspelt tool":      {files{"a.md": agent("tools: reed")}, []string{"a.md:2:8: there is no tool \"reed\"\n  Did you mean \"read\"?"}},
		"search is not set":    {files{"a.md": agent("tools: web_search")}, []string{"Set search in config.yaml"}},
		"an unknown tier":      {files{"a.md": agent("model: smal")}, []string{`Did you mean "small"?`}},
		"broken front matter":  {files{"a.md": agent("description: Use when: x", "tools: [read")}, []string{"a.md:3:"}},
		"never closed":         {files{"a.md": "---\ntools: read\nWork."}, []string{"a.md:1:1: the front matter is never closed"}},
		"never opened":         {files{"a.md": "tools: read\n---\nWork."}, []string{"does not start with front matter"}},
		"only a prompt":        {files{"a.md": "Work."}, nil},
		"no prompt":            {files{"a.md": "---\n---\n"}, []string{"has no prompt"}},
		"remote with tools":    {files{"a.md": agent("url: http://127.0.0.1:1")}, []string{"a remote agent has no prompt"}},
		"one name twice":       {files{"a.md": agent(), "b.md": agent("name: a")}, []string{"also defined in a.md"}},
		"a schema file":        {files{"x/a.md": agent("output: s.json"), "s.json": `{"type":"object"}`}, nil},
		"a schema outside":     {files{"a.md": agent("output: ../s.json")}, []string{"must be inside the project"}},
		"a delegation cycle":   {files{"a.md": agent("delegates: b"), "b.md": agent("delegates: a")}, []string{"a → b → a"}},
		"a handoff cycle":      {files{"a.md": agent("handoffs: b"), "b.md": agent("handoffs: a")}, []string{"a → b → a"}},
		"a guard cycle":        {files{"a.md": agent("output: {flagged: boolean}", "guard: {input: [{agent: a, then: ask}]}")}, []string{"a → a"}},
		"a guard's contract":   {files{"a.md": agent("guard: {input: [{agent: planner, then: ask}]}")}, []string{"flagged: boolean"}},
		"a reader's writer":    {files{"a.md": agent("tools: read", "delegates: maker")}, []string{"grants: [edit]"}},
		"a granted writer":     {files{"a.md": agent("tools: read", "grants: edit", "delegates: maker")}, nil},
		"two levels down":      {files{"a.md": agent("tools: read", "delegates: b"), "b.md": agent("grants: read, edit", "delegates: maker")}, []string{"more than a holds: edit"}},
		"granted only on top":  {files{"a.md": agent("grants: '*'", "delegates: b"), "b.md": agent("delegates: maker")}, []string{"more than b holds"}},
		"through a handoff":    {files{"a.md": agent("tools: read", "delegates: b"), "b.md": agent("handoffs: maker")}, []string{"gives maker more than a holds"}},
		"a handoff's own":      {files{"a.md": agent("handoffs: maker")}, nil},
		"a narrower MCP glob":  {files{"config.yaml": github, "a.md": agent("tools: mcp__gh", "delegates: b"), "b.md": agent("tools: mcp__gh__get_*")}, nil},
		"a wider MCP glob":     {files{"config.yaml": github, "a.md": agent("tools: mcp__gh__get_*", "delegates: b"), "b.md": agent("tools: mcp__*")}, []string{"more than a holds"}},
		"as deep as the limit": {chain, nil},
		"past the limit":       {team(files{"a.md": agent("delegates: b", "limits: {depth: 1}"), "b.md": agent("delegates: planner")}), []string{"2 levels deep, and the limit is 1"}},
		"workflows count too": {files{"a.yaml": "limits: {depth: 1}\nsteps: [{workflow: b}]", "b.yaml": "steps: [{agent: c, with: {task: x}}]", "c.md": agent("delegates: planner")},
			[]string{"c nests 2 levels deep"}},
		"a smaller critic": {files{"critic.md": agent("output: review", "model: small"), "a.yaml": "steps: [{verify: {artifact: x, critics: [critic], maker: maker}}]"},
			[]string{"warning: the critic critic is on a smaller tier"}},
		"a rule for no tool":         {files{"a.md": agent(), "guard.yaml": "forbidden: [shell_exec, local_file_write, 'WEB_*']"}, []string{"guard.yaml:1: warning: the rule \"shell_exec\" matches no tool\n  Did you mean \"shell\"?"}},
		"a rule for several tools":   {files{"a.md": agent(), "guard.yaml": "forbidden: [{tool: 'g*', when: args.nope == 'a'}]"}, []string{"warning: when fits the arguments of none"}},
		"a verdict that cannot pass": {files{"a.md": agent(), "j.md": agent("output: {verdict: boolean}"), "guard.yaml": "output: [{agent: j, then: block}]"}, []string{"that can be pass"}},
		"a backspace":                {files{"a.md": agent(), "guard.yaml": `output: [{match: "\bX\b", then: block}]`}, []string{"use single quotes"}},
		"a rule's arguments":         {files{"a.md": agent(), "guard.yaml": "forbidden: [{tool: read, when: args.pth == 'a'}]"}, []string{`Did you mean "path"?`}},
	} {
		t.Run(name, func(t *testing.T) {
			wantProblems(t, team(c.files).library().Check("a", tiers(), nil).Problems, c.want...)
		})
	}
}

func TestAMisspeltRuleKeepsARunFromStarting(t *testing.T) {
	const tools = "tools: {charge: {run: [pay], outside: true, risk: write, tags: [money]}}\n"
	const server = "mcp: {gh: {command: gh}}"
	for _, c := range []struct {
		config, guard, usersGuard, agent string
		refused                          bool
	}{
		{guard: "require_approval: [chrage]", refused: true},
		{guard: "require_approval: [{tool: Charges, when: args.cents > 1}]", refused: true},
		{guard: "require_approval: [mony]", refused: true},
		{guard: "forbidden: [shel]", refused: true},
		{agent: "guard: {forbidden: [chargr]}", refused: true},
		{guard: "always_allow: [chrage]"},
		{guard: "forbidden: [charge_back, refund, data_delete, web_search, 'charges*', 'charge?']"},
		{guard: "forbidden: [grap]"}, // the run does not use grep
		{guard: "forbidden: [charges]", config: server},
		{usersGuard: "forbidden: [charges]"},
	} {
		lib := files{"config.yaml": tools + c.config, "guard.yaml": c.guard, "a.md": agent("tools: [charge, shell]", c.agent)}.library()
		users := files{"guard.yaml": c.usersGuard}.file("guard.yaml")
		users.Dir = "/home/me/.config/convoke"
		lib.Settings.ReadGuard(users)
		_, problems := lib.Program("a", tiers())
		if err := problems.Err(); (err != nil) != c.refused || c.refused && !strings.Contains(err.Error(), "matches no tool\n  Did you mean") {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestARuleThatNamesAServerIsToldHowToNameItsTools(t *testing.T) {
	lib := files{
		"config.yaml": "openapi: {shop: {spec: shop.json, url: 'http://127.0.0.1:1/'}}",
		"shop.json":   `{"openapi": "3.0.0", "paths": {}}`,
		"guard.yaml":  "forbidden: [shop]",
		"a.md":        agent(),
	}.library()
	problems := lib.Check("a", tiers(), nil).Problems
	if problems.Err() != nil || !strings.Contains(problems.Error(), `Did you mean "shop__*"?`) {
		t.Error(problems)
	}
}

func TestARuleOnADelegateOrAHandoffIsCheckedLikeAnyOther(t *testing.T) {
	project := func(rule string) Library {
		return team(files{"a.md": agent("delegates: planner", "handoffs: critic"), "b.md": agent("delegates: integrator"),
			"guard.yaml": "forbidden: [" + rule + "]"}).library()
	}
	for rule, want := range map[string][]string{
		"delegate_planner, Handoff_Critic, 'delegate_*', '*_planner', delegate_integrator": nil,
		"{tool: delegate_planner, when: args.task == 'a'}":                                 nil,
		"{tool: delegate_planner, when: args.tsak == 'a'}":                                 {`Did you mean "task"?`},
		"delegate_planer": {`Did you mean "delegate_planner"?`},
		"delgate_planner": {`Did you mean "delegate_planner"?`},
		"handoff_critc":   {`Did you mean "handoff_critic"?`},
	} {
		wantProblems(t, project(rule).Check("", tiers(), nil).Problems, want...)
		wantProblems(t, project(rule).Check("a", tiers(), nil).Problems, want...)
		_, problems := project(rule).Program("a", tiers())
		wantProblems(t, problems, want...)
	}
	wantProblems(t, project("delegate_critic").Check("", tiers(), nil).Problems, "matches no tool") // it is only handed off to
}

func TestAMakersOutputMustFitTheArtifactThatItReplaces(t *testing.T) {
	for _, c := range []struct {
		artifact, output, want string
		runs                   bool
	}{
		{`A draft.`, `{summary: string}`, "must be a string, not an object", false},
		{`[a, b]`, `{items: [string]}`, "must be a list, not an object", false},
		{`{title: a, body: b}`, `{summary: string}`, "is missing", false},
		{`{title: a, body: b}`, `{title: string}`, `the field "body" (string) is missing`, true},
		{`{lines: [{cents: 1}]}`, `{lines: [{cents: string}]}`, "lines[0].cents: must be an integer, not a string", true},
		{`{title: a, kind: draft}`, `{why: string, title: string, kind: bug|question}`, "", true},
		{`{tags: [], note: null, cents: 1}`, `{tags: [string], note: string, cents: number}`, "", true},
		{`null`, `{title: string}`, "", true},
	} {
		report := team(files{"maker.md": agent("output: " + c.output),
			"w.yaml": "steps: [{verify: {artifact: " + c.artifact + ", critics: [critic], maker: maker}}]"}).library().Check("w", tiers(), nil)
		got := report.Problems.Error()
		if report.OK != c.runs || !strings.Contains(got, c.want) || strings.Contains(got, "does not fit") != (c.want != "") {
			t.Errorf("%s for %s: %v", c.output, c.artifact, report.Problems)
		}
	}
}

func TestARunChecksTheRulesOnItsOwnTools(t *testing.T) {
	for rule, want := range map[string][]string{
		"{tool: read, when: args.pth == 'a'}":  {`Did you mean "path"?`},
		"{tool: write, when: args.pth == 'a'}": nil,
		"shel":                                 {`Did you mean "shell"?`},
		"for_another_project":                  nil,
		"{command: 'rm:*'}":                    {"matches no program"},
		"{command: '{rm,mv} *'}":               {"matches no program"},
		"{command: '^rm'}":                     {"matches no program"},
		"{command: 'rm [a-z]*'}":               {"warning: the command"},
		`{command: 'rm "a"'}`:                  {"warning: the command"},
		"{command: 'echo * > a'}":              {"warning: the command"},
		"{command: 'git push:*'}":              {"warning: the command"},
		"{command: 'npm run test:*'}":          nil,
		"{command: 'find * -exec rm {} *'}":    nil,
		"{command: '*prod-db:*'}":              nil,
		"{command: '*size > *'}":               nil,
		"{command: '> a'}":                     nil,
	} {
		t.Run(rule, func(t *testing.T) {
			_, problems := team(files{"a.md": agent("tools: [read, shell]"), "guard.yaml": "forbidden: [" + rule + "]"}).library().Program("a", tiers())
			wantProblems(t, problems, want...)
		})
	}
}

func TestToolListsMeanWhatTheySay(t *testing.T) {
	const set = "search: brave\nmcp: {playwright: {command: p}}"
	for _, c := range []struct {
		path, keys, config string
		want               []string
	}{
		{"a.md", "tools: read, grep", "", []string{"read", "grep"}},
		{"a.md", "tools: [read, grep]", "", []string{"read", "grep"}},
		{"a.md", "Tools:\n  - Read\n  - GREP", "", []string{"read", "grep"}},
		{"a.md", "tools: []", "", nil},
		{"a.md", "description: Use when: reviewing", "", nil},
		{"a.md", "tools: [read, web_search?, mcp__playwright__*?]", "", []string{"read"}},
		{"a.md", "tools: [web_search?, mcp__playwright__*?]", set, []string{"web_search", "mcp__playwright__*"}},
		{"claude/a.md", "color: red", "", []string{"read", "grep", "glob"}},
		{"claude/a.md", "tools: []", "", nil},
		{"claude/a.md", "tools: Bash, MultiEdit, Edit, WebSearch, TodoWrite", "", []string{"shell", "edit"}},
		{"claude/a.md", "tools: Read, Bash(git:*)", "", []string{"read"}},
		{"claude/a.md", "tools: Read, Write\ndisallowedTools: Write", "", []string{"read"}},
		{"claude/a.md", "tools: '*'\ndisallowedTools: Bash, Write, Edit, commit, WebFetch", "", []string{"diff", "glob", "grep", "read"}},
	} {
		got := files{c.path: agent(c.keys), "config.yaml": c.config}.program(t, "a", tiers()).Agents["a"].Tools
		if !slices.Equal(got, c.want) {
			t.Errorf("%s with %q has %q, want %q", c.path, c.keys, got, c.want)
		}
	}
}

func TestStepKeysAreUniqueAmongSiblings(t *testing.T) {
	p := files{"w.yaml": "steps: [{tool: diff}, {tool: DIFF}, {value: 1}, {id: value, tool: diff}]"}.program(t, "w", tiers())
	var keys []string
	for _, s := range p.Workflows["w"].Steps {
		keys = append(keys, s.Key)
	}
	if want := []string{"diff", "diff-2", "value-2", "value"}; !slices.Equal(keys, want) {
		t.Errorf("keys are %q, want %q", keys, want)
	}
}

func TestProgramKnowsHowFarItReaches(t *testing.T) {
	const review = "input: {fix: boolean}\nsteps: [{verify: {diff: x, critics: [critic], maker: {name: maker, if: input.fix}}}]"
	for _, c := range []struct {
		text   string
		input  map[string]any
		access Access
		maker  bool
	}{
		{"steps: [{agent: planner, with: {task: x}}]", nil, NoFiles, false},
		{"steps: [{parallel: [{tool: diff}, {tool: diff}]}]", nil, ReadsFiles, false},
		{"steps: [{tool: shell, with: {command: ls}}]", nil, EditsFiles, false},
		{"steps: [{parallel: [{tool: diff}, {tool: shell, with: {command: ls}}]}]", nil, EditsFiles, true},
		{review, nil, EditsFiles, true},
		{review, map[string]any{"fix": true}, EditsFiles, true},
		{review, map[string]any{"fix": false}, ReadsFiles, false},
	} {
		link := tiers()
		link.Input = c.input
		p := team(files{"w.yaml": c.text}).program(t, "w", link)
		if p.Access != c.access || (p.Agents[Resolver] != nil) != c.maker {
			t.Errorf("%s with %v: access %d, maker %v", c.text, c.input, p.Access, p.Agents[Resolver] != nil)
		}
	}
}

func TestGoToolsAreCheckedByTheirSchemas(t *testing.T) {
	lib := files{"w.yaml": "steps: [{tool: lookup, with: {order: 1}}]"}.library()
	lib.Tools = []tool.Spec{{Name: "lookup", Args: []byte(`{"type":"object","properties":{"order":{"type":"string"}}}`)}, {Name: "read"}}
	wantProblems(t, lib.Check("w", tiers(), nil).Problems, "order: must be a string", `the Go tool "read"`)
}

func TestARunNeedsAModelAndACheckDoesNot(t *testing.T) {
	lib := team(nil).library()
	_, problems := lib.Program("planner", Link{})
	wantProblems(t, problems, "ANTHROPIC_API_KEY")
	r := lib.Check("planner", Link{}, nil)
	if w := r.Workflows["planner"]; !r.OK || w.MaxCalls != 75 || w.MaxUSD != nil {
		t.Errorf("ok %v, bound %+v", r.OK, w.Bound)
	}
}

func TestProgramSurvivesJSONAndHoldsNoEndpoint(t *testing.T) {
	p := team(files{
		"config.yaml": everySetting,
		"w.yaml":      "steps:\n- {tool: charge, with: {customer: a, cents: 1}}\n- verify: {artifact: null, critics: [critic], maker: maker, checks: test}",
	}).program(t, "w", tiers())
	stored, err := json.Marshal(p)
	if err != nil {
		t.Fatal(err)
	}
	var back Program
	if err := json.Unmarshal(stored, &back); err != nil {
		t.Fatal(err)
	}
	again, _ := json.Marshal(back)
	if !reflect.DeepEqual(stored, again) || strings.Contains(string(stored), "127.0.0.1") {
		t.Errorf("stored %s\nread back %s", stored, again)
	}
}
