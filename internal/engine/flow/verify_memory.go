package flow

import (
	"encoding/json"
	"fmt"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/text/plainjson"
)

// Remembering returns the step that a run's memory belongs to, or nil: the first of
// its workflow's own steps that verifies a diff. Any other reads everything each time.
func Remembering(p *spec.Program) *spec.Step {
	for _, step := range p.Workflows[p.Entry].Steps {
		if step.Verify != nil && step.Verify.Diff != nil {
			return step
		}
	}
	return nil
}

// PastOf returns what a review starts from, or nil if it has no memory.
func PastOf(change record.Change) (past *review.Past, err error) {
	if change.Past != nil {
		err = json.Unmarshal(change.Past, &past)
	}
	return past, err
}

// recall gives the review its memory, if the step is the one that has it.
func (t *trial) recall() (err error) {
	if t.step == Remembering(t.Program) {
		t.opts.Past, err = PastOf(t.change())
	}
	return err
}

// remember leaves the review's memory for the next one. Only the first round counts,
// since a maker's work may never be applied.
func (t *trial) remember(s durable.Scope) {
	if t.opts.Past == nil || t.remembered {
		return
	}
	t.remembered = true
	memory := t.review.Memory()
	value, _ := plainjson.Marshal(memory) // it always encodes
	s.Note(record.Note{Kind: record.NoteMemory, Value: value})
	if err := t.Remember(memory); err != nil {
		s.Note(record.Note{Kind: record.NoteGap, Message: fmt.Sprintf("the next review cannot start from this one: %v", err)})
	}
}
