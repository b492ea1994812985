package review

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/text"
)

const (
	// memoryFormat starts an encoded memory. One of another format counts as damaged.
	memoryFormat = "1_"
	// maxMemory bounds a memory once it is unpacked.
	maxMemory  = 32 << 20
	maxCleared = 100
)

// A Memory is what one review leaves for the next review of the same work: the
// findings that stand, and digests of what the critics have read. Its text is
// masked. The zero value knows nothing.
type Memory struct {
	Findings   []Remembered `json:"findings,omitempty"`
	Dismissals []Dismissal  `json:"dismissals,omitempty"`
	// Cleared holds the keys of the latest findings that were fixed or refuted.
	Cleared []string `json:"cleared,omitempty"`
	// Change is a digest of the whole change that was reviewed.
	Change string `json:"change,omitempty"`
	// Tree is the [Past.Tree] of that review.
	Tree string  `json:"tree,omitempty"`
	Read Reading `json:"read,omitzero"`
	// Damaged says that there was a memory, and that it could not be read.
	Damaged bool `json:"damaged,omitempty"`
}

// A Remembered is a finding that stood at the end of a review. One that a person
// has dismissed is among them, since it stands again if its code changes.
type Remembered struct {
	Finding
	// Program is the check, analyser or scan that reported it, if one did.
	Program string `json:"program,omitempty"`
	// Base is the commit that the change started from.
	Base string `json:"base,omitempty"`
	// InChange says that critics read its file, and Added that the change adds its code.
	InChange bool `json:"in_change,omitempty"`
	Added    bool `json:"added,omitempty"`
	// Removed says that its code is what the change removes.
	Removed bool `json:"removed,omitempty"`
	// Above is a digest of the line above its code, which tells that from the same code elsewhere.
	Above string `json:"above,omitempty"`
	// Adopted says that it comes from a review of another kind, so it counts only if Above fits.
	Adopted bool `json:"adopted,omitempty"`
	// Blob is for [Dismissal.Blob].
	Blob string `json:"blob,omitempty"`
	// Claimed says that the prover has had it. Only if ProofRequired is it sure that
	// the prover answered, since other reviews go on through an outage.
	Claimed       bool `json:"claimed,omitempty"`
	ProofRequired bool `json:"proof_required,omitempty"`
	// Revised says that the work has changed since the integrator last ruled on it.
	Revised bool `json:"revised,omitempty"`
}

// Encode returns m as URL-safe text of at most limit bytes. To fit, it leaves out
// Cleared, proofs, then long text, then what was read, and last the mildest findings. So a
// finding is only ever lost together with the record that its code was read.
func (m Memory) Encode(limit int) string {
	m.Findings = slices.Clone(m.Findings)
	for _, shrink := range []func(){func() { m.Cleared = nil }, m.dropProofs, m.clipText, func() { m.Read = Reading{} }} {
		if encoded := m.pack(); len(encoded) <= limit {
			return encoded
		}
		shrink()
	}
	slices.SortStableFunc(m.Findings, func(a, b Remembered) int { return cmp.Compare(a.Severity, b.Severity) })
	for {
		encoded := m.pack()
		switch {
		case len(encoded) <= limit:
			return encoded
		case len(m.Findings) > 0:
			m.Findings = m.Findings[:len(m.Findings)*3/4]
		case len(m.Dismissals) > 0:
			m.Dismissals = m.Dismissals[:len(m.Dismissals)*3/4]
		default:
			return encoded
		}
	}
}

func (m *Memory) dropProofs() {
	for i := range m.Findings {
		m.Findings[i].Proof = nil
	}
}

func (m *Memory) clipText() {
	for i := range m.Findings {
		f := &m.Findings[i]
		f.Issue = text.Clip(f.Issue, 3*issuePrefix)
		f.Exploit = ""
		f.Fix = text.Clip(f.Fix, 200)
		f.Reason = text.Clip(f.Reason, 200)
		f.Suggestion = nil
		f.Tested = false
	}
}

func (m Memory) pack() string {
	data, _ := json.Marshal(m) // it holds plain values
	return compress(data)
}

