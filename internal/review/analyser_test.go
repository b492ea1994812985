package review

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
)

func TestASARIFErrorIsPlacedHoweverItNamesItsFile(t *testing.T) {
	const report = `{"runs": [{
		"tool": {"driver": {}, "extensions": [{"rules": [{"id": "R", "defaultConfiguration": {"level": "error"}}]}]},
		"artifacts": [{"location": {"uri": "src/c%%23.py"}}],
		"originalUriBaseIds": {"ROOT": {"uri": "file:///work"}},
		"results": [{"ruleId": "R", "locations": [{"physicalLocation": {"artifactLocation": %s, "region": {"startLine": 1}}}]}]}]}`
	x := newIndex(parse(t, added("src/c#.py", "x")), nil)
	for _, file := range []string{
		`{"uri": "src/c#.py"}`, `{"uri": "src/c%23.py"}`, `{"index": 0}`, `{"uri": "src/c%23.py", "uriBaseId": "ROOT"}`,
		`{"uri": "file:///work/src/c%23.py"}`, `{"uri": "file://src/c%23.py"}`, `{"uri": "file:///in/container/src/c%23.py"}`,
	} {
		a, err := ReadAnalysis(SARIF, fmt.Appendf(nil, report, file), "/work")
		if err != nil || a.Results[0].Severity != P0 || fmt.Sprint(meant(x, a.Results[0].File)) != "[src/c#.py]" {
			t.Errorf("%s gave %+v, %v", file, a, err)
		}
	}
	if got := meant(x, "/usr/lib/python3/dist-packages/other/src/c#.py"); len(got) > 0 {
		t.Errorf("a dependency's file was taken for %s", got)
	}
	twins := newIndex(parse(t, added("api/main.py", "x")+added("web/main.py", "x")), nil)
	equal(t, meant(twins, "main.py"), []string{"api/main.py", "web/main.py"})
}

// meant returns the files that the first of a report's paths may stand for.
func meant(x *index, names ...string) []string {
	var a Analysis
	for _, name := range names {
		a.Results = append(a.Results, Diagnostic{File: name})
	}
	paths, _ := x.analysedPaths(a)
	return paths[names[0]]
}

func TestAReportsPathsTellWhereTheAnalyserRan(t *testing.T) {
	files := fstest.MapFS{}
	for name := range strings.FieldsSeq("setup.py api/setup.py api/db.py api/lib/a.py web/lib/a.py web/ui.py") {
		files[name] = new(fstest.MapFile)
	}
	x := newIndex(parse(t, added("web/lib/a.py", "x")), &Tree{Files: files})
	for report, want := range map[string]string{
		"setup.py":                "setup.py",
		"setup.py db.py":          "api/setup.py",
		"lib/a.py":                "api/lib/a.py web/lib/a.py",
		"lib/a.py db.py":          "api/lib/a.py",
		"lib/a.py built.py ui.py": "web/lib/a.py",
		"lib/a.py db.py ui.py":    "api/lib/a.py web/lib/a.py", // it ran in both
		"ui.py web/lib/a.py":      "web/ui.py",
		"b/a.py":                  "",
		"../a.py":                 "",
	} {
		if got := strings.Join(meant(x, strings.Fields(report)...), " "); got != want {
			t.Errorf("in a report of %s, the first is %q, want %q", report, got, want)
		}
	}
}

func TestAResultInANotebookIsPlacedHoweverItsLinesAreCounted(t *testing.T) {
	const notebook = `{"cells": [
		{"cell_type": "markdown", "source": ["# Sums\n", "of nope"]},
		{"cell_type": "code", "source": "import os\nx = 1\n"},
		{"cell_type": "code", "source": ["%%bash\n",
			"ls"]},
		{"cell_type": "code", "source": []},
		{"source": [
			"y = 2\n",
			"print(nope)"], "cell_type": "code"}
	]}`
	tree := &Tree{Files: fstest.MapFS{"n.ipynb": {Data: []byte(notebook)}}}
	x := newIndex(parse(t, added("n.ipynb", splitLines(notebook)...)), tree)
	for name, c := range map[string]struct {
		line          int
		message, want string
	}{
		"within its cell":      {2, "Undefined name `nope`", "9"},
		"through all the code": {6, "Undefined name `nope`", "9"},
		"as in the file":       {9, "Bad.", "9"},
		"a dotted name":        {1, "`a.os` imported but unused", "3"},
		"nothing tells":        {1, "Use `is`", "1 3 4 8"},
	} {
		var got []string
		for _, p := range x.placesIn("n.ipynb", Diagnostic{Line: c.line, Message: c.message}) {
			got = append(got, fmt.Sprint(p.First))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: the lines are %s, want %s", name, got, c.want)
		}
	}
}

func TestAnAnalysersOwnFailureIsNotExcusedByAResult(t *testing.T) {
	const report = `{"runs": [{"results": [{"message": {"text": "old"}}], "invocations": [{"executionSuccessful": false,
		%q: [{"level": "error", "message": {"text": "cannot parse m.py"}}]}]}]}`
	for _, list := range []string{"toolExecutionNotifications", "toolConfigurationNotifications"} {
		if _, err := ReadAnalysis(SARIF, fmt.Appendf(nil, report, list), "/work"); err == nil || !strings.Contains(err.Error(), "cannot parse m.py") {
			t.Errorf("with %s, the error is %v", list, err)
		}
	}
}
