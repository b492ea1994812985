package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

const (
	defaultTimeout = time.Minute
	// grace is how long an interrupted run lets an outside write finish, to
	// spare a person the question of whether it happened.
	grace = 3 * time.Second
)

// do carries an attempt out, as it was decided.
func (c *call) do(ctx context.Context, intent record.ToolIntent) (res record.ToolResult, err error) {
	switch intent.Decision {
	case record.Allowed, record.Approved:
		res, err = c.run(ctx, intent)
		c.Slots.Give()
	case record.Assumed:
		c.keep(&res, intent.Text)
		res.Unseen = intent.Text == ""
	case record.Refused, record.Denied:
		res = record.ToolResult{Text: strings.TrimSpace(intent.Text), Failed: true}
		if c.invalid == nil {
			c.scope.Note(record.Note{Kind: record.NoteDenied, Agent: c.Agent, Message: c.tool.Name + " was not run: " + res.Text})
		}
		if c.Strict {
			err = c.failure(journal.FailGuard, res.Text)
		}
	}
	if intent.Requested != nil {
		res.ChangedArgs = intent.Args
	}
	return res, err
}

func (c *call) run(ctx context.Context, intent record.ToolIntent) (record.ToolResult, error) {
	before := StateOf(c.Workspace)
	start := time.Now()
	var files []model.Part
	output, err := c.invoke(ctx, intent.WritesOutside(), func(p model.Part) { files = append(files, p) })
	if err != nil && ctx.Err() != nil {
		return record.ToolResult{Failed: true}, context.Cause(ctx)
	}
	unknown := errors.Is(err, tool.ErrUnknown)
	if c.tool.Reach == tools.Sandbox && !unknown {
		// A command that exits with an error has still done what it did.
		snapshotErr := c.Workspace.Snapshot(ctx)
		if snapshotErr != nil && ctx.Err() != nil {
			// That is no fault of the command. With no result stored, a resume runs it again.
			return record.ToolResult{Failed: true}, context.Cause(ctx)
		}
		if snapshotErr != nil {
			err = errors.Join(err, snapshotErr)
			unknown = true
		}
	}
	if errors.Is(err, syscall.ENOSPC) && c.tool.edits() {
		// No agent can mend this. With no result stored, a resume makes the call again.
		c.Workspace.Restore(before)
		return record.ToolResult{Failed: true}, fmt.Errorf("%s: %w\n  Free some space for Convoke's state directory, then resume the run", c.tool.Name, syscall.ENOSPC)
	}
	if unknown && c.tool.edits() {
		c.Workspace.Restore(before)
		err = fmt.Errorf("%w\nIts changes to the workspace were undone", err)
	}
	res := record.ToolResult{Failed: err != nil, Took: time.Since(start), Workspace: Changed(c.Workspace, before)}
	if err != nil {
		output = err.Error()
	}
	if !utf8.ValidString(output) {
		res.Garbled = true
		output = strings.ToValidUTF8(output, unreadable)
	}
	c.keep(&res, c.mask(output, err))
	c.reportHealth(err)
	if err == nil {
		res.Files = c.keepFiles(files)
		return res, nil
	}
	// An error speaks of this attempt alone. An earlier one that was lost may still have written.
	unknown = unknown || c.unsure && (intent.WritesOutside() || errors.Is(err, tool.ErrUnavailable))
	c.unsure = c.unsure || unknown
	c.tried = true
	return res, c.judge(intent, res, unknown)
}

// keep puts a masked output in res, as much as the caller can take. An undo needs all of it.
func (c *call) keep(res *record.ToolResult, output string) {
	res.Text = text.Head(output, c.MaxResult)
	if res.Text != output && c.tool.Undo != nil && !res.Failed {
		res.Whole = output
	}
}

// invoke calls the tool within its time. A call that is cut short has an
// unknown outcome, whatever the tool says.
func (c *call) invoke(ctx context.Context, outsideWrite bool, onFile func(model.Part)) (string, error) {
	timeout := cmp.Or(c.tool.Timeout, defaultTimeout)
	bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		if outsideWrite {
			durable.Sleep(bounded, grace)
		}
		cancel()
	})()

	req := tools.Call{Call: c.request(), At: c.scope.Key(), Workspace: c.Workspace, Masker: c.masker(), MaskedArgs: c.intent.Args,
		MaxResult: c.MaxResult, ByStep: c.Agent == "", Whole: c.Whole, OnFile: onFile}
	if len(c.delivery.masks) > 0 {
		req.Args, _ = plainjson.Marshal(c.delivery.args) // what was decoded encodes
	}
	if c.deliversFiles() {
		args, err := c.withContents(bounded)
		if err != nil {
			return "", err
		}
		req.Args, _ = plainjson.Marshal(args)
	}
	var output string
	var err error
	if c.undoes != nil {
		err = c.tool.Undo(bounded, req, c.resultToUndo())
	} else {
		output, err = c.tool.Run(bounded, req)
	}
	if err != nil && bounded.Err() != nil {
		if !errors.Is(err, tool.ErrUnknown) {
			err = fmt.Errorf("%w, so %w", err, tool.ErrUnknown)
		}
		err = fmt.Errorf("no result after %s: %w", timeout, err)
	}
	return output, err
}

// mask returns the text of a result or an error, without secrets.
func (c *call) mask(output string, err error) string {
	if err == nil && c.tool.Masks {
		return output
	}
	if err == nil && (c.tool.output != nil || c.Agent == "" && c.tool.fieldsOf(output) != nil) {
		if v, err := expr.Decode([]byte(output)); err == nil {
			masked, _ := plainjson.Marshal(c.masker().Value(v)) // what was decoded encodes
			return string(masked)
		}
	}
	return c.masker().Text(output)
}

// judge decides what a tool's error leads to. With nil, the error is the caller's
// result. A failure of kind FailUnknown leads to another attempt, and begin first
// asks a person about that unless a retry is harmless.
func (c *call) judge(intent record.ToolIntent, res record.ToolResult, unknown bool) error {
	remote := c.tool.Reach == tools.Outside || c.tool.Reach == tools.Web
	harmless := remote && (c.tool.Risk == tool.Read || c.idempotent())
	retry := harmless && (unknown || c.tool.Reach == tools.Outside) && c.retries < c.Policy.ToolRetries
	switch {
	case retry, c.undoes != nil, unknown && intent.WritesOutside():
		return c.failure(journal.FailUnknown, res.Text)
	case c.Strict, remote && c.Policy.HaltOnToolError:
		return c.failure(journal.FailTool, res.Text)
	default:
		return nil
	}
}

func (c *call) failure(kind journal.FailureKind, output string) *journal.Failure {
	return &journal.Failure{Kind: kind, Agent: c.Agent, Message: c.tool.Name + ": " + text.Head(output, 4<<10)}
}
