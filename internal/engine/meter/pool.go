package meter

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/convoke/convoke/internal/engine/breaker"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/provider/media"
	"github.com/convoke/convoke/model"
)

// An Endpoint is a model, with what the meter must know about it.
type Endpoint struct {
	Model model.Model
	// Name is the provider's own name for the model.
	Provider, Name string
	// Cloud names the cloud that serves it, if one does.
	Cloud string
	Info  model.Info
	// RPM and Concurrency bound the calls to the provider, unless zero.
	RPM, Concurrency int
	// Caches says that the provider caches the prefixes of prompts.
	Caches bool
	// Settings, if not nil, returns those to send for an agent that has these.
	Settings func(agent model.Settings) model.Settings
}

// Traffic holds the providers' rate limiters and the models' circuit breakers. All
// the runs of a process share it, whatever their settings. Its zero value is ready
// for use.
type Traffic struct {
	breakers breaker.Set
	limiters sync.Map // service to *providerLimiter
}

// A Pool is the models of one configuration. Its functions take PROVIDER/MODEL,
// and are called for every attempt, concurrently.
type Pool struct {
	*Traffic
	Open func(ctx context.Context, name string) (Endpoint, error)
	// Service identifies the provider of a model. Pools that give the same answer
	// share that provider's rate limiter and its models' breakers.
	Service func(name string) string
	// Vision says how a model takes files. It is called only when there are some.
	Vision func(ctx context.Context, name string) media.Vision
}

func (p *Pool) breaker(name string) breaker.Key {
	return breaker.Key{Name: name, Owner: p.Service(name)}
}

// cooldownLeft returns how much longer the named model's breaker is open, or zero.
func (p *Pool) cooldownLeft(name string) time.Duration { return p.breakers.Open(p.breaker(name)) }

// A providerLimiter bounds the concurrency and the rate of calls to one provider.
type providerLimiter struct {
	slots *durable.Slots
	pace  *rate.Limiter
}

// enter waits until the named model's provider may be sent another call.
func (p *Pool) enter(ctx context.Context, name string, e Endpoint) (leave func(), err error) {
	service := p.Service(name)
	found, ok := p.limiters.Load(service)
	if !ok {
		pace := rate.Inf
		if e.RPM > 0 {
			pace = rate.Limit(e.RPM) / 60
		}
		found, _ = p.limiters.LoadOrStore(service, &providerLimiter{durable.NewSlots(e.Concurrency), rate.NewLimiter(pace, 1)})
	}
	l := found.(*providerLimiter)
	if err := l.slots.Take(ctx); err != nil {
		return nil, err
	}
	if !durable.Sleep(ctx, l.pace.Reserve().Delay()) {
		l.slots.Give()
		return nil, context.Cause(ctx)
	}
	return l.slots.Give, nil
}

// Window returns the smallest context size among models, or zero if none is known.
func (p *Pool) Window(ctx context.Context, models []string) (int, error) {
	window := 0
	for _, name := range models {
		e, err := p.Open(ctx, name)
		if err != nil {
			return 0, err
		}
		if size := e.Info.Context; size > 0 && (window == 0 || size < window) {
			window = size
		}
	}
	return window, nil
}
