package flow

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/meter"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/workspace"
)

// ParseDiff reads a diff, and skips what the base marks as generated unless
// review.yaml includes it.
func ParseDiff(diff string, change record.Change, settings review.Settings) (*review.Subject, error) {
	generated := slices.DeleteFunc(slices.Clone(change.Generated), func(name string) bool { return review.Matches(settings.Include, name) })
	subject, err := review.ParseDiff(diff, generated, settings.Bulk(change.Exclude))
	if err != nil {
		return nil, err
	}
	var omitted []review.Skip
	for _, name := range slices.Sorted(maps.Keys(change.Omitted)) {
		omitted = append(omitted, review.Skip{File: name, Reason: change.Omitted[name]})
	}
	subject.Omit(omitted)
	subject.MarkNotUTF8(change.NotUTF8)
	return subject, nil
}

// Survey surveys a diff for a critic with so much room.
func Survey(subject *review.Subject, tree *review.Tree, change record.Change, settings review.Settings, room int) (*review.Survey, error) {
	return review.NewSurvey(subject, tree, review.SurveyOptions{
		Settings:  settings,
		Vendored:  change.Vendored,
		Exclude:   change.Exclude,
		Quoted:    change.Quoted,
		RuleFiles: change.Rules,
		Room:      room,
	})
}

// Fits reports why a verify step could not take a surveyed subject, before a run starts.
func Fits(ctx context.Context, pool *meter.Pool, p *spec.Program, step *spec.Step, limits spec.Limits, subject *review.Subject, tree *review.Tree, o review.Options) error {
	for _, critic := range step.Verify.Critics {
		o.Critics = append(o.Critics, critic.Name)
	}
	o.MaxParts = limits.Parts
	var err error
	if o.PartBytes, err = partBytes(ctx, pool, p, o.Critics, limits); err != nil {
		return err
	}
	_, err = review.New(o).Begin(subject, tree)
	return err
}

// survey returns a diff without its bulk, with what its brief needs, and the
// files that it leaves. An artifact has neither.
func (t *trial) survey(ctx context.Context, s durable.Scope, v version) (*review.Subject, *review.Tree, error) {
	ws := t.view.Workspace
	if t.step.Verify.Diff == nil || v.Empty() && t.review.Result().Rounds == 0 || ws == nil || !t.terms.Evidence {
		return v.Subject, nil, nil
	}
	tree, err := t.tree(ctx, ws)
	if err != nil {
		return nil, nil, err
	}
	survey, err := durable.Decide(ctx, s.Sub("survey"), func() (*review.Survey, error) {
		change := v.change
		if t.Creation.Change == nil {
			// The rules are those that the run began with, whatever its maker has done to them.
			start := ws.Fork(string(s.Key()))
			start.Restore(workspace.State(*t.Creation.Workspace))
			original, err := t.tree(ctx, start)
			if err != nil {
				return nil, err
			}
			change.Rules = review.RuleFiles(original, v.Paths())
		}
		survey, err := Survey(v.Subject, tree, change, v.settings, t.opts.PartBytes)
		// A file that an interruption kept from being read must not be stored as absent.
		return survey, cmp.Or(ctx.Err(), workspaceFailure(err))
	})
	if err != nil {
		return nil, nil, err
	}
	return v.Surveyed(survey), tree, nil
}

func (t *trial) tree(ctx context.Context, ws *workspace.Workspace) (*review.Tree, error) {
	files, err := ws.Files(ctx)
	if err != nil {
		return nil, workspaceFailure(err)
	}
	tree := &review.Tree{Files: files, Mask: t.Gate.Masker.Text}
	if t.terms.Quick {
		return tree, nil // its critics cannot follow a use up
	}
	tree.Search = func(words []string) (uses []review.Use, err error) {
		lines, err := ws.Search(ctx, words)
		for _, l := range lines {
			uses = append(uses, review.Use{Path: l.Path, Number: l.Number, Text: l.Text})
		}
		return uses, err
	}
	return tree, nil
}
