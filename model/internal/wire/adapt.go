package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/provider/dialect"
	"github.com/convoke/convoke/model"
)

// Generate implements [model.Model]. If the server refuses a feature that has a safe
// substitute, and so does no work, the request goes again with the substitute. A
// change is remembered for the model once it has led to a reply.
func (s *Server) Generate(ctx context.Context, r *model.Request) (model.Reply, error) {
	if s.problem != nil {
		return model.Reply{}, s.explain(ctx, s.problem)
	}
	first := s.abilities.of(r.Model)
	a := &adaptation{ability: first, fixed: s.abilities.fixed}
	for {
		t, body, err := s.encode(r, a.ability)
		if err != nil {
			return model.Reply{}, s.explain(ctx, err)
		}
		reply, err := s.exchange(ctx, r, t, body)
		if err == nil {
			if len(a.notes) > 0 && s.abilities.learn(r.Model, first, a.ability) {
				reply.Adapted = a.notes
			}
			return reply, nil
		}
		if !s.adapt(a, r, body, err) {
			return model.Reply{}, err
		}
	}
}

// An ability is what a server takes for one model.
type ability struct {
	dialect.Features
	maxOutput int // zero unless the server has named a limit
}

// limit returns the tokens that a reply may have, if the caller allows so many.
func (a ability) limit(asked int) int { return min(asked, cmp.Or(a.maxOutput, asked)) }

// An adaptation is the changes that one call has made to a model's ability. Each
// feature changes at most once, and so does the limit, so a call ends.
type adaptation struct {
	ability
	fixed   dialect.Features
	lowered bool
	notes   []string
}

// adapt changes a in the way that err asks for, and reports whether there is one.
func (s *Server) adapt(a *adaptation, r *model.Request, refused []byte, err error) bool {
	e, ok := errors.AsType[*model.Error](err)
	// Some servers give a refusal the status of a crash, and OpenRouter that of a missing model.
	if !ok || !e.Unbilled || !slices.Contains([]model.Class{model.Rejected, model.Unavailable, model.NotFound, model.TooLong}, e.Class) {
		return false
	}
	words := strings.TrimPrefix(e.Message, s.base.Host)
	lowerLimit := dialect.ReplyLimit
	if e.Class == model.TooLong {
		lowerLimit = dialect.ShareOfContext
	}
	if limit := lowerLimit(words, a.limit(r.MaxOutput)); limit > 0 && !a.lowered {
		a.maxOutput = limit
		a.lowered = true
		a.notes = append(a.notes, fmt.Sprintf("max_output: %d, since %s", limit, e.Message))
		return true
	}
	if e.Class == model.TooLong {
		return false
	}
	trial := *r
	trial.Memo = nil // the refused body lies in the memo's buffer
	for _, feature := range a.Refused(words) {
		changed := ability{a.Features ^ feature, a.maxOutput}
		if a.fixed.Has(feature) {
			continue
		}
		if _, body, err := s.encode(&trial, changed); err != nil || bytes.Equal(body, refused) {
			continue // this request does not use the feature
		}
		a.ability = changed
		a.fixed |= feature
		a.notes = append(a.notes, fmt.Sprintf("features: {%s: %t}, since %s", feature.Names()[0], changed.Has(feature), e.Message))
		return true
	}
	return false
}

// An abilityTable holds the ability of each model of one server.
type abilityTable struct {
	dialect dialect.Dialect
	// fixed are the features that the options set, and on those of them that are on.
	fixed, on dialect.Features

	mu     sync.Mutex
	models map[string]ability
}

func (t *abilityTable) configure(o model.Options, host string) error {
	t.models = map[string]ability{}
	t.dialect = cmp.Or(dialect.Dialect(o.Dialect), dialect.OfHost(host))
	if !slices.Contains(dialect.All(), t.dialect) {
		return fmt.Errorf("there is no dialect %q. The dialects are %v", o.Dialect, dialect.All())
	}
	for name, on := range o.Features {
		feature := dialect.Feature(name)
		if feature == 0 {
			return fmt.Errorf("there is no feature %q. The features are %v", name, dialect.FeatureNames())
		}
		t.fixed |= feature
		if on {
			t.on |= feature
		}
	}
	return nil
}

func (t *abilityTable) of(name string) ability {
	t.mu.Lock()
	defer t.mu.Unlock()
	a, ok := t.models[name]
	if !ok {
		a.Features = t.dialect.Features(name)&^t.fixed | t.on
		t.models[name] = a
	}
	return a
}

// learn applies to a model what one call changed. It reports whether that is news,
// since calls that start together are all refused.
func (t *abilityTable) learn(name string, before, after ability) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	known := t.models[name]
	changed := before.Features ^ after.Features
	t.models[name] = ability{known.Features&^changed | after.Features&changed, cmp.Or(after.maxOutput, known.maxOutput)}
	return t.models[name] != known
}
