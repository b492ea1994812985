package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/app/report/findings"
	"github.com/convoke/convoke/internal/app/report/trace"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/journal"
)

// A showCall is one call of convoke show.
type showCall struct {
	*app
	span, proof           string
	audit, events, follow bool

	rt    *engine.Runtime
	trace *journal.Trace
}

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show RUN",
		Short: "Print a run's result and trace",
		Long: "Print a run's result and its tree of spans, and exit with the run's code. Personal\n" +
			"data is masked in all but the result.",
		Args: takes("RUN"),
	}
	s := &showCall{app: a}
	a.addFormatFlags(cmd, report.Formats()...)
	cmd.Flags().StringVar(&s.span, "span", "", "print one span in full, by its `KEY` or the end of that; . is the run")
	cmd.Flags().StringVar(&s.proof, "proof", "", "print the shell commands that run a finding's proof again, by its `ID` or key")
	cmd.Flags().BoolVar(&s.audit, "audit", false, "print the gate's decisions")
	cmd.Flags().BoolVar(&s.events, "events", false, "print the journal as JSON Lines")
	cmd.Flags().BoolVarP(&s.follow, "follow", "f", false, "keep up with a live run until it ends or waits")
	cmd.MarkFlagsMutuallyExclusive("span", "audit", "events", "proof")
	cmd.MarkFlagsMutuallyExclusive("proof", "format", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		part := s.span != "" || s.audit || s.events
		if part && a.format != report.FormatText && a.format != report.FormatJSON {
			return refusef("--format %s is for a result: --span, --audit and --events print text or json", a.format)
		}
		err := a.withRuntime(cmd.Context(), func(rt *engine.Runtime) error {
			s.rt = rt
			s.trace = journal.NewTrace(args[0])
			err := s.show(cmd.Context())
			if errors.Is(err, journal.ErrNotFound) {
				return refusef("%w", a.explain(args[0], err))
			}
			return err
		})
		if !part {
			a.printFault(cmd.Context(), journal.Result{Run: args[0]}, err)
		}
		return err
	}
	return cmd
}

func (s *showCall) show(ctx context.Context) error {
	if _, err := journal.Find(ctx, s.rt.Store(), s.trace.Run); err != nil {
		return err
	}
	if err := s.read(ctx); err != nil || s.events {
		return err
	}
	view := s.traceView(s.stdout)
	if s.audit {
		return s.printData(s.trace.Audit, view.Audit(s.trace.Audit))
	}
	if s.span != "" {
		return s.printSpan(ctx, view)
	}
	res, err := s.rt.Result(ctx, s.trace.Run)
	if err != nil {
		return err
	}
	if s.proof != "" {
		return s.printProof(res)
	}
	style := s.style(s.stdout)
	style.Traced = s.format == report.FormatText
	err = s.printResult(style, res)
	if style.Traced && (err == nil || errors.As(err, new(exit))) {
		if _, err := fmt.Fprint(s.stdout, "\n", view.Tree(s.trace)); err != nil {
			return err
		}
	}
	return err
}

func (s *showCall) printProof(res journal.Result) error {
	review, _ := findings.Parse(res.Output) // what is no review has no proof
	script, err := findings.ScriptOf(review, s.proof)
	if err != nil {
		return refusef("run %s: %w", res.Run, err)
	}
	_, err = fmt.Fprint(s.stdout, script)
	return err
}

// read folds the journal, and prints what is to be printed on the way.
func (s *showCall) read(ctx context.Context) error {
	view := s.traceView(s.stderr)
	seen := func(e journal.Event, changed []*journal.Span) error {
		if s.events {
			return s.printEvent(ctx, e)
		}
		if s.follow {
			for _, span := range changed {
				fmt.Fprint(s.stderr, view.Line(span))
			}
		}
		return nil
	}
	tick := time.NewTicker(250 * time.Millisecond)
	defer tick.Stop()
	// A run has no process for a moment after its start and after an answer.
	for stopped := 0; ; {
		if err := s.trace.Update(ctx, s.rt.Store(), seen); err != nil || !s.follow {
			return err
		}
		switch status := s.trace.Root.Status; {
		case status == journal.SpanRunning:
			stopped = 0
		case status == journal.SpanStopped && stopped < 2:
			stopped++
		default:
			return nil
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *showCall) printEvent(ctx context.Context, e journal.Event) error {
	e, err := e.Export(ctx, s.rt.Store(), s.trace.Run)
	if err != nil {
		return err
	}
	line, err := plainjson.Marshal(e)
	if err == nil {
		_, err = fmt.Fprintf(s.stdout, "%s\n", line)
	}
	return err
}

func (s *showCall) printSpan(ctx context.Context, view trace.View) error {
	var full struct {
		Span *journal.Span `json:"span"`
		journal.Detail
		Conversation []journal.Turn `json:"conversation,omitempty"`
	}
	var err error
	full.Span, err = s.findSpan()
	if err == nil {
		full.Detail, err = s.trace.Detail(ctx, s.rt.Store(), full.Span)
	}
	if err == nil && full.Span.Kind == journal.AgentSpan {
		full.Conversation, err = s.trace.Conversation(ctx, s.rt.Store(), full.Span)
	}
	if err != nil {
		return err
	}
	return s.printData(full, view.Span(full.Span, full.Detail, full.Conversation))
}

// findSpan returns the span with the key that was asked for, or else the only
// one whose key ends so.
func (s *showCall) findSpan() (*journal.Span, error) {
	var keys []string
	for span := range s.trace.Root.All() {
		if trace.Key(span) == s.span {
			return span, nil
		}
		if span.Key.EndsWith(journal.Key(s.span)) {
			keys = append(keys, string(span.Key))
		}
	}
	switch len(keys) {
	case 0:
		return nil, refusef("run %s has no span %q\n  A key joins the names on the way down the tree with slashes. See them with `%s`",
			s.trace.Run, s.span, s.style(nil).Command("show", s.trace.Run))
	case 1:
		return s.trace.Span(journal.Key(keys[0])), nil
	}
	return nil, refusef("%q is the end of %d keys. Give more of one, such as:\n  %s", s.span, len(keys), strings.Join(keys[:min(len(keys), 10)], "\n  "))
}

func (a *app) traceView(stream any) trace.View { return trace.View{Style: a.style(stream)} }
