package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/convoke/convoke/builtin"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

const (
	// trialBudget must cover reservations, which are many times what a trial costs.
	trialBudget = model.Dollar / 4
	trialTime   = 3 * time.Minute

	// Providers cache no prefix shorter than 1,024 tokens, and on some models 4,096.
	// So the prompt is padded, as far as paddingCost pays for.
	leastPadding = 1000
	mostPadding  = 4200
	paddingCost  = model.Dollar * 3 / 1000
)

// A modelTrial is one run of the agent "doctor", which must call a tool and
// give back the number that it got.
type modelTrial struct {
	name    string
	number  int
	padding int // tokens
	called  atomic.Bool
	adapted []string // what the server refused, and was not sent again
	// uncounted says that a reply came without its numbers of tokens.
	uncounted bool
	result    journal.Result
}

// tryModel is a real run, so it sends what any run would, through the meter and the gate.
func (p *Project) tryModel(ctx context.Context, scratch, name string) []Trial {
	ctx, cancel := context.WithTimeoutCause(ctx, trialTime, fmt.Errorf("it did not finish in %s", trialTime))
	defer cancel()
	t := &modelTrial{name: name, number: 1000 + rand.N(9000)}
	err := t.run(ctx, p, scratch)
	if err == nil && t.result.Error != nil && !t.called.Load() && !ownFailure(t.result.Error) {
		err = errors.New(t.result.Error.Message)
	}
	connection := Trial{Subject: name, Feature: "connection", Health: Healthy, USD: t.result.Usage.USD}
	if err != nil {
		connection.Health = Broken
		connection.Detail = err.Error()
		if errors.Is(err, ErrNoKey) {
			connection.Subject = "models"
		}
		return []Trial{connection}
	}
	connection.Detail = fmt.Sprintf("%d calls in %.1f s, for %s", t.result.Usage.Calls, t.result.Elapsed.Seconds(), t.result.Usage.USD)
	trials := []Trial{connection, t.tools(), t.typedOutput(), t.caching()}
	if t.uncounted {
		trials = append(trials, Trial{Subject: name, Feature: "usage", Health: Warning,
			Detail: "the server counts no tokens, so each call is charged the most that it could cost"})
	}
	for _, change := range t.adapted {
		trials = append(trials, Trial{Subject: name, Feature: "request", Health: Warning, Detail: change})
	}
	return trials
}

func (t *modelTrial) watch(_ string, e journal.Event) {
	if e.Kind == journal.Finished && e.Op == journal.Model {
		out, _ := journal.Decode[record.Outcome[record.ModelResult]](e) // the run has just written it
		t.adapted = append(t.adapted, out.Value.Adapted...)
		t.uncounted = t.uncounted || out.Error == nil && out.Value.Usage == nil
	}
}

// ownFailure reports whether a model answered, and the answers were the trouble.
func ownFailure(f *journal.Failure) bool {
	return f.Kind == journal.FailAgent || f.Kind == journal.FailContract || f.Kind == journal.FailLimit || f.Kind == journal.FailLoop
}

func (t *modelTrial) run(ctx context.Context, p *Project, scratch string) error {
	dir, err := os.MkdirTemp(scratch, "model")
	if err != nil {
		return err
	}
	definitions, _ := fs.Sub(builtin.Doctor, "doctor") // the name is valid
	lookup := tool.Func("lookup", "Gives the number.", tool.Read, func(context.Context, struct{}) (string, error) {
		t.called.Store(true)
		return fmt.Sprint("The number is ", t.number), nil
	})
	// The run gets a store of its own, and none of the user's settings but the models.
	rt, err := Open(ctx, Options{Dir: dir, Definitions: definitions, Tools: []tool.Tool{lookup}, Watch: t.watch,
		Getenv: func(name string) string { return map[string]string{"XDG_STATE_HOME": dir}[name] }})
	if err != nil {
		return err
	}
	defer rt.Close()
	rt.project.catalog = p.catalog
	rt.project.config.Models = p.config.Models

	if info, err := p.price(t.name); err == nil && info.CacheRead < info.Input { // the run reports an error
		t.padding = min(int(paddingCost*1e6/max(info.Input, info.CacheWrite)), mostPadding)
	}
	if t.padding < leastPadding {
		t.padding = 0
	}
	// A space and a digit are a token each.
	input := map[string]any{"padding": strings.Repeat(" 7", t.padding/2)}
	t.result, err = rt.Run(ctx, "doctor", input, WithModel(t.name), WithBudget(trialBudget))
	if err == nil && t.result.Status == journal.StatusWaiting {
		return fmt.Errorf("a trial could cost more than %s, so it was stopped", trialBudget)
	}
	return err
}

func (t *modelTrial) tools() Trial {
	trial := Trial{Subject: t.name, Feature: "tools", Health: Healthy}
	if !t.called.Load() {
		trial.Health = Broken
		trial.Detail = "it was asked to call a tool, and did not. `convoke review --quick` needs none."
		if t.result.Error != nil && t.result.Error.Kind == journal.FailAgent {
			trial.Detail = t.result.Error.Message
		}
	}
	return trial
}

func (t *modelTrial) typedOutput() Trial {
	trial := Trial{Subject: t.name, Feature: "typed output", Health: Healthy}
	var out struct{ Number int }
	switch {
	case t.result.Error != nil:
		trial.Health = Broken
		trial.Detail = t.result.Error.Message
	case t.result.Decode(&out) == nil && t.called.Load() && out.Number != t.number:
		trial.Health = Broken
		trial.Detail = fmt.Sprintf("the tool gave %d, and the reply has %d. The server may drop tool results.", t.number, out.Number)
	}
	return trial
}

func (t *modelTrial) caching() Trial {
	trial := Trial{Subject: t.name, Feature: "caching", Health: Untried}
	switch usage := t.result.Usage; {
	case usage.CachedTokens > 0:
		trial.Health = Healthy
		trial.Detail = fmt.Sprintf("%d tokens were read from the cache", usage.CachedTokens)
	case t.padding == 0:
		trial.Detail = "it saves no money here, or a trial would cost too much"
	case t.uncounted:
		trial.Detail = "the server does not count it"
	case usage.Calls < 2:
		trial.Detail = "there was no second call"
	default:
		trial.Health = Warning
		trial.Detail = fmt.Sprintf("nothing of a prompt of about %d tokens was read from a cache. "+
			"The model may cache only longer ones, or a gateway may drop the markers.", usage.InputTokens/usage.Calls)
	}
	return trial
}
