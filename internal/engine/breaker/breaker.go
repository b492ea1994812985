// Package breaker tells when something has failed so often that it should be
// left alone for a while. What to do meanwhile is its caller's decision.
package breaker

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/record"
)

// maxStreaks is the size at which a set forgets the breakers that are not open.
const maxStreaks = 1024

// A Key says which breaker is meant.
type Key struct {
	// Name is what people know the thing by.
	Name string
	// Owner tells apart things of one name, such as the tools of two projects.
	Owner string
}

// A Set holds one breaker for each key. Its zero value has them all closed,
// and its methods may be called concurrently.
type Set struct {
	mu      sync.Mutex
	streaks map[Key]streak
}

type streak struct {
	failures int
	until    time.Time
}

// Open returns how much longer a breaker is open, or zero.
func (b *Set) Open(key Key) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return max(time.Until(b.streaks[key].until), 0)
}

// Succeeded closes a breaker.
func (b *Set) Succeeded(key Key) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.streaks, key)
}

// Failed counts a failure, and notes at s if that opens the breaker. After a
// cooldown, one more failure opens it again.
func (b *Set) Failed(s durable.Scope, key Key, policy spec.Recovery) {
	b.mu.Lock()
	defer b.mu.Unlock()
	st := b.streaks[key]
	st.failures++
	if st.failures >= policy.BreakerThreshold && !time.Now().Before(st.until) {
		st.until = time.Now().Add(policy.BreakerCooldown)
		s.Note(record.Note{Kind: record.NoteBreaker,
			Message: fmt.Sprintf("%s has failed %d times in a row, and is paused for %s", key.Name, st.failures, policy.BreakerCooldown)})
	}
	if b.streaks == nil {
		b.streaks = map[Key]streak{}
	}
	if len(b.streaks) >= maxStreaks {
		maps.DeleteFunc(b.streaks, func(_ Key, st streak) bool { return time.Now().After(st.until) })
	}
	b.streaks[key] = st
}
