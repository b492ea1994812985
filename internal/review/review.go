package review

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Options fix a review's terms for all of its rounds.
type Options struct {
	// Criteria is any JSON value that says what the subject should achieve.
	Criteria json.RawMessage
	// Task, the Description of a pull request and the commit Messages reach the
	// critics word for word.
	Task, Description string
	Messages          []string
	// FailOn is the least severity that blocks. Empty means P0.
	FailOn Severity
	// RequireProof lets only proven and reported findings block.
	RequireProof bool
	// Quick leaves new findings without a ruling.
	Quick bool
	// Critics must each report on every part. Their order numbers the findings.
	Critics []string
	// PartBytes and MaxParts bound the text of one part, and their number.
	PartBytes, MaxParts int
	// Checks names the checks that each round runs.
	Checks []string
	// Dismissals hold beside those of the memory.
	Dismissals []Dismissal
	// Past is nil for a review that has no memory, and reads all of every round.
	Past *Past
	// LeavesOut, if set, reports whether the user has kept a path out of the review.
	LeavesOut func(name string) bool
}

// A Review is the state of one verify step. A round goes through these calls:
//
//  1. Begin
//  2. Check or Analyse for each check, and Recheck for each that is Proven
//  3. Collect, then Rule
//  4. Reply for each of the Appeals
//  5. Prove for those Claims that could be proven
//  6. Settle for each Dispute
//
// It is not safe for concurrent use: gather the agents' replies, then hand them
// over together.
type Review struct {
	opts    Options
	entries []*entry // F1, F2, ...
	rounds  int
	keys    map[string]int // how many findings have each identity
	notes   []string

	dismissals []Dismissal
	read       Reading      // what need not be read again
	leftOut    []Remembered // earlier findings in files that this review leaves out

	// The present round.
	phase    phase
	subject  *Subject
	brief    brief
	parts    []part
	partial  bool // the parts leave out what was read before
	index    *index
	edits    edits
	pending  [][]*entry // the findings that await a ruling, for each call of the integrator
	reviewed []string
	missing  []string
}

type phase int

const (
	begun phase = iota
	collected
	ruled
)

// An entry is a finding with what the rules know about it.
type entry struct {
	Finding
	state   state
	round   int    // in which it was raised, or 0 for an earlier review
	part    int    // at whose hearing it is judged
	program string // the check, analyser or scan that reported it, if one did
	late    bool   // a P0 raised on something that an earlier round let pass
	open    bool   // disputed, and not yet settled
	upheld  bool
	rival   *entry // the finding that demands the opposite
	// refutation is the integrator's, of a P0.
	refutation string
	// appealed and claimed say that it has gone to its critic again, and to the prover.
	appealed, claimed bool
	// proofFails and proofSucceeds say how its proof came out on the present work.
	proofFails, proofSucceeds bool
	// revised says that the work has changed since the last ruling on it.
	revised bool
	// firm says that an earlier review let it stand, and that its file is as it was.
	firm      bool
	chosen    bool       // by a person, for the maker to mend
	dismissal *Dismissal // a person's, if one holds
	// lastSeen is the finding as it was in the last version that had its code.
	lastSeen Finding
	// formerLine and formerAbove are its line and [Remembered.Above] in the version before this one.
	formerLine  int
	formerAbove string
}

type state int

const (
	standing state = iota
	merged
	dismissed
	fixed
	// expected is a dismissed finding that no critic of this review has raised.
	expected
)

func (e *entry) finding() Finding {
	f := e.Finding
	f.Critics = slices.Clone(f.Critics)
	return f
}

// isCarried reports whether e is looked for in each new version. A program reports its own anew.
func (e *entry) isCarried() bool { return e.state == standing && e.program == "" }

// rememberPlace notes where e is, before it is looked for in a new version.
func (e *entry) rememberPlace(above string) {
	if e.Anchored {
		e.lastSeen = e.Finding
	}
	e.formerLine = e.Line
	e.formerAbove = above
}

// New returns a review before its first round.
func New(opts Options) *Review {
	r := &Review{opts: opts, keys: map[string]int{}, dismissals: opts.Dismissals}
	if opts.Past != nil {
		r.dismissals = slices.Concat(opts.Past.Memory.Dismissals, opts.Dismissals)
	}
	return r
}