func compress(data []byte) string {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, _ = w.Write(data) // a buffer takes everything
	_ = w.Close()
	return memoryFormat + base64.RawURLEncoding.EncodeToString(packed.Bytes())
}

// DecodeMemory reads what [Memory.Encode] wrote. With an error it returns a memory
// that is Damaged, from which a review reads everything again and says why.
func DecodeMemory(encoded string) (Memory, error) {
	m, err := unpack(strings.TrimSpace(encoded))
	if err != nil {
		return Memory{Damaged: true}, fmt.Errorf("the memory of the last review is damaged: %w", err)
	}
	return m, nil
}

func unpack(encoded string) (m Memory, err error) {
	packed, ok := strings.CutPrefix(encoded, memoryFormat)
	if !ok {
		return m, errors.New("its format is unknown")
	}
	r, err := zlib.NewReader(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(packed)))
	if err != nil {
		return m, err
	}
	// Reading to the end checks the checksum.
	data, err := io.ReadAll(io.LimitReader(r, maxMemory+1))
	if err != nil {
		return m, err
	}
	if len(data) > maxMemory {
		return m, errors.New("it is too large")
	}
	if err := json.Unmarshal(data, &m); err != nil {
		return m, err
	}
	for _, f := range m.Findings {
		if !f.canBeRemembered() || len(f.Critics) == 0 {
			return m, errors.New("a finding lacks its key, source or severity")
		}
	}
	return m, nil
}

// canBeRemembered reports whether f has a key and a severity. A finding that is
// made from a dismissal may not, and would make the whole memory unreadable.
func (f Finding) canBeRemembered() bool {
	return f.Key != "" && f.Severity.isValid()
}

// Merge joins the memories of reviews that ran side by side. Every finding of
// either stands, and nothing counts as read unless both read the same.
func Merge(a, b Memory) Memory {
	merged := Memory{
		Findings:   slices.Clone(a.Findings),
		Dismissals: slices.Concat(a.Dismissals, b.Dismissals),
		Cleared:    slices.Concat(a.Cleared, b.Cleared),
		Damaged:    a.Damaged || b.Damaged,
	}
	for _, f := range b.Findings {
		i := slices.IndexFunc(merged.Findings, func(other Remembered) bool { return other.Key == f.Key })
		if i < 0 {
			merged.Findings = append(merged.Findings, f)
		} else if f.Severity < merged.Findings[i].Severity {
			merged.Findings[i] = f
		}
	}
	if a.Change == b.Change {
		merged.Change = a.Change
	}
	if a.Tree == b.Tree {
		merged.Tree = a.Tree
	}
	if reflect.DeepEqual(a.Read, b.Read) {
		merged.Read = a.Read
	}
	return merged
}

// Adopt adds the critics' findings in other that m lacks and whose code s adds, or removes. It passes
// over those that one of the newer memories has cleared, or whose file one has read.
func (m *Memory) Adopt(other Memory, s *Subject, newer []Memory) {
	for _, f := range other.Findings {
		known := slices.ContainsFunc(m.Findings, func(own Remembered) bool { return own.Key == f.Key })
		settled := slices.ContainsFunc(newer, func(n Memory) bool {
			_, read := n.Read.Files[f.File]
			return read || slices.Contains(n.Cleared, f.Key)
		})
		if !known && !settled && f.Program == "" && f.isPartOf(s) {
			f.Revised = f.Revised || other.Change != s.digest()
			f.Adopted = true
			m.Findings = append(m.Findings, f)
		}
	}
}

// Resembles reports whether m seems to be about the same work as s, though it was
// kept under another name, as after a branch is renamed.
func (m Memory) Resembles(s *Subject) bool {
	for name, now := range s.digests() {
		known := setOf(m.Read.Files[name].Pieces)
		if slices.ContainsFunc(now.Pieces, func(piece string) bool { return known[piece] }) {
			return true
		}
	}
	return slices.ContainsFunc(m.Findings, func(f Remembered) bool { return f.isPartOf(s) })
}

// isPartOf reports whether s does to the finding's code what its own change did.
func (f Remembered) isPartOf(s *Subject) bool {
	return f.Added && s.adds(f.File, f.Code) || f.Removed && s.changes('-', f.File, f.Code)
}
