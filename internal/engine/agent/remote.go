package agent

import (
	"context"
	"fmt"

	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/journal"
)

// maxRemoteAnswer is the size in bytes of the largest answer of a remote agent.
const maxRemoteAnswer = 8 << 20

// askRemote is the one turn of an agent that runs elsewhere. What it does there
// cannot be seen, so asking it is an outside write like any other.
func (a *session) askRemote(ctx context.Context, s durable.Scope) (*record.AgentResult, error) {
	name := tools.RemoteAgent + a.def.Name
	found, err := a.gate.Toolbox.Find(ctx, []string{name}, nil)
	if err != nil || len(found) == 0 {
		return nil, a.failure(journal.FailTool, fmt.Sprintf("there is no way to reach it: %v", err))
	}
	args, err := plainjson.Marshal(a.input)
	if err != nil {
		return nil, err
	}
	res, err := a.gate.Call(ctx, s, a.place.Caller(a.task.from.caller, maxRemoteAnswer), name, found[0], args)
	switch {
	case err != nil:
		return nil, err
	case res.Failed:
		return nil, a.fault(journal.FailAgent, "%s", res.Text)
	case len(res.Text) > maxRemoteAnswer:
		return nil, a.fault(journal.FailLimit, "gave an answer that is past the limit of %d MiB", maxRemoteAnswer>>20)
	}
	value, err := a.accept(withoutThinking(res.Text), false)
	if err != nil {
		return nil, a.fault(journal.FailContract, "gave an answer that does not meet its contract: %v", err)
	}
	output, err := plainjson.Marshal(value)
	return &record.AgentResult{Agent: a.def.Name, Output: output}, err
}
