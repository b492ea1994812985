package review

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/convoke/convoke/internal/text"
)

// A Format is how an analyser prints its results.
type Format string

// The formats.
const (
	SARIF  Format = "sarif"
	RDJSON Format = "rdjson"
)

// An Analysis is what an analyser found in the whole project.
type Analysis struct {
	Results []Diagnostic `json:"results"`
	// Folder is where it was started, such as "web/", unless that is the project's top.
	Folder string `json:"folder,omitempty"`
}

// A Diagnostic is one result of an analyser.
type Diagnostic struct {
	Severity Severity `json:"severity"`
	// File starts at the project's top if it WasAbsolute. Line is zero for a result on a whole file.
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	EndLine int    `json:"end_line,omitempty"`
	Rule    string `json:"rule,omitempty"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	// WasAbsolute says that the analyser gave File's whole path, so no namesake can be meant.
	WasAbsolute bool `json:"was_absolute,omitempty"`
}

// ReadAnalysis reads what an analyser printed, when it ran in the directory dir.
func ReadAnalysis(format Format, output []byte, dir string) (Analysis, error) {
	read := readSARIF
	if format == RDJSON {
		read = readRDJSON
	}
	results, err := read(text.TrimBOM(output))
	if err != nil {
		return Analysis{}, fmt.Errorf("its output is not a usable %s report: %w", format, err)
	}
	analysis := Analysis{Results: []Diagnostic{}}
	for _, d := range results {
		if d.File != "" {
			d.File, d.WasAbsolute = strings.CutPrefix(slashed(d.File), strings.TrimSuffix(slashed(dir), "/")+"/")
		}
		d.EndLine = max(d.EndLine, d.Line)
		d.Message = text.Clip(d.Message, 1000)
		analysis.Results = append(analysis.Results, d)
	}
	return analysis, nil
}

// slashed gives a path the form that git uses.
func slashed(name string) string { return path.Clean(strings.ReplaceAll(name, `\`, "/")) }

// severityOf reads a level of SARIF or rdjson. In both, no level means a warning.
func severityOf(level string) Severity {
	switch strings.ToLower(level) {
	case "error":
		return P0
	case "note", "none", "info":
		return P2
	}
	return P1
}

// The parts of SARIF 2.1.0 that are read.
type (
	sarifRun struct {
		Tool struct {
			Driver     sarifComponent
			Extensions []sarifComponent
		}
		Invocations        []sarifInvocation
		Artifacts          []struct{ Location sarifFile }
		OriginalURIBaseIDs map[string]sarifFile
		Results            []sarifResult
	}
	sarifComponent  struct{ Rules []sarifRule }
	sarifInvocation struct {
		ExecutionSuccessful                                        *bool
		ToolExecutionNotifications, ToolConfigurationNotifications []sarifNotification
	}
	sarifNotification struct {
		Level   string
		Message sarifText
	}
	sarifRule struct {
		ID                   string
		ShortDescription     sarifText
		DefaultConfiguration struct{ Level string }
	}
	sarifResult struct {
		RuleID, Level, Kind string
		Message             sarifText
		Suppressions        []struct{ Status string }
		Fixes               []struct{ Description sarifText }
		Locations           []struct {
			PhysicalLocation struct {
				ArtifactLocation sarifFile
				Region           struct{ StartLine, EndLine int }
			}
		}
	}
	sarifFile struct {
		URI, URIBaseID string
		// Index stands for one of the run's artifacts, in place of a URI.
		Index *int
	}
	sarifText struct{ Text string }
)

func readSARIF(output []byte) ([]Diagnostic, error) {
	var log struct{ Runs []sarifRun }
	if err := json.Unmarshal(output, &log); err != nil {
		return nil, err
	}
	if log.Runs == nil {
		return nil, errors.New(`it has no "runs"`)
	}
	var results []Diagnostic
	for _, run := range log.Runs {
		for _, invocation := range run.Invocations {
			if err := invocation.check(len(run.Results)); err != nil {
				return nil, err
			}
		}
		rules := map[string]sarifRule{}
		for _, component := range append(run.Tool.Extensions, run.Tool.Driver) {
			for _, rule := range component.Rules {
				rules[rule.ID] = rule
			}
		}
		for _, result := range run.Results {
			if result.isProblem() {
				results = append(results, run.diagnostic(result, rules[result.RuleID]))
			}
		}
	}
	return results, nil
}

// check returns an error if the analyser did not finish. Some call a run unsuccessful only
// because it has results, and those report no error of their own.
func (i sarifInvocation) check(results int) error {
	const unfinished = "it says that the analyser did not finish"
	if i.ExecutionSuccessful == nil || *i.ExecutionSuccessful {
		return nil
	}
	for _, n := range append(i.ToolExecutionNotifications, i.ToolConfigurationNotifications...) {
		if n.Level == "error" {
			return fmt.Errorf("%s: %s", unfinished, text.Clip(n.Message.Text, 1000))
		}
	}
	if results == 0 {
		return errors.New(unfinished)
	}
	return nil
}

// isProblem is false for a rule that passed, and for a result that the code suppresses.
func (r sarifResult) isProblem() bool {
	for _, s := range r.Suppressions {
		if s.Status == "" || s.Status == "accepted" {
			return false
		}
	}
	return r.Kind == "" || r.Kind == "fail"
}

func (run sarifRun) diagnostic(r sarifResult, rule sarifRule) Diagnostic {
	d := Diagnostic{
		Severity: severityOf(cmp.Or(r.Level, rule.DefaultConfiguration.Level)),
		Rule:     r.RuleID,
		Message:  cmp.Or(r.Message.Text, rule.ShortDescription.Text, r.RuleID),
	}
	if len(r.Fixes) > 0 {
		d.Fix = r.Fixes[0].Description.Text
	}
	if len(r.Locations) > 0 {
		at := r.Locations[0].PhysicalLocation
		d.File = run.path(at.ArtifactLocation)
		d.Line = at.Region.StartLine
		d.EndLine = at.Region.EndLine
	}
	return d
}

// path turns a file's URI into its path.
func (run sarifRun) path(file sarifFile) string {
	if i := file.Index; file.URI == "" && i != nil && *i >= 0 && *i < len(run.Artifacts) {
		file = run.Artifacts[*i].Location
	}
	uri := file.URI
	if base := run.OriginalURIBaseIDs[file.URIBaseID].URI; base != "" && !strings.HasPrefix(uri, "file:") && !path.IsAbs(uri) {
		uri = strings.TrimSuffix(base, "/") + "/" + uri
	}
	// It is not parsed as a URL, since analysers leave # and % in a name as they are.
	for _, start := range []string{"file://localhost", "file://", "file:"} {
		uri = strings.TrimPrefix(uri, start)
	}
	if unescaped, err := url.PathUnescape(uri); err == nil {
		uri = unescaped
	}
	if len(uri) > 2 && uri[0] == '/' && uri[2] == ':' {
		return uri[1:] // a drive on Windows
	}
	return uri
}

func readRDJSON(output []byte) ([]Diagnostic, error) {
	var report struct {
		Severity    string
		Source      *struct{}
		Diagnostics []struct {
			Message, Severity string
			Code              struct{ Value string }
			Location          struct {
				Path  string
				Range struct{ Start, End struct{ Line int } }
			}
		}
	}
	if err := json.Unmarshal(output, &report); err != nil {
		return nil, err
	}
	if report.Diagnostics == nil && report.Source == nil && squeeze(string(output)) != "{}" {
		return nil, errors.New(`it has no "diagnostics"`)
	}
	var results []Diagnostic
	for _, d := range report.Diagnostics {
		results = append(results, Diagnostic{
			Severity: severityOf(cmp.Or(d.Severity, report.Severity)),
			File:     d.Location.Path,
			Line:     d.Location.Range.Start.Line,
			EndLine:  d.Location.Range.End.Line,
			Rule:     d.Code.Value,
			Message:  d.Message,
		})
	}
	return results, nil
}
