package meter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

const (
	// longestWait is the most that a run waits for a provider. If the provider asks
	// for a longer wait, the run stops, and can be resumed.
	longestWait = 2 * time.Minute
	// longestCall ends a stream that trickles for ever, unless limits.time is longer.
	longestCall = 30 * time.Minute
)

// unsent is the failure of an attempt that was interrupted before it went out.
// It costs nothing, and uses up no retry.
const unsent model.Class = "interrupted"

// A turn holds the state that the attempts at one [Call] share.
type turn struct {
	*Meter
	Call
	scope durable.Scope

	model      int // the index of the model in use
	failures   int // of that model
	failedAt   time.Time
	retryAfter time.Duration
	endpoint   Endpoint
	maxOutput  int
	tooLong    string // the complaint of an earlier model, if the prompt did not fit it
	asTold     bool   // the last intent holds this very conversation
}

// owns reports whether a stored call is this one. Its text may differ, since today's
// guards and secrets apply on a resume. But notes are never taken for an answer.
func (t *turn) owns(stored record.ModelIntent) bool {
	c := t.Conversation
	if stored.Told == nil { // format 1
		return stored.Agent == c.agent
	}
	t.asTold = stored.Hash == c.hash(t.NoTools, t.Prose)
	return stored.Agent == c.agent && stored.Told.Prose == t.Prose
}

func (t *turn) begin(ctx context.Context, _ durable.Attempt[record.ModelIntent]) (record.ModelIntent, error) {
	for t.hasFallback() && (t.Pool.cooldownLeft(t.Models[t.model]) > 0 || t.checkFiles(ctx) != nil) {
		t.fallBack()
	}
	name := t.Models[t.model]
	// With nothing to fall back on, an open breaker holds new calls back. A call
	// that is already retrying keeps to its own bounded schedule, and so finds
	// out when the model is well again.
	until := time.Now().Add(t.policy.BreakerCooldown)
	for t.failures == 0 && t.Pool.cooldownLeft(name) > 0 && time.Now().Before(until) {
		if !durable.Sleep(ctx, min(t.Pool.cooldownLeft(name), time.Second)) {
			return record.ModelIntent{}, context.Cause(ctx)
		}
	}
	var err error
	if t.endpoint, err = t.Pool.Open(ctx, name); err != nil {
		return record.ModelIntent{}, t.failure(model.NotFound, err.Error())
	}
	if err := t.checkFiles(ctx); err != nil {
		return record.ModelIntent{}, t.failure(model.Rejected, err.Error())
	}
	c := t.Conversation
	output := t.Limits.Output
	if t.MoreRoom {
		output = t.Limits.MostOutput()
	}
	t.maxOutput = replyRoom(t.endpoint.Info, output, c.Estimate())
	intent := record.ModelIntent{
		Agent:    c.agent,
		Model:    name,
		Hash:     c.hash(t.NoTools, t.Prose),
		Told:     c.told(t.NoTools, t.Prose),
		Reserved: t.endpoint.Info.Worst(t.maxInput(ctx, name), t.maxOutput),
	}
	t.asTold = true
	return intent, nil
}

// replyRoom returns the most tokens that a reply may have. Some servers refuse
// a request whose prompt and reply together could pass the context size.
func replyRoom(info model.Info, limit, prompt int) int {
	if info.MaxOutput > 0 {
		limit = min(limit, info.MaxOutput)
	}
	if info.Context > 0 {
		limit = min(limit, max(info.Context-prompt-prompt/8, info.Context/8))
	}
	return limit
}

// apply keeps track of the model in use, and of its failures.
func (t *turn) apply(p durable.Progress[record.ModelIntent]) {
	for t.Models[t.model] != p.Intent.Model && t.hasFallback() {
		t.fallBack()
	}
	if p.Failure != nil && model.Class(p.Failure.Kind) != unsent {
		t.failures++
		t.failedAt = p.Failed
	}
	if p.Failure != nil && model.Class(p.Failure.Kind) == model.TooLong {
		t.tooLong = p.Failure.Message
	}
}

func (t *turn) attempt(ctx context.Context, intent record.ModelIntent) (record.ModelResult, error) {
	res, err := t.send(ctx, intent)
	if err == nil {
		t.Live.Finish(res.Message.Text)
	} else {
		t.Live.Withdraw()
	}
	return *res, err
}

func (t *turn) send(ctx context.Context, intent record.ModelIntent) (*record.ModelResult, error) {
	res := &record.ModelResult{Model: intent.Model}
	began := t.stagger(ctx, intent.Model)
	defer began()
	leave, err := t.Pool.enter(ctx, intent.Model, t.endpoint)
	if err != nil {
		return res, t.failure(unsent, "the call was not sent")
	}
	defer leave()

	req := t.Conversation.request(t.NoTools, t.Prose)
	req.Run = t.scope.Run()
	req.Key = string(t.scope.Key())
	req.Model = t.endpoint.Name
	req.MaxOutput = t.maxOutput
	req.Settings = t.Settings
	if t.endpoint.Settings != nil {
		req.Settings = t.endpoint.Settings(t.Settings)
	}
	req.Began = began
	if t.Live != nil {
		req.OnText = t.Live.Add
	}
	bounded, cancel := context.WithTimeout(ctx, max(t.Limits.Time, longestCall))
	defer cancel()
	start := time.Now()
	reply, err := generate(bounded, t.endpoint.Model, req)
	res.Took = time.Since(start)
	res.USD = intent.Reserved
	switch {
	case err != nil && ctx.Err() != nil:
		return res, context.Cause(ctx)
	case err != nil && bounded.Err() != nil:
		return res, t.failed(res, &model.Error{Class: model.Timeout, Message: fmt.Sprintf("the reply was not over after %s", res.Took.Round(time.Second))})
	case err != nil:
		return res, t.failed(res, err)
	}
	res.Reply = reply
	return res, t.answered(res)
}

