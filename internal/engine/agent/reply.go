package agent

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

const maxRepairs = 2

// valueStart matches a reply that begins with its JSON.
var valueStart = regexp.MustCompile("^\\s*[{[`]")

// A ShortForm is a form of reply that takes fewer tokens than an agent's contract.
// The model is asked for this form, and a reply in the full one is taken too.
type ShortForm struct {
	// Contract is not written into the system prompt, which must describe it.
	Contract *expr.Contract
	// Expand turns a value of Contract into one of the agent's contract.
	Expand func(value any) any
}

// conclude ends the agent with a reply that meets its contract, or asks for a
// repair. limit names what makes this turn the last, if anything does.
func (a *session) conclude(reply model.Reply, limit string) (*record.AgentResult, error) {
	said := withoutThinking(reply.Message.Text)
	value, err := a.accept(said, reply.Stop == model.Length)
	if err == nil {
		end := &record.AgentResult{Agent: a.def.Name, Partial: a.used.partial}
		if reply.Stop == model.Length && end.Partial == "" {
			end.Partial = "the limit on the length of a reply"
		}
		end.Output = a.task.from.answers.Output.Encode(value)
		return end, nil
	}
	why := text.Head(err.Error(), 2000)
	if reply.Stop == model.Length {
		why = "it is too long, and was cut off at the limit on a reply (limits.output, or the model's max_output)"
	}
	a.used.repairs++
	switch {
	case limit != "":
		return nil, a.fault(journal.FailContract, "reached %s without a reply that meets its contract: %s", limit, why)
	case a.used.repairs > maxRepairs:
		return nil, a.fault(journal.FailContract, "gave no reply that meets its contract, after %d repairs: %s", maxRepairs, why)
	}
	a.used.saidNothing = a.used.repairs == 1 && strings.TrimSpace(said) == ""
	if a.used.saidNothing {
		a.tell(emptyTurn)
	} else {
		a.tell(fmt.Sprintf(repairTurn, why))
	}
	return nil, nil
}

// accept returns the value of a final reply, if the agent's task can use it.
func (a *session) accept(reply string, cutOff bool) (any, error) {
	contract := a.task.from.answers.Output
	if cutOff && contract != nil && !valueStart.MatchString(reply) {
		return nil, errors.New("it ends before its answer") // any JSON in it may be a draft
	}
	value, err := read(reply, contract)
	if short := a.task.Short; err != nil && short != nil {
		if value, err = read(reply, short.Contract); err == nil {
			value, err = contract.Validate(short.Expand(value))
		}
	}
	if err == nil {
		_, err = a.gate.FilesIn(value, contract.Type())
	}
	if err == nil && a.task.Check != nil {
		err = a.task.Check(contract.Encode(value))
	}
	return value, err
}

// read returns the value of a final reply. Without a contract, that is its text.
func read(text string, contract *expr.Contract) (any, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("it is empty")
	}
	if contract == nil {
		return map[string]any{"text": text}, nil
	}
	value, err := findJSON(text, contract.Type())
	if err != nil {
		return nil, err
	}
	return contract.Validate(contract.Mend(value))
}
