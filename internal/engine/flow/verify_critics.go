package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/agent"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/meter"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/review/lessons"
	"github.com/convoke/convoke/journal"
)

// partBytes returns the size of the largest part that all of the critics can take.
func partBytes(ctx context.Context, pool *meter.Pool, p *spec.Program, critics []string, limits spec.Limits) (int, error) {
	least := math.MaxInt32
	for _, name := range critics {
		room, err := agent.Room(ctx, pool, p.Agents[name], limits)
		if err != nil {
			return 0, err
		}
		least = min(least, room)
	}
	return least, nil
}

// hearCritics has every critic report on every part. It returns the reports
// that it has, also when one is missing.
func (t *trial) hearCritics(ctx context.Context, s durable.Scope, parts []string) ([]review.Report, error) {
	var reports []review.Report
	var names []string
	for part := range parts {
		for _, critic := range t.terms.Critics {
			reports = append(reports, review.Report{Part: part, Critic: critic})
			names = append(names, inPart(critic, part, len(parts)))
		}
	}
	reports, err := durable.Fork(ctx, s, names, func(ctx context.Context, s durable.Scope, i int) (review.Report, error) {
		return t.hearCritic(ctx, s, reports[i], parts[reports[i].Part])
	})
	if f, ok := errors.AsType[*journal.Failure](err); ok && !byPerson(f) {
		err = &journal.Failure{Kind: journal.FailIncomplete, Agent: f.Agent, Message: f.Message}
	}
	return reports, err
}

// hearCritic fills in one report. A critic that was cut short fails the run,
// and starts again if that is resumed.
func (t *trial) hearCritic(ctx context.Context, s durable.Scope, report review.Report, part string) (review.Report, error) {
	task, place := t.criticTask(report.Critic, report.Part, part)
	for try := 1; ; try++ {
		at := s
		if try > 1 {
			at = s.Beside(strconv.Itoa(try))
		}
		out, err := t.judge(ctx, at, place, task)
		report.Output = out.Output
		report.Partial = out.Partial != ""
		report.Err = err
		if err != nil || !report.Partial {
			return report, err
		}
		cutShort := &journal.Failure{Kind: journal.FailLimit, Agent: report.Critic, Message: "was cut short, as it reached " + out.Partial}
		if err := durable.FailUnlessResumed(ctx, at, cutShort); err != nil {
			return report, err
		}
	}
}

// criticTask returns what a critic is asked about a part, and where it works.
func (t *trial) criticTask(name string, part int, material string) (agent.Task, agent.Place) {
	def := t.Program.Agents[name]
	paths := t.review.Paths(part)
	learnt := lessons.Prompt(t.Program.Lessons, name, paths)
	lens, question := review.SplitLens(def.Prompt)
	task := agent.Task{Agent: name, Subject: paths, Check: review.CheckReport}
	place := t.placeToRead(name, part)
	if t.terms.Quick {
		task.Brief = &agent.Brief{System: review.QuickPrompt(paths), Material: t.review.QuickMaterial(part), Lens: question + learnt}
		task.Short = &agent.ShortForm{
			Contract: review.QuickContract(paths),
			Expand:   func(reply any) any { return review.QuickReport(reply, paths) },
		}
		return task, place
	}
	task.Brief = &agent.Brief{System: review.CriticPrompt, Material: material, Lens: review.Lens(lens + learnt)}
	if len(def.Tools) > 0 && t.terms.Evidence && !t.change().NoFiles {
		task.Brief.Lens += t.allowance(name, place)
	}
	return task, place
}

// placeToRead returns the step's place, with limits that let an agent read every
// file of a part and still have its usual turns and tokens.
func (t *trial) placeToRead(name string, part int) agent.Place {
	place := t.Place
	if t.step.Verify.Diff != nil && t.terms.Evidence {
		files, size := t.review.Load(part)
		numbered := size + size/4 // read gives each line its number
		place.Limits = new(place.Limits.Grown(files, meter.Tokens(numbered), t.windows[name]))
	}
	return place
}

func (t *trial) allowance(name string, place agent.Place) string {
	limits := place.Limits.With(t.Program.Agents[name].Limits)
	return review.Allowance(min(limits.Turns, cmp.Or(t.Program.MaxTurns, limits.Turns)), limits.Tokens)
}

