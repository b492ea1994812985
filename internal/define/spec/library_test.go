package spec

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// files is a project of one layer. Agents under claude/ are imported.
type files map[string]string

func (fl files) file(path string) File {
	fsys := fstest.MapFS{}
	for name, text := range fl {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return File{FS: fsys, Path: path, Imported: strings.HasPrefix(path, "claude/")}
}

func (fl files) definitions(kind Kind) (out []File) {
	for _, path := range slices.Sorted(maps.Keys(fl)) {
		isAgent := strings.HasSuffix(path, ".md")
		isSettings := slices.Contains([]string{"config.yaml", "guard.yaml", "recovery.yaml", "review.yaml"}, path) || strings.HasSuffix(path, ".json")
		if !isSettings && isAgent == (kind == AgentStep) {
			out = append(out, fl.file(path))
		}
	}
	return out
}

func nameOf(kind Kind, f File) string {
	if kind == AgentStep {
		return AgentName(f)
	}
	return f.Stem()
}

func (fl files) Find(kind Kind, name string) ([]File, error) {
	return slices.DeleteFunc(fl.definitions(kind), func(f File) bool { return !strings.EqualFold(nameOf(kind, f), name) }), nil
}

func (fl files) Names(kind Kind) (names []string, _ error) {
	for _, f := range fl.definitions(kind) {
		names = append(names, nameOf(kind, f))
	}
	return names, nil
}

func (fl files) library() Library {
	s := NewSettings()
	if _, ok := fl["settings.json"]; ok {
		s.ReadClaude(fl.file("settings.json"), Dirs{Project: "/home/me/project", Home: "/home/me"})
	}
	for path, read := range map[string]func(File){
		"config.yaml": s.ReadConfig, "recovery.yaml": s.ReadRecovery, "review.yaml": s.ReadReview, ".mcp.json": s.ReadMCP,
		"guard.yaml": func(f File) { s.Guard.AlwaysAllow = s.ReadGuard(f) },
	} {
		if _, ok := fl[path]; ok {
			read(fl.file(path))
		}
	}
	return Library{Catalog: fl, Settings: s}
}

func agent(keys ...string) string { return "---\n" + strings.Join(keys, "\n") + "\n---\nWork.\n" }

// team returns a few ordinary agents, with more files on top.
func team(more files) files {
	all := files{
		"planner.md":    agent("output: {goal: string, subtasks: [string]}"),
		"critic.md":     agent("output: review", "tools: read"),
		"integrator.md": agent("output: rulings"),
		"maker.md":      agent("tools: [read, edit]"),
	}
	maps.Copy(all, more)
	return all
}

func tiers() Link { return Link{Tiers: map[string][]string{"large": {"p/big"}, "small": {"p/tiny"}}} }

func (fl files) program(t *testing.T, name string, link Link) *Program {
	t.Helper()
	p, problems := fl.library().Program(name, link)
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	return p
}

// wantProblems requires one problem for each want, which holds it.
func wantProblems(t *testing.T, got Problems, want ...string) {
	t.Helper()
	ok := len(got) == len(want)
	for _, w := range want {
		ok = ok && strings.Contains(got.Error(), w)
	}
	if !ok {
		t.Errorf("got these problems:\n%v\nwant %d, with %q", got, len(want), want)
	}
}
