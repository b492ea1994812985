package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/eval"
	"github.com/convoke/convoke/internal/app/report/findings"
	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review/lessons"
	"github.com/convoke/convoke/journal"
)

// A listedLesson is a lesson with where it stands.
type listedLesson struct {
	lessons.Lesson
	Status lessons.Status `json:"status"`
}

func (l listedLesson) String() string {
	if l.Status == lessons.Quarantined {
		return plain.Line(l.ID) + "  in quarantine\n"
	}
	head := fmt.Sprintf("%s  %s · %s · %s · run %s, %s · case %s", l.ID, l.Status, l.Critic, strings.Join(l.Paths, ", "), l.Run, l.Date, l.Eval)
	return plain.Line(head) + "\n    " + plain.Line(l.Text) + "\n"
}

func (a *app) lessonsCommand() *cobra.Command {
	list := a.lessonCommand("lessons", "List, propose and curate lessons", a.listLessons)
	list.AddCommand(
		a.lessonCommand("learn RUN", "Propose a lesson for each confirmed finding of a run", a.learnLessons),
		a.lessonCommand("accept ID", "Let a proposed lesson into its critic's prompt",
			func(_ context.Context, f lessons.Folder, id string) ([]listedLesson, string, error) {
				l, err := f.Accept(id)
				if err != nil {
					return nil, "", refusef("%w", err)
				}
				return []listedLesson{{l, lessons.Accepted}}, "", nil
			}),
		a.lessonCommand("quarantine ID", "Take a lesson out of use",
			func(_ context.Context, f lessons.Folder, id string) ([]listedLesson, string, error) {
				if err := f.Quarantine(id); err != nil {
					return nil, "", refusef("%w", err)
				}
				return []listedLesson{{lessons.Lesson{ID: id}, lessons.Quarantined}}, "", nil
			}),
	)
	return list
}

// lessonCommand returns a command that prints the lessons that do returns, and then its advice.
func (a *app) lessonCommand(use, short string, do func(context.Context, lessons.Folder, string) ([]listedLesson, string, error)) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: takes(strings.Fields(use)[1:]...)}
	a.addJSONFlag(cmd)
	cmd.RunE = a.onProject(func(ctx context.Context, p *engine.Project, args []string) error {
		root, err := os.OpenRoot(p.Dir())
		if err != nil {
			return err
		}
		defer root.Close()
		listed, advice, err := do(ctx, lessons.Folder{Project: root}, argAt(args, 0))
		if err != nil {
			return err
		}
		var text strings.Builder
		for _, l := range listed {
			text.WriteString(l.String())
		}
		return a.printData(append([]listedLesson{}, listed...), text.String()+advice)
	})
	return cmd
}

func (a *app) listLessons(_ context.Context, f lessons.Folder, _ string) (listed []listedLesson, advice string, err error) {
	for _, status := range []lessons.Status{lessons.Accepted, lessons.Proposed, lessons.Quarantined} {
		found, faults := f.List(status)
		for _, l := range found {
			listed = append(listed, listedLesson{l, status})
		}
		for _, fault := range faults {
			fmt.Fprintf(a.stderr, "%s/%s\n", lessons.Dir, plain.Block(fault.Error()))
		}
	}
	switch {
	case listed == nil:
		advice = "There are no lessons. Propose some from a review with `convoke lessons learn RUN`.\n"
	case lessons.Off(a.getenv):
		advice = "\nCONVOKE_LESSONS is off, so no prompt gets any of these.\n"
	}
	return listed, advice, nil
}

func (a *app) learnLessons(ctx context.Context, f lessons.Folder, run string) (listed []listedLesson, advice string, err error) {
	err = a.withRuntime(ctx, func(rt *engine.Runtime) error {
		learnt, err := lessonsOf(ctx, rt, run)
		if err != nil {
			return a.explain(run, err)
		}
		if len(learnt) == 0 {
			return refusef("run %s has no confirmed P0 or P1 finding to learn from", run)
		}
		if _, _, err := eval.Add(ctx, rt, run, run); err != nil && !errors.Is(err, eval.ErrExists) {
			return err
		}
		for _, l := range learnt {
			status, _ := f.Find(l.ID)
			l.Eval = run
			if status == "" {
				status = lessons.Proposed
				if err := f.Propose(l); err != nil {
					return err
				}
			}
			listed = append(listed, listedLesson{l, status})
		}
		return nil
	})
	return listed, fmt.Sprintf("\nWord each as a rule in %s/%s, then run: %s\n", lessons.Dir, lessons.Proposed, a.style(nil).Command("lessons", "accept", "ID")), err
}

// lessonsOf returns what each verify step of a run teaches, as of its last round.
func lessonsOf(ctx context.Context, rt *engine.Runtime, run string) (all []lessons.Lesson, err error) {
	var steps []journal.Key
	learnt := map[journal.Key][]lessons.Lesson{}
	for e, err := range rt.Events(ctx, run, 0) {
		if err != nil {
			return nil, err
		}
		if e.Kind != journal.Noted {
			continue
		}
		note, err := journal.Decode[record.Note](e)
		if err != nil {
			return nil, err
		}
		if note.Kind == record.NoteRound {
			found, _ := findings.Parse(note.Value) // a round's value is a review
			found.Findings = found.Undismissed(rt.Dismissals(ctx, found))
			step := e.Key.Parent().Parent() // a note lies in its round, and that in its step
			steps = append(steps, step)
			learnt[step] = lessons.Learn(found, run, e.Time)
		}
	}
	slices.Sort(steps)
	for _, step := range slices.Compact(steps) {
		all = append(all, learnt[step]...)
	}
	return all, nil
}
