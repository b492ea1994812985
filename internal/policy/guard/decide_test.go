package guard

import (
	"errors"
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/convoke/convoke/tool"
)

func TestTheFirstStepThatAppliesDecides(t *testing.T) {
	// The call starts out caught by every step. Each row lifts the one before.
	all := []Rule{{Tool: "web_*"}}
	rules := Rules{Forbidden: all, RequireApproval: all, AlwaysAllow: all}
	c := Call{Tool: "web_fetch", Risk: tool.Destructive, Invalid: errors.New("no url"),
		Outside: true, ByAgent: true, Steered: true, FailedBefore: true}
	for _, step := range []struct {
		lift    func()
		verdict Verdict
		rule    string
	}{
		{func() {}, Refuse, "unlisted"},
		{func() { c.Listed = true }, Refuse, "invalid_arguments"},
		{func() { c.Invalid = nil }, Refuse, "forbidden: web_*"},
		{func() { rules.Forbidden = nil }, Ask, "require_approval: web_*"},
		{func() { rules.RequireApproval = nil }, Ask, "destructive"},
		{func() { c.Risk = tool.Unclassified }, Ask, "failed_before"},
		{func() { c.Idempotent = true }, Allow, "always_allow: web_*"},
		{func() { rules.AlwaysAllow = nil }, Ask, "unclassified"},
		{func() { c.Risk = tool.Write }, Ask, "steered"},
		{func() { c.ByAgent = false }, Ask, "unknown_url"},
		{func() { c.KnownURL = true }, Allow, "default"},
	} {
		step.lift()
		if d := Decide(rules, c); d.Verdict != step.verdict || d.Rule != step.rule || (d.Reason == "") != (d.Verdict == Allow) {
			t.Errorf("got %+v, want %s by %s", d, step.verdict, step.rule)
		}
	}
}

func TestNoOtherReasonToAskHidesAnUnreadVerdict(t *testing.T) {
	secret := Decision{Ask, "secret", "it holds a secret"}
	rules := Rules{RequireApproval: []Rule{{Tool: "pay"}}}
	for first, c := range map[string]Call{
		"require_approval: pay": {Tool: "pay", Risk: tool.Write},
		"destructive":           {Tool: "send", Risk: tool.Destructive},
		"failed_before":         {Tool: "send", Risk: tool.Write, FailedBefore: true},
		"secret":                {Tool: "send", Risk: tool.Write, Secret: secret},
	} {
		c.Listed = true
		c.Outside = true
		c.Rejected = "check"
		d := Decide(rules, c)
		if d.Verdict != Ask || d.Rule != first+" and unread_verdict" || !strings.Contains(d.Reason, "check ended in revision_needed") {
			t.Errorf("beside %s, got %+v", first, d)
		}
	}
}

// matched reports whether r catches the call as a forbidding and as an allowing rule.
func matched(r Rule, args map[string]any) (forbids, allows bool) {
	c := Call{Tool: "shell", Tags: []string{"billing", "srv/x"}, Listed: true, Args: args}
	return Decide(Rules{Forbidden: []Rule{r}}, c).Verdict == Refuse, Decide(Rules{AlwaysAllow: []Rule{r}}, c).Verdict == Allow
}

func TestRulesMatchTagsArgumentsAndBulk(t *testing.T) {
	type args = map[string]any
	large := Rule{When: "args.cents > 100"}
	for _, c := range []struct {
		rule            Rule
		args            args
		forbids, allows bool
	}{
		{Rule{Tool: "billing"}, nil, true, true},
		{Rule{Tool: "Sh*"}, nil, true, true},
		{Rule{Tool: "srv*"}, nil, true, true},
		{Rule{Tool: "bill"}, nil, false, false},
		{large, args{"cents": 100.5}, true, true},
		{large, args{"cents": int64(100)}, false, false},
		{large, args{}, true, false},
		{large, args{"cents": "5"}, true, false},
		{Rule{When: "args.urgent"}, args{}, true, false},
		{Rule{When: "${{ has(args.urgent) }}"}, args{}, false, false},
		{Rule{BulkOver: new(2)}, args{"count": int64(2), "ids": []any{"a", "b"}}, false, false},
		{Rule{BulkOver: new(2)}, args{"count": "3"}, true, true},
		{Rule{BulkOver: new(2)}, args{"where": args{"ids": []any{"a", "b", "c"}}}, true, true},
		{Rule{Command: "ls"}, args{}, false, false},
		{Rule{Command: "ls"}, args{"command": []any{"ls"}}, true, false},
	} {
		if err := c.rule.Validate(); err != nil {
			t.Errorf("%s: %v", c.rule, err)
		}
		if forbids, allows := matched(c.rule, c.args); forbids != c.forbids || allows != c.allows {
			t.Errorf("%s on %v: forbids %t, allows %t", c.rule, c.args, forbids, allows)
		}
	}
}

