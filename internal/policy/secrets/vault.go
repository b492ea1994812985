package secrets

import (
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"sync"
)

// A vault holds what the masks of one run stand for.
type vault struct {
	Options

	mu      sync.RWMutex
	byMask  map[string]*entry
	byValue map[string]*entry
	// locked holds the stored masks that no key of this machine opens.
	locked map[string]bool
	// known holds the distinctive values whose masks the run has shown. They are
	// masked wherever they turn up again. The rest of byValue was only looked at,
	// as by a search that did not match.
	known Values
}

// An entry is one mask. If it was already text when it arrived, as in a page
// that quotes one, its value is the mask itself.
type entry struct {
	mask, kind, value string
	// origins says where it came from, and for each place whether that is stored.
	origins map[string]bool
}

func newVault(o Options) *vault {
	if o.Keys == nil {
		o.Keys = func() ([]Key, error) { return []Key{NewKey()}, nil }
	}
	o.Keys = sync.OnceValues(o.Keys)
	return &vault{Options: o, byMask: map[string]*entry{}, byValue: map[string]*entry{}, locked: map[string]bool{}}
}

func (v *vault) entry(mask string) *entry {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.byMask[mask]
}

// Empty reports whether the run has no masks so far.
func (m *Masker) Empty() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.byMask) == 0 && len(m.locked) == 0
}

// Locked reports whether a mask's value is stored, but under a key that this machine lacks.
func (m *Masker) Locked(mask string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.locked[mask]
}

func (v *vault) findKnown(text string) []Span {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return append(v.Configured.find(text), v.known.find(text)...)
}

// maskFor returns the mask of a value that came from origin.
func (v *vault) maskFor(value, kind, origin string) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	e := v.byValue[value]
	if e == nil {
		key := Key{}
		if keys, err := v.Keys(); err == nil { // Seal reports the error, and so nothing with this mask is stored or sent
			key = keys[0]
		}
		mask := ""
		for mask == "" || v.byMask[mask] != nil && v.byMask[mask].value != mask { // two values may have one digest
			mask = MaskStart + kind + ":" + hex.EncodeToString(key.digest("mask", mask+value))[:idLength] + "]"
		}
		e = v.insert(mask, kind, strings.Clone(value))
	}
	e.cameFrom(origin)
	return e.mask
}

func (v *vault) insert(mask, kind, value string) *entry {
	e := &entry{mask: mask, kind: strings.Clone(kind), value: value, origins: map[string]bool{}}
	v.byMask[mask] = e
	if value != mask {
		v.byValue[value] = e
	}
	delete(v.locked, mask)
	return e
}

func (e *entry) cameFrom(origin string) {
	if _, noted := e.origins[origin]; !noted {
		e.origins[origin] = false
	}
}

// noteQuoted takes note of a mask that stood in a text before it was masked. One
// of the run's own gains no origin by that, or a tool could be made to echo a
// mask, and so to be given its value.
func (v *vault) noteQuoted(mask, origin string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	e := v.byMask[mask]
	if e == nil && !v.locked[mask] {
		mask = strings.Clone(mask)
		e = v.insert(mask, "", mask)
	}
	if e != nil && e.value == mask {
		e.cameFrom(origin)
	}
}

// learn has a value masked wherever it turns up from now on.
func (v *vault) learn(e *entry) {
	if e.value != e.mask && e.kind != kindDerived && distinctive(e.value) {
		v.known.add(e.value, e.kind)
	}
}

// A Sealed is an entry as a store keeps it. Only its ID can be read without the key.
type Sealed struct {
	ID   string
	Data []byte
}

// A [Sealed] has its mask as its ID, followed by this much of a digest of its origin.
const originLength = 16

// sealedEntry is what a [Sealed] holds. The value need not be UTF-8.
type sealedEntry struct {
	Kind   string `json:"kind"`
	Value  []byte `json:"value"`
	Origin string `json:"origin,omitempty"`
}

// Seal returns what a store still lacks of the masks in texts, which are about
// to be stored. From then on their values are masked wherever they turn up.
func (m *Masker) Seal(texts ...string) (sealed []Sealed, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, mask := range MasksOf(strings.Join(texts, "\n")) {
		e := m.byMask[mask]
		if e == nil {
			continue
		}
		for origin, stored := range e.origins {
			if stored {
				continue
			}
			keys, err := m.Keys()
			if err != nil {
				return nil, err
			}
			id := mask + hex.EncodeToString(keys[0].digest("origin", origin))[:originLength]
			plain, _ := json.Marshal(sealedEntry{e.kind, []byte(e.value), origin}) // these always encode
			sealed = append(sealed, Sealed{id, keys[0].seal(id, plain)})
			e.origins[origin] = true
			m.learn(e)
		}
	}
	return sealed, nil
}

// Unsent says that a store did not take what was sealed last. Since a store
// skips what it has, every value is then simply sealed again on its next use.
func (m *Masker) Unsent() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range m.byMask {
		for origin := range e.origins {
			e.origins[origin] = false
		}
	}
}

// Open takes in what a store holds for the run. A value that none of the keys
// opens is locked: see [Masker.Locked].
func (m *Masker) Open(sealed []Sealed) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range sealed {
		keys, err := m.Keys()
		if err != nil {
			return err
		}
		mask := s.ID[:max(len(s.ID)-originLength, 0)]
		e := m.byMask[mask]
		var opened sealedEntry
		if !slices.ContainsFunc(keys, func(k Key) bool { return json.Unmarshal(k.open(s.ID, s.Data), &opened) == nil }) {
			if e == nil {
				m.locked[mask] = true
			}
			continue
		}
		if e == nil || e.value == mask && string(opened.Value) != mask {
			e = m.insert(mask, opened.Kind, string(opened.Value))
		}
		e.origins[opened.Origin] = true
		m.learn(e)
	}
	return nil
}
