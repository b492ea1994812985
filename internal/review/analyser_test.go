package review

import (
	"fmt"
	"strings"
	"testing"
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
		if err != nil || a.Results[0].Severity != P0 || fmt.Sprint(x.changedPaths(a.Results[0].File)) != "[src/c#.py]" {
			t.Errorf("%s gave %+v, %v", file, a, err)
		}
	}
	if got := x.changedPaths("/usr/lib/python3/dist-packages/other/src/c#.py"); len(got) > 0 {
		t.Errorf("a dependency's file was taken for %s", got)
	}
	twins := newIndex(parse(t, added("api/main.py", "x")+added("web/main.py", "x")), nil)
	equal(t, twins.changedPaths("main.py"), []string{"api/main.py", "web/main.py"})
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