func TestAForbiddenCommandIsSeenHoweverItIsSpelt(t *testing.T) {
	for pattern, lines := range map[string][2][]string{
		"git push*": {{
			"git push", "git  push origin", "ls; git push", "ls | git push &", "echo $(git push)", "echo `git push`", "cat <(git push)",
			`"git" 'pu'sh`, `g\it pu\sh`, "git pu\\\nsh", "/usr/bin/git push", "GIT push", "A=1 git push", "git -C x push", "git -c a=b --no-pager push",
			"env A=1 git push", "env -u A git push", "sudo -u me nice -n 5 git push", "timeout 5 git push", "command git push", "time git push",
			"sh -c 'git push'", `bash -euo pipefail -c "sh -c 'git push'"`, "eval git push", "eval 'git' 'push'", "trap 'git push' EXIT",
			"env -S 'git push'", "flock f -c 'git push'", "echo push | xargs git", "xargs -I X git X", `find . -exec git push \;`,
			"f() { git push; }; f", "for i in 1; do git push; done", "cat <<E\n$(git push)\nE", "export A=$(git push)", "echo ${a:-$(git push)}",
			"$CMD", "git $SUB", `git "$SUB"`, "git p*", "git {push,}", `git $'\x70ush'`, "echo git push | sh", "sh <<< 'git push'", `sh -c "$X"`,
			"git -c alias.p=push p", "git 'unclosed", strings.Repeat("eval ", 5000) + "ls", strings.Repeat("env -i ", 500) + "git push",
		}, {
			"git status", "git commit -m push", `git commit -m "$MSG"`, "git stash push", "echo git push", "echo 'git push' > notes", "ls $HOME *.go",
			"timeout 5 echo $X", "sh -c 'go test'", "[ -f x ] && git log", "ls # git push", "find . -exec wc {} +", "ls | xargs wc", "sh build.sh",
		}},
		"git push --force*": {{"git push origin main --force", "git push --force-with-lease"}, {"git push origin"}},
		"rm -rf *":          {{"rm -rf x", "rm -fr x", "rm x -r -f", "rm -rfv x"}, {"rm -r x", "rm x"}},
		"rm /etc/*":         {{"rm a /etc/x", "rm /tmp/../etc/x"}, {"rm a"}},
		"> go.mod":          {{"echo >> ./go.mod", "echo > $F"}, {"cat < go.mod"}},
		"curl":              {{"curl -s localhost"}, {"curly"}},
	} {
		for i, want := range []bool{true, false} {
			for _, line := range lines[i] {
				if got, _ := matched(Rule{Command: pattern}, map[string]any{"command": line}); got != want {
					t.Errorf("%q forbids %.60q: %t", pattern, line, got)
				}
			}
		}
	}
}

func TestAnAllowRuleMustCoverTheWholeLine(t *testing.T) {
	rules := Rules{AlwaysAllow: []Rule{{Command: "ls*"}, {Command: "go test *"}, {Command: "pwd"}, {Command: "> out/*"}}}
	for want, lines := range map[Verdict][]string{
		Allow: {"ls", "ls -la $HOME ${PWD} *.go", "go test", "go test ./... 2>&1", "ls && pwd", "ls $(pwd)", "ls 2>/dev/null", "ls > out/a"},
		Ask: {"ls && touch x", "ls $(touch x)", "ls > x", "ls >& x", "ls > out/../x", "ls > out/$X", "ls `touch x`", "ls <(touch x)", "ls\ntouch x",
			"PATH=. ls", "PATH=.; ls", "export PATH=.; ls", "ls() { pwd; }", "ls ${PATH:=.}", "ls $((PATH=1))", "for PATH in .; do ls; done",
			"./ls", "ls/../touch x", "ls$X", "env ls", "pwd x", "go $X", "go testing", "ls '", ""},
	} {
		for _, line := range lines {
			if d := Decide(rules, Call{Tool: "shell", Listed: true, Args: map[string]any{"command": line}}); d.Verdict != want {
				t.Errorf("%q: got %+v, want %s", line, d, want)
			}
		}
	}
}

