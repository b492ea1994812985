package review

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A review that starts from a [Memory] treats it as its round zero. The findings
// are carried into round one as they are carried between the rounds of a maker.

// A Past is the memory that a review starts from, with what has changed around it.
type Past struct {
	Memory Memory `json:"memory,omitzero"`
	// Reviewers is a digest of all that decides what critics find, apart from the
	// change and the house rules. If it differs, everything is read again.
	Reviewers string `json:"reviewers"`
	// Base is the commit that the change starts from.
	Base string `json:"base,omitempty"`
	// Tree stands for all of the project's files as the review finds them, if they hold the change.
	Tree string `json:"tree,omitempty"`
	// Borrowed says that the memory only resembles this work. Of its findings, just
	// those that are plainly about this change are taken.
	Borrowed bool `json:"borrowed,omitempty"`
	// Fresh has everything read again. Findings and dismissals still hold.
	Fresh bool `json:"fresh,omitempty"`
	// Mend holds the keys of the findings that the maker is to mend. With none, it
	// mends those that block.
	Mend []string `json:"mend,omitempty"`
}

// Unread returns the part of s that the critics of a review with these options
// would be given.
func Unread(s *Subject, tree *Tree, opts Options) *Subject {
	r := New(opts)
	r.recall(s, tree)
	unread, _ := s.unread(r.stillRead(s).Files)
	return unread
}

// recall takes up the memory, before the first round.
func (r *Review) recall(s *Subject, tree *Tree) {
	past := r.opts.Past
	if past == nil {
		return
	}
	m := past.Memory
	r.read = m.Read
	newCritic := slices.ContainsFunc(r.opts.Critics, func(name string) bool { return !slices.Contains(m.Read.Critics, name) })
	switch {
	case m.Damaged:
		r.forget("The memory of the last review is damaged")
	case past.Fresh, len(m.Read.Files) == 0:
		r.read = Reading{}
	case m.Read.Reviewers != past.Reviewers, newCritic:
		r.forget("The reviewers, their models, their lessons or the task have changed")
	case m.Read.Quick && !r.opts.Quick:
		r.forget("The last review was a quick one")
	}

	index := newIndex(s, tree)
	digests := s.digests()
	revisedFile := func(name string) bool {
		before, known := m.Read.Files[name]
		return known && !slices.Equal(before.Pieces, digests[name].Pieces)
	}
	sameFiles := past.Tree != "" && past.Tree == m.Tree // so the change differs only by the paths that are reviewed
	otherChange := m.Change != s.digest() || slices.ContainsFunc(slices.Collect(maps.Keys(digests)), revisedFile)
	mayBeFixedElsewhere := past.Fresh && past.Tree != "" && m.Tree != "" // as in a new base
	revised := !sameFiles && (otherChange || mayBeFixedElsewhere)
	for _, earlier := range m.Findings {
		if earlier.InChange && r.leavesOut(earlier.File) {
			earlier.Revised = earlier.Revised || revised
			r.leftOut = append(r.leftOut, earlier)
			continue
		}
		e := r.recalled(earlier)
		if e.program == "" {
			index.follow(&e.Finding)
			index.moveBelow(&e.Finding, earlier.Above)
		}
		isOtherCode := earlier.Adopted && index.above(e.File, e.Line) != earlier.Above
		if isOtherCode || r.hasLeft(index, earlier, e.Finding) {
			continue
		}
		moved := squeeze(e.Code) != squeeze(earlier.Code)
		e.revised = earlier.Revised || revised || moved
		if e.Evidence != Proven && (moved || past.Fresh || r.opts.RequireProof && !earlier.ProofRequired) {
			e.claimed = false
		}
		e.firm = !moved && !revisedFile(earlier.File) && (e.Verified || e.Disputed)
		if earlier.InChange && !s.has(earlier.File) {
			e.Proof = nil // it would fail for want of the file
		}
		r.entries = append(r.entries, e)
		e.ID = findingID(len(r.entries))
	}
	if len(r.leftOut) > 0 {
		r.Note(fmt.Sprintf("Earlier findings in files that this review leaves out do not count here: %s.", keysOf(r.leftOut)))
	}
}

func (r *Review) recalled(earlier Remembered) *entry {
	e := &entry{Finding: earlier.Finding, program: earlier.Program, claimed: earlier.Claimed}
	e.Critics = slices.Clone(e.Critics)
	e.Earlier = true
	e.rememberPlace(earlier.Above)
	e.chosen = slices.Contains(r.opts.Past.Mend, e.Key)
	// A maker may ask a person about a dispute, unless they have chosen what to mend.
	e.open = e.Disputed && len(r.opts.Past.Mend) == 0
	e.upheld = e.Disputed && !e.open
	e.appealed = e.Disputed
	return e
}