// readWindows finds the context size of each agent that reads a diff's parts.
func (t *trial) readWindows(ctx context.Context, s durable.Scope) (err error) {
	if t.step.Verify.Diff == nil || !t.terms.Evidence {
		return nil
	}
	t.windows, err = durable.Decide(ctx, s.Sub("windows"), func() (map[string]int, error) {
		windows := map[string]int{}
		for _, name := range append([]string{t.step.Verify.Integrator, t.terms.Prover}, t.terms.Critics...) {
			if def := t.Program.Agents[name]; def != nil {
				// A model that cannot be found fails its agent, which says so.
				windows[name], _ = t.Pool.Window(ctx, def.Models)
			}
		}
		return windows, nil
	})
	return err
}

// hearIntegrator holds the hearings, and applies their rulings.
func (t *trial) hearIntegrator(ctx context.Context, s durable.Scope, hearings []review.Hearing, parts int) error {
	integrator := t.step.Verify.Integrator
	names := make([]string, len(hearings))
	for i, h := range hearings {
		names[i] = inPart(integrator, h.Part, parts)
	}
	rulings, err := durable.Fork(ctx, s, names, func(ctx context.Context, s durable.Scope, i int) (json.RawMessage, error) {
		task := agent.Task{Agent: integrator, Brief: &agent.Brief{Material: hearings[i].Message}, Tolerant: true}
		out, err := t.judge(ctx, s, t.placeToRead(integrator, hearings[i].Part), task)
		if out.Error != nil {
			s.Note(record.Note{Kind: record.NoteGap, Message: fmt.Sprintf("findings stand unverified, as the integrator failed: %s", out.Error.Message)})
		}
		return out.Output, err
	})
	if err == nil {
		t.review.Rule(rulings)
	}
	return err
}

// hearAppeals takes each refuted P0 back to its critic.
func (t *trial) hearAppeals(ctx context.Context, s durable.Scope) error {
	if !t.terms.Evidence {
		return nil
	}
	appeals := t.review.Appeals()
	names := make([]string, len(appeals))
	for i, a := range appeals {
		names[i] = "reply-" + a.ID
	}
	replies, err := durable.Fork(ctx, s, names, func(ctx context.Context, s durable.Scope, i int) (json.RawMessage, error) {
		a := appeals[i]
		task, place := t.criticTask(a.Critic, a.Part, t.review.Material(a.Part))
		task.Brief.Lens = a.Question
		return dispensable(ctx, s, a.ID+" stands as disputed", func() (json.RawMessage, error) {
			out, err := t.judge(ctx, s.Sub(a.Critic), place, task)
			if out.Partial != "" {
				return nil, err // a critic that ran out of turns has withdrawn nothing
			}
			return out.Output, err
		})
	})
	if err != nil {
		return err
	}
	for i, a := range appeals {
		t.review.Reply(a.ID, replies[i])
	}
	return nil
}

// dispensable does work that a review can go on without. If the work fails, it
// notes the consequence and returns the zero value. A person's stop still holds.
func dispensable[T any](ctx context.Context, s durable.Scope, consequence string, work func() (T, error)) (T, error) {
	return durable.Decide(ctx, s, func() (T, error) {
		value, err := work()
		if f, ok := errors.AsType[*journal.Failure](err); ok && ctx.Err() == nil && !byPerson(f) {
			s.Note(record.Note{Kind: record.NoteGap, Message: fmt.Sprintf("%s: %v", consequence, f)})
			return *new(T), nil
		}
		return value, err
	})
}

func byPerson(f *journal.Failure) bool {
	return f.Kind == journal.FailBudget || f.Kind == journal.FailStopped
}

// judge runs a critic or the integrator, on a throwaway copy of the workspace.
func (t *trial) judge(ctx context.Context, s durable.Scope, place agent.Place, task agent.Task) (record.AgentResult, error) {
	place, discard := t.fork(s, place)
	defer discard()
	task.Judge = true
	task.NoTools = t.terms.Quick || t.change().NoFiles
	return t.agents.Run(ctx, s, place, task)
}

// inPart names an agent's position in a round.
func inPart(name string, part, parts int) string {
	if parts == 1 {
		return name
	}
	return string(journal.Key(record.PartSeries.Name(part + 1)).Sub(name))
}