// Begin starts a round on the subject's present version. It returns one message
// per part: every critic gets each, after CriticPrompt and before its lens. After
// an error no round has begun. The tree is nil if there are no files.
func (r *Review) Begin(s *Subject, tree *Tree) ([]string, error) {
	if r.rounds == 0 {
		r.recall(s, tree)
	}
	read := r.stillRead(s)
	shown, wide := s.unread(read.Files)
	b := newBrief(s, r.opts)
	size := r.opts.PartBytes - b.reserved()
	parts, err := split(shown, size, r.opts.MaxParts)
	if err != nil {
		return nil, err
	}
	// Whole functions are left out if they would take another part.
	indexed := s
	if wideParts, err := split(wide, size, len(parts)); err == nil {
		indexed = s.widened()
		parts = wideParts
	}
	if r.subject != nil {
		r.edits = compare(r.subject, s)
		for _, e := range r.entries {
			e.rememberPlace(r.index.above(e.File, e.Line))
		}
	}
	r.rounds++
	r.phase = begun
	r.subject = s
	r.brief = b
	r.parts = parts
	r.read = read
	r.partial = shown.size() < s.size()
	r.index = newIndex(indexed, tree)
	r.pending = nil
	r.reviewed = nil
	r.missing = nil
	r.carryAll()
	r.report(scanner, scanner, "The change no longer adds it.", cmp.Or(s.survey, new(Survey)).Found)
	messages := make([]string, len(parts))
	for i, p := range parts {
		messages[i] = r.Material(i)
		_, cut := b.fitRules(p.first)
		for _, source := range cut {
			r.Note("The critics did not get all of the rules in " + source + ". Shorten them, or move each to the folder that it is about.")
		}
	}
	return messages, nil
}

// carryAll brings the findings so far into a new round. Dismissals are applied
// afresh, since they lapse when the code changes.
func (r *Review) carryAll() {
	var carried []*entry
	for _, e := range r.entries {
		if e.state == dismissed && e.dismissal != nil {
			e.state = standing
			e.dismissal = nil
		}
		if e.isCarried() {
			r.carry(e)
			carried = append(carried, e)
		}
	}
	r.separateTwins(carried)
	r.applyDismissals()
	if r.rounds == 1 {
		r.expectDismissed()
	}
}

// carry finds a standing finding again in a new version, and picks its hearing.
func (r *Review) carry(e *entry) {
	r.index.follow(&e.Finding)
	r.index.moveBelow(&e.Finding, e.formerAbove)
	if r.rounds > 1 {
		e.revised = len(r.edits.paths) > 0
		e.firm = e.firm && !r.edits.paths[e.File]
	}
	e.part = 0
	seen := false
	for i, p := range r.parts {
		if first, ok := p.first[e.File]; ok && (!seen || first <= e.Line) {
			e.part = i
			seen = true
		}
	}
}

func (r *Review) add(f Finding) *entry {
	f.ID = findingID(len(r.entries) + 1)
	f.Key = r.newKey(f)
	e := &entry{Finding: f, round: r.rounds}
	r.entries = append(r.entries, e)
	return e
}

func findingID(n int) string { return "F" + strconv.Itoa(n) }

// newKey returns a key that no finding of this review has. It leaves out line
// numbers and a model's own words, which change from one review to the next.
func (r *Review) newKey(f Finding) string {
	about := cmp.Or(squeeze(f.Code), f.Issue)
	if f.Evidence == Reported {
		about += f.Issue
	}
	identity := strings.Join([]string{f.File, f.Critics[0], about}, "\x00")
	for {
		r.keys[identity]++
		sum := sha256.Sum256(fmt.Append(nil, identity, r.keys[identity]))
		if key := hex.EncodeToString(sum[:4]); !r.isFromEarlier(key) {
			return key
		}
	}
}

// isFromEarlier reports whether an earlier review has given out a key.
func (r *Review) isFromEarlier(key string) bool {
	for _, e := range r.entries {
		if e.round > 0 {
			break // those of earlier reviews come first
		}
		if e.Key == key {
			return true
		}
	}
	return slices.ContainsFunc(r.leftOut, func(f Remembered) bool { return f.Key == key })
}

// entry returns the finding with an id that this review gave out.
func (r *Review) entry(id string) *entry {
	return r.entries[slices.IndexFunc(r.entries, func(e *entry) bool { return e.ID == id })]
}

// Note adds a line to what the result tells its reader.
func (r *Review) Note(line string) {
	if !slices.Contains(r.notes, line) {
		r.notes = append(r.notes, line)
	}
}

// Paths returns the paths that one of this round's parts shows.
func (r *Review) Paths(part int) []string {
	if part >= len(r.parts) { // the maker has undone the change
		return nil
	}
	return slices.Sorted(maps.Keys(r.parts[part].first))
}

// Load returns how many files a part shows, and how many bytes an agent would
// take in if it read the part and each of them.
func (r *Review) Load(part int) (files, size int) {
	paths := r.Paths(part)
	for _, name := range paths {
		size += r.subject.facts(name).Size
	}
	return len(paths), size + len(r.Material(part))
}
