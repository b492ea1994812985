package project

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/convoke/convoke/internal/define/spec"
)

// A machine is a home directory, with a project in its folder repo.
type machine struct {
	testing.TB
	home string
}

type files map[string]string

func newMachine(t testing.TB, fl files) machine {
	m := machine{t, t.TempDir()}
	m.write(files{"repo/README": ""})
	m.write(fl)
	return m
}

func (m machine) write(fl files) {
	for name, text := range fl {
		path := filepath.Join(m.home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			m.Fatal(err)
		}
	}
}

func (m machine) options() Options {
	return Options{
		Dir: filepath.Join(m.home, "repo"), StateDir: filepath.Join(m.home, "state"),
		Getenv: func(name string) string { return map[string]string{"HOME": m.home}[name] },
	}
}

func (m machine) load(o Options) *Project {
	m.Helper()
	p, err := Load(m.Context(), o)
	if err != nil {
		m.Fatal(err)
	}
	return p
}

func link() spec.Link {
	return spec.Link{Tiers: map[string][]string{"large": {"openai/big"}, "small": {"openai/tiny"}}}
}

func (m machine) program(o Options, name string) *spec.Program {
	m.Helper()
	p, _, err := m.load(o).Program(name, link())
	if err != nil {
		m.Fatal(err)
	}
	return p
}

func agent(prompt string, keys ...string) string {
	return "---\n" + strings.Join(keys, "\n") + "\n---\n" + prompt
}

func TestBuiltinsPassTheCheck(t *testing.T) {
	m := newMachine(t, nil)
	r := m.load(m.options()).Check("", spec.Link{}, nil)
	if len(r.Problems) > 0 || r.Workflows["review"].MaxCalls == 0 {
		t.Errorf("review allows %d calls, with these problems:\n%v", r.Workflows["review"].MaxCalls, r.Problems)
	}
	text, err := json.Marshal(r)
	if err != nil || !strings.HasPrefix(string(text), `{"ok":true,"problems":[],"agents":{`) {
		t.Errorf("%.80s, %v", text, err)
	}
}

func TestALaterLayerWinsAndAnImportNever(t *testing.T) {
	m := newMachine(t, files{
		".config/convoke/agents/a.md":        agent("user"),
		".config/convoke/agents/b.md":        agent("user"),
		".config/convoke/agents/maker.md":    agent("user"),
		"repo/.convoke/Agents/deep/other.MD": agent("project", "name: a"),
		"repo/.convoke/workflows/b.yml":      "steps: [{value: 1}]",
		"repo/.claude/agents/b.md":           agent("imported"),
		"repo/.claude/agents/c.md":           agent("imported from the project"),
		".claude/agents/c.md":                agent("imported"),
		".claude/agents/d.md":                agent("imported"),
	})
	for name, want := range map[string]string{"a": "project", "b": "user", "maker": "user", "c": "imported from the project", "d": "imported"} {
		if got := m.program(m.options(), "agent:"+name).Agents[name].Prompt; got != want {
			t.Errorf("%s has the prompt %q, want %q", name, got, want)
		}
	}
	if p := m.program(m.options(), "b"); len(p.Agents) > 0 {
		t.Error("b is the agent, not the workflow")
	}
}

func TestSettingsReplaceAndRulesAddUp(t *testing.T) {
	m := newMachine(t, files{
		".config/convoke/config.yaml": "limits: {turns: 3, hops: 2}",
		".config/convoke/guard.yaml":  "forbidden: [shell]",
	})
	o := m.options()
	o.FS = fstest.MapFS{"config.yaml": {Data: []byte("limits: {turns: 4}")}, "guard.yaml": {Data: []byte("forbidden: [edit]")}}
	p := m.program(o, "review")
	if p.Limits.Turns != 4 || p.Limits.Hops != 2 || len(p.Guard.Forbidden) != 2 {
		t.Errorf("limits %+v, guard %+v", p.Limits, p.Guard)
	}
}

func TestAFaultInAnUnusedFileBlocksOnlyTheCheck(t *testing.T) {
	m := newMachine(t, files{
		"repo/.convoke/agents/bad.md": "---\n[", "repo/.convoke/workflows/bad.yaml": "[", "repo/.claude/agents/worse.md": "---\n[", "repo/.mcp.json": "{",
	})
	m.program(m.options(), "review")
	if r := m.load(m.options()).Check("", link(), nil); r.OK || len(r.Problems) != 4 {
		t.Errorf("the check found:\n%v", r.Problems)
	}
}

func TestAChangeCannotRewriteItsOwnReviewers(t *testing.T) {
	m := newMachine(t, files{"repo/.convoke/agents/planner.md": agent("changed"), "repo/.convoke/config.yaml": "limits: {turns: 1}"})
	o := m.options()
	o.Trust, o.Root = true, fstest.MapFS{".convoke/agents/planner.md": {Data: []byte(agent("base"))}}
	if p := m.program(o, "planner"); p.Agents["planner"].Prompt != "base" || p.Limits.Turns == 1 {
		t.Errorf("prompt %q, turns %d", p.Agents["planner"].Prompt, p.Limits.Turns)
	}
}