// generate calls a model, which may be a program's own and break the rules of [model.Model].
func generate(ctx context.Context, m model.Model, req *model.Request) (reply model.Reply, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("it panicked: %v", p)
		}
	}()
	reply, err = m.Generate(ctx, req)
	for i, call := range reply.Message.Calls {
		if len(call.Args) > 0 && !json.Valid(call.Args) {
			reply.Message.Calls[i].Args = json.RawMessage("{}")
			reply.Message.Calls[i].Malformed = true
		}
	}
	return reply, err
}

// answered completes the outcome of an attempt that got a reply.
func (t *turn) answered(res *record.ModelResult) error {
	t.Pool.breakers.Succeeded(t.Pool.breaker(res.Model))
	res.Tokens = t.Conversation.growth(res.Reply)
	if res.Usage != nil {
		res.USD = t.endpoint.Info.Cost(*res.Usage)
	}
	res.Reason = t.mask(res.Reason)
	for i, change := range res.Adapted {
		res.Adapted[i] = t.mask(change)
	}
	if len(res.Adapted) > 0 {
		t.scope.Note(record.Note{Kind: record.NoteAdapted, Agent: t.Conversation.agent,
			Message: fmt.Sprintf("%s is now called as if config.yaml gave it %s", res.Model, strings.Join(res.Adapted, "; and "))})
	}
	if res.Stop == model.Refusal && t.hasFallback() {
		return t.failure(model.Rejected, res.Model+" declined to answer. "+cmp.Or(res.Reason, res.Message.Text))
	}
	if t.Conversation.wasCut(res.Usage) {
		return t.failure(model.TooLong, fmt.Sprintf(cutPrompt, res.Model, res.Usage.Prompt(), t.Conversation.Estimate()))
	}
	return nil
}

const cutPrompt = `%[1]s read only %[2]d tokens of a prompt of about %[3]d: its server cut the rest off
  Raise the server's context size (OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for llama.cpp), then resume.
  Or say what it holds in config.yaml, so that new runs split their work: models: {%[1]s: {context: %[2]d}}`

// failed completes the outcome of an attempt that ended in err.
func (t *turn) failed(res *record.ModelResult, err error) error {
	e, ok := errors.AsType[*model.Error](err)
	if !ok {
		e = &model.Error{Class: model.Rejected, Message: err.Error()}
	}
	if e.Unbilled {
		res.USD = 0
	}
	message := res.Model + ": " + e.Message
	t.retryAfter = e.RetryAfter
	switch e.Class {
	case model.TooLong:
		t.tooLong = t.mask(message)
	case model.RateLimited, model.Rejected: // the model itself is well
	case model.Unavailable, model.Timeout, model.Auth, model.Quota, model.NotFound:
		t.Pool.breakers.Failed(t.scope, t.Pool.breaker(res.Model), t.policy)
	}
	// Once no model is left to try, a prompt that was too long for one is compacted.
	if t.tooLong != "" && !t.hasFallback() && !t.retries(e.Class, t.failures+1) {
		res.TooLong = t.tooLong
		return nil
	}
	if e.RetryAfter > longestWait {
		message += fmt.Sprintf("\n  The provider asks for no calls until %s. Resume the run then.", time.Now().Add(e.RetryAfter).UTC().Format("2006-01-02 15:04:05 MST"))
	}
	return t.failure(e.Class, message)
}

func (t *turn) failure(class model.Class, message string) *journal.Failure {
	return &journal.Failure{Kind: journal.FailureKind(class), Agent: t.Conversation.agent, Message: t.mask(message)}
}

// again retries a transient failure after a wait, and otherwise falls back.
func (t *turn) again(ctx context.Context, f *journal.Failure) bool {
	if model.Class(f.Kind) == unsent {
		return true
	}
	retry := t.retries(model.Class(f.Kind), t.failures)
	if t.hasFallback() && (!retry || t.Pool.cooldownLeft(t.Models[t.model]) > 0) {
		t.fallBack()
		return true
	}
	return retry && durable.SleepAfter(ctx, t.failedAt, backoff(t.policy.ModelWait, t.failures, t.retryAfter))
}

// retries reports whether a model is tried again after so many failures, the last of this class.
func (t *turn) retries(class model.Class, failures int) bool {
	return class.Transient() && failures <= t.policy.ModelRetries && t.retryAfter <= longestWait
}

// backoff returns the wait after the nth failure: what the server asked for,
// or else first, doubling. Jitter only adds, so no wait is shorter than told.
func backoff(first time.Duration, n int, asked time.Duration) time.Duration {
	wait := asked
	if wait == 0 {
		wait = min(first<<min(n-1, 16), max(first, longestWait))
	}
	return wait + rand.N(wait/4+1)
}

func (t *turn) hasFallback() bool { return t.model < len(t.Models)-1 }

func (t *turn) fallBack() {
	t.model++
	t.failures = 0
	t.retryAfter = 0
}