// hasLeft reports whether an earlier finding is no longer about the change, as when
// its code has been committed and the change is what came after. now is the finding
// as it is placed today.
func (r *Review) hasLeft(index *index, earlier Remembered, now Finding) bool {
	s := index.subject
	past := r.opts.Past
	if name, isCheck := checkOf(earlier.Program); isCheck && (s.Empty() || !slices.Contains(r.opts.Checks, name)) {
		return true // nothing would ever clear it, and its check finds it again if it is run
	}
	if earlier.Base == past.Base && (!past.Borrowed || s.has(now.File)) {
		return false
	}
	unmended := index.stillHas(now.File, earlier.Code)
	var left bool
	switch files := slices.Collect(maps.Keys(past.Memory.Read.Files)); {
	case earlier.Program != "":
		return past.Borrowed && !s.adds(now.File, now.Code)
	case earlier.Added && past.Borrowed:
		left = !s.adds(now.File, now.Code)
	case earlier.Added:
		// Code that is gone may only have moved to another file, so the integrator rules on it.
		left = unmended && !s.adds(now.File, now.Code)
	case earlier.InChange:
		left = !s.has(now.File) || past.Borrowed && now.Code == ""
	default: // any of the files may have caused it
		left = len(files) > 0 && !slices.ContainsFunc(files, s.has)
	}
	if left {
		// What was read may hold its cause, so the critics get the chance to find it again.
		r.read = Reading{}
		if !past.Borrowed && unmended {
			r.Note(fmt.Sprintf("The earlier finding %s (%s, %s) is not fixed, but is no longer part of the change.",
				now.Key, now.Severity, oneLine(now.File)))
		}
	}
	return left
}

func (r *Review) forget(why string) {
	r.read = Reading{}
	if !r.opts.Past.Borrowed {
		r.Note(why + ", so everything was read again.")
	}
}

// leavesOut reports whether the user has kept a path out of this review.
func (r *Review) leavesOut(name string) bool {
	return r.opts.LeavesOut != nil && r.opts.LeavesOut(name)
}

// stillRead returns what need not be read again for s. That is nothing if a file has
// left the change, since any other may have relied on it.
func (r *Review) stillRead(s *Subject) Reading {
	present := setOf(s.Paths())
	read := r.readSoFar()
	for name := range read.Files {
		name = strings.TrimRight(name, "\n")
		if !present[name] && !r.leavesOut(name) {
			return Reading{}
		}
	}
	return read
}

// readSoFar returns what the critics have read, this round included if it is complete.
func (r *Review) readSoFar() Reading {
	if r.opts.Past == nil || r.phase != ruled || len(r.missing) > 0 {
		return r.read
	}
	read := r.read
	read.Reviewers = r.opts.Past.Reviewers
	read.Files = r.subject.digests()
	for name, digest := range r.read.Files {
		if _, here := read.Files[name]; !here && r.leavesOut(name) {
			read.Files[name] = digest
		}
	}
	if len(r.parts) > 0 {
		read.Critics = r.opts.Critics
		read.Quick = read.Quick || r.opts.Quick
	}
	return read
}

// Memory returns what the next review of this work should start from. It may be
// called at any point: a round that is not complete has marked nothing as read.
func (r *Review) Memory() Memory {
	past := cmp.Or(r.opts.Past, new(Past))
	if r.subject == nil {
		return past.Memory
	}
	m := Memory{Change: r.subject.digest(), Read: r.readSoFar(), Findings: slices.Clone(r.leftOut)}
	if r.rounds <= 1 { // so no maker has changed them
		m.Tree = past.Tree
	}
	m.Cleared = slices.Clone(past.Memory.Cleared[max(len(past.Memory.Cleared)-maxCleared, 0):])
	for _, e := range r.entries {
		if e.state != standing && (e.state != dismissed || e.dismissal == nil) {
			if e.Earlier && (e.state == fixed || e.state == dismissed) {
				m.Cleared = append(m.Cleared, e.Key)
			}
			continue
		}
		f := e.finding()
		f.ID = ""
		f.Earlier = false
		f.Quote = cmp.Or(f.Quote, f.Code) // a bare line number would not outlast an edit
		m.Findings = append(m.Findings, Remembered{
			Finding:       f,
			Program:       e.program,
			Base:          past.Base,
			InChange:      r.subject.has(f.File) && !r.leavesOut(f.File),
			Added:         r.subject.adds(f.File, f.Code),
			Removed:       r.subject.changes('-', f.File, f.Code) && !r.subject.adds(f.File, f.Code),
			Above:         r.index.above(f.File, f.Line),
			Blob:          r.blobFor(e),
			Claimed:       e.claimed && len(r.missing) == 0,
			ProofRequired: r.opts.RequireProof,
			Revised:       e.revised,
		})
	}
	for _, d := range past.Memory.Dismissals {
		holds := slices.ContainsFunc(r.entries, func(e *entry) bool { return e.dismissal != nil && *e.dismissal == d })
		if holds || slices.ContainsFunc(r.leftOut, func(f Remembered) bool { return f.Key == d.Key }) {
			m.Dismissals = append(m.Dismissals, d)
		}
	}
	return m
}

// NeedsMaker reports whether a maker has work to do after this round.
func (r *Review) NeedsMaker() bool {
	return slices.ContainsFunc(r.entries, func(e *entry) bool { return r.isForMaker(e) && (e.chosen || r.blocks(e)) })
}

// isForMaker reports whether the maker is told of a finding. If a person has chosen
// some, those are the chosen ones and any that the maker has brought about.
func (r *Review) isForMaker(e *entry) bool {
	if e.state != standing {
		return false
	}
	if past := r.opts.Past; past != nil && len(past.Mend) > 0 && e.round <= 1 {
		return e.chosen
	}
	return e.Severity != P2 || r.opts.FailOn == P2
}

func keysOf(findings []Remembered) string {
	var keys []string
	for _, f := range findings {
		keys = append(keys, fmt.Sprintf("%s (%s)", f.Key, f.Severity))
	}
	return strings.Join(keys, ", ")
}
