package spec

import (
	"math"

	"github.com/convoke/convoke/model"
)

// The values at which a bound stops growing. JSON can still carry MaxCalls exactly.
const (
	MaxCalls int64     = 1 << 53
	maxUSD   model.USD = math.MaxInt64 / 2
)

// A Bound is the most that a shape allows, with retries and delegates, before
// the budget cuts it.
type Bound struct {
	MaxCalls int64 `json:"max_calls"`
	// MaxUSD is nil if a model's price is not known.
	MaxUSD *model.USD `json:"max_usd"`
}

// A cost is a Bound while it is being worked out. Its arithmetic saturates.
type cost struct {
	calls    int64
	usd      model.USD
	unpriced bool
}

func (c cost) plus(d cost) cost {
	return cost{min(c.calls+d.calls, MaxCalls), min(c.usd+d.usd, maxUSD), c.unpriced || d.unpriced}
}

// or returns the cost of doing one of c and d.
func (c cost) or(d cost) cost {
	return cost{max(c.calls, d.calls), max(c.usd, d.usd), c.unpriced || d.unpriced}
}

func (c cost) times(n int) cost {
	if n <= 0 {
		return cost{}
	}
	return cost{product(c.calls, int64(n), MaxCalls), product(c.usd, model.USD(n), maxUSD), c.unpriced}
}

func product[T ~int64](a, n, most T) T {
	if a > most/n {
		return most
	}
	return a * n
}

func (c cost) bound() Bound {
	if c.unpriced {
		return Bound{MaxCalls: c.calls}
	}
	return Bound{c.calls, &c.usd}
}