func TestNoLinkLeadsOutOfTheProject(t *testing.T) {
	for from, to := range map[string]string{
		".convoke":             "../out",
		".convoke/agents":      "../../out/agents",
		".convoke/agents/a.md": "../../../out/agents/a.md",
		".convoke/config.yaml": "../../out/config.yaml",
		".convoke/guard.yaml":  "../../out/config.yaml",
		".convoke/s.json":      "../../out/s.json",
		".claude/agents":       "../../out/agents",
		".mcp.json":            "../out/s.json",
	} {
		m := newMachine(t, files{"out/agents/a.md": agent("x", "description: marker"), "out/config.yaml": "marker: 1", "out/s.json": `{"marker": 1}`})
		if from == ".convoke/s.json" {
			m.write(files{"repo/.convoke/agents/b.md": agent("x", "output: s.json")})
		}
		path := filepath.Join(m.home, "repo", from)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.Symlink(filepath.FromSlash(to), path)); err != nil {
			t.Skipf("cannot make links: %v", err)
		}
		p, err := Load(t.Context(), m.options())
		if err != nil {
			continue
		}
		r := p.Check("", link(), nil)
		if text, _ := json.Marshal(r); r.OK || strings.Contains(string(text), "marker") {
			t.Errorf("with a link at %s, ok is %v, with these problems:\n%v", from, r.OK, r.Problems)
		}
	}
}

func TestPublicAgentFilesLoadAsTheyAre(t *testing.T) {
	public := os.DirFS("../../../../shared/data/agents")
	if _, err := fs.Stat(public, "."); err != nil {
		t.Skip("the public agent files are not here")
	}
	count := 0
	err := fs.WalkDir(public, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".md" {
			return err
		}
		text, err := fs.ReadFile(public, path)
		_, name, _ := strings.Cut(string(text), "\nname: ")
		name, _, _ = strings.Cut(name, "\n")
		o := Options{Root: fstest.MapFS{".claude/agents/" + path: {Data: text}}}
		if a := (machine{TB: t}).program(o, "agent:"+name).Agents[name]; a.Prompt == "" || a.Description == "" || len(a.Models) == 0 {
			t.Errorf("%s loads as %+v", path, a)
		}
		count++
		return err
	})
	if err != nil || count == 0 {
		t.Errorf("read %d files: %v", count, err)
	}
}

func BenchmarkStartUp(b *testing.B) {
	for _, c := range []struct {
		folder string
		unused int
	}{{"convoke", 0}, {"convoke", 400}, {"claude", 400}} {
		b.Run(fmt.Sprintf("%d unused in .%s", c.unused, c.folder), func(b *testing.B) {
			m := newMachine(b, nil)
			for i := range c.unused {
				m.write(files{fmt.Sprintf("repo/.%s/agents/a%d.md", c.folder, i): agent(strings.Repeat("Work. ", 1000), fmt.Sprint("name: b", i))})
			}
			for b.Loop() {
				m.program(m.options(), "review")
			}
		})
	}
}

func TestAMisnamedFileIsNotPassedOverInSilence(t *testing.T) {
	for name, meant := range map[string]string{
		"guards.yaml": "guard.yaml", "gaurd.yml": "guard.yaml", "guard.yaml.txt": "guard.yaml", "Config": "config.yaml",
		"workflow/a.yaml": "workflows", "agent/a.md": "agents",
		"Guard.yml": "", "guard.old.yaml": "", "guard.yaml~": "", "README.md": "", "schemas/a.json": "", "evals/a/case.yaml": "",
	} {
		m := newMachine(t, files{"repo/.convoke/" + name: ""})
		if meant == "guard.yaml" {
			p := m.load(m.options())
			if _, _, err := p.Program("triage", link()); err == nil || !strings.Contains(err.Error(), name) || p.Check("", link(), nil).OK {
				t.Errorf("a run whose only rules are in %s gives %v", name, err)
			}
			m.write(files{"repo/.convoke/guard.yaml": ""})
		}
		p := m.load(m.options())
		_, warnings, err := p.Program("triage", link())
		for _, got := range []spec.Problems{warnings, p.Check("triage", link(), nil).Problems} {
			if err != nil || (len(got) == 0) != (meant == "") || !strings.Contains(got.Error(), meant) {
				t.Errorf("%s gives %v and %v, want a warning that names %q", name, got, err, meant)
			}
		}
	}
}

func TestAnEditToTheGuardCountsAtOnceAsFarAsItRestricts(t *testing.T) {
	m := newMachine(t, files{"repo/.convoke/guard.yaml": "always_allow: [pay, ship]"})
	o := m.options()
	o.Trust = true
	p := m.load(o)
	m.write(files{"repo/.convoke/guard.yaml": "forbidden: [shell]\nalways_allow: [mail, ship]"})
	if g, err := p.Guard(); err != nil || fmt.Sprint(g.Forbidden, g.AlwaysAllow) != "[shell] [ship]" {
		t.Errorf("the rules are %+v, %v", g, err)
	}
	m.write(files{"repo/.convoke/guard.yaml": "forbidden: [shell"})
	if _, err := p.Guard(); err == nil {
		t.Error("a guard that cannot be read is no error")
	}
}

func TestAnAgentThatIsYetToBeWrittenIsNotAnsweredWithTheBuiltins(t *testing.T) {
	m := newMachine(t, files{"repo/.convoke/agents/a.md": agent("x", "delegates: [log-reader]")})
	if _, _, err := m.load(m.options()).Program("a", link()); err == nil || !strings.Contains(err.Error(), "Define it in .convoke/agents") {
		t.Errorf("got %v", err)
	}
}

func TestAGlobPassesOverABrokenSkillInTheUsersOwnFolder(t *testing.T) {
	m := newMachine(t, files{
		"repo/.convoke/agents/a.md":      agent("x", "skills: ['*']"),
		".claude/skills/good/SKILL.md":   "---\ndescription: Good.\n---\nDo it.",
		".claude/skills/broken/SKILL.md": "---\nname: broken\n---\nDo it.",
	})
	if skills := m.program(m.options(), "a").Skills; len(skills) != 1 || skills["good"] == nil {
		t.Errorf("the skills are %v", skills)
	}
}
