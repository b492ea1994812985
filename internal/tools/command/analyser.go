package command

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/tools/sandbox"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/tool"
)

// maxReport bounds what an analyser may print.
const maxReport = 64 << 20

// analyse runs a program that prints a report, and returns that as a
// [review.Analysis]. Most analysers exit with an error when they have results,
// so only one that has none has failed.
func (j job) analyse(ctx context.Context, sb *sandbox.Sandbox, call tools.Call, format review.Format) (string, error) {
	var ws sandbox.Workspace
	if !j.outside && call.Workspace != nil {
		ws = call.Workspace
	}
	dir, err := sb.Dir(ctx, ws)
	if err != nil {
		return "", err
	}
	var report bytes.Buffer
	var diagnostics sandbox.Output
	j.maxOutput = maxReport
	exit := j.execute(ctx, sb, call, &report, &diagnostics)
	if errors.Is(exit, tool.ErrUnknown) {
		return "", failure(exit, shown(call, diagnostics.String()))
	}
	if report.Len() > maxReport {
		return "", fmt.Errorf("its report is larger than the limit of %d MiB. Give it fewer files or rules", maxReport>>20)
	}
	analysis, err := review.ReadAnalysis(format, report.Bytes(), dir)
	if err != nil || exit != nil && len(analysis.Results) == 0 {
		return "", failure(cmp.Or(exit, err), shown(call, diagnostics.String()+report.String()))
	}
	if ws == nil {
		analysis = startedIn(ctx, analysis, dir)
	}
	result, err := json.Marshal(analysis)
	return string(result), err
}

// startedIn returns an analysis as that of a program in dir, which may be a subfolder of its repository.
func startedIn(ctx context.Context, analysis review.Analysis, dir string) review.Analysis {
	top, err := workspace.Root(ctx, dir)
	if err != nil || top == dir { // so dir is the top
		return analysis
	}
	folder, _ := filepath.Rel(top, dir) // both are absolute
	analysis.Folder = filepath.ToSlash(folder) + "/"
	for i, d := range analysis.Results {
		if d.WasAbsolute && filepath.IsLocal(d.File) {
			analysis.Results[i].File = analysis.Folder + d.File
		}
	}
	return analysis
}