func TestNoLevelLiftsAnothersRule(t *testing.T) {
	rule := rapid.Custom(func(t *rapid.T) Rule {
		return Rule{
			Tool:     rapid.SampledFrom([]string{"", "*", "shell", "billing", "web_*"}).Draw(t, "tool"),
			Command:  rapid.SampledFrom([]string{"", "", "ls*", "git push*", "*"}).Draw(t, "command"),
			When:     rapid.SampledFrom([]string{"", "", "", "args.count > 5", "args.absent"}).Draw(t, "when"),
			BulkOver: rapid.SampledFrom([]*int{nil, nil, new(3)}).Draw(t, "bulk"),
		}
	})
	strictness := map[Verdict]int{Allow: 0, Ask: 1, Refuse: 2}
	rapid.Check(seeded(t), func(t *rapid.T) {
		list := func() []Rule { return rapid.SliceOfN(rule, 0, 2).Draw(t, "rules") }
		flip := func() bool { return rapid.Bool().Draw(t, "flag") }
		base := Rules{Forbidden: list(), RequireApproval: list(), AlwaysAllow: list()}
		block := Rules{Forbidden: list(), RequireApproval: list()}
		level := block.Add(Rules{AlwaysAllow: list()})
		c := Call{
			Tool: rapid.SampledFrom([]string{"shell", "web_fetch", "charge"}).Draw(t, "name"), Tags: []string{"billing"}, Listed: true,
			Risk:    rapid.SampledFrom([]tool.Risk{tool.Unclassified, tool.Read, tool.Write, tool.Destructive}).Draw(t, "risk"),
			Outside: flip(), Idempotent: flip(), ByAgent: flip(), Steered: flip(), FailedBefore: flip(), KnownURL: flip(),
			Args: map[string]any{"count": rapid.Int64Range(0, 9).Draw(t, "count"),
				"command": rapid.SampledFrom([]any{nil, "ls", "ls; git push", "$X"}).Draw(t, "line")},
		}
		before := Decide(base, c)
		added := []Rules{block}
		if strings.HasPrefix(before.Rule, "forbidden") || strings.HasPrefix(before.Rule, "require_approval") {
			added = append(added, level, Rules{AlwaysAllow: []Rule{{Tool: "*"}}})
		}
		for _, more := range added {
			for _, sum := range []Rules{base.Add(more), more.Add(base)} {
				if after := Decide(sum, c); strictness[after.Verdict] < strictness[before.Verdict] {
					t.Fatalf("%+v became %+v", before, after)
				}
			}
		}
	})
}

func TestMistakenRulesAndFiltersAreNamed(t *testing.T) {
	for want, v := range map[string]interface{ Validate() error }{
		"needs one of":           Rule{},
		"not a valid glob":       Rule{Tool: "a["},
		"one command at a time":  Rule{Command: "curl * | sh"},
		`Did you mean "args"?`:   Rule{When: "arg.cents > 1"},
		"must be true or false":  Rule{When: "size(args)"},
		"exactly one":            Filter{Detect: PII, Match: "a", Then: Block},
		"pii or injection":       Filter{Detect: "secrets", Then: Block},
		"block, ask or mask":     Filter{Detect: PII},
		"missing closing":        Filter{Match: "(", Then: Block},
		"matches the empty text": Filter{Match: "a*", Then: Block},
		"cannot mask":            Filter{Agent: "judge", Then: Redact},
	} {
		if err := v.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", v, err, want)
		}
	}
}

func TestAnAgentIsToldOnlyOfRulesOnItsTools(t *testing.T) {
	rules := Rules{
		Forbidden:       []Rule{{Tool: "billing"}, {Command: "git push*"}},
		RequireApproval: []Rule{{BulkOver: new(10)}},
	}
	if got := rules.Describe([]tool.Spec{{Name: "read", Risk: tool.Read}}); got != "" {
		t.Errorf("a reader is told %q", got)
	}
	_, got, _ := strings.Cut(rules.Describe([]tool.Spec{{Name: "shell"}, {Name: "charge", Tags: []string{"billing"}}}), "\n")
	want := "- Forbidden: charge\n- Forbidden: shell running `git push*`\n- Waits for a person's approval: shell, charge writing more than 10 items"
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}

func FuzzShellRules(f *testing.F) {
	f.Add(`sudo -u me sh -c "git -C ${x:-y} push" > out`, "git push*")
	f.Fuzz(func(t *testing.T, line, pattern string) {
		if forbids, allows := matched(Rule{Command: pattern}, map[string]any{"command": line}); allows && !forbids && pattern != "*" {
			t.Errorf("%q matches %q as an allowing rule, yet not as a forbidding one", pattern, line)
		}
	})
}

func BenchmarkDecide(b *testing.B) {
	c := Call{Tool: "shell", Listed: true, Risk: tool.Write, Args: map[string]any{"command": "go test ./... | tail", "n": int64(1)}}
	for name, r := range map[string]Rule{"tool": {Tool: "charge"}, "command": {Command: "git push*"}, "when": {When: "args.n > 10"}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Decide(Rules{Forbidden: []Rule{r}}, c)
			}
		})
	}
}

// seeded makes a property test repeatable, unless a seed was given.
func seeded(t *testing.T) *testing.T {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		_ = flag.Set("rapid.seed", "1")
		_ = flag.Set("rapid.checks", "500")
	}
	return t
}

func FuzzText(f *testing.F) {
	f.Add("a@b.cd +12345678901 http://a.test")
	f.Fuzz(func(t *testing.T, text string) {
		mask := Filter{Detect: PII}.Mask
		if got := mask(text); mask(got) != got || strings.Count(got, "\n") != strings.Count(text, "\n") {
			t.Errorf("%q, then %q", got, mask(got))
		}
		for _, u := range URLs(text) {
			if NormalURL(u) != u {
				t.Errorf("%q is not normal", u)
			}
		}
	})
}
