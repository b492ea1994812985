package review

// A Severity says how bad a finding is. The worse sorts first.
type Severity string

// The severities.
const (
	P0 Severity = "P0"
	P1 Severity = "P1"
	P2 Severity = "P2"
)

func (s Severity) isValid() bool { return s == P0 || s == P1 || s == P2 }

// Evidence says what a finding rests on.
type Evidence string

// The kinds of evidence, strongest first.
const (
	// Proven means that Convoke ran the proof. It failed on the change, and
	// succeeded on the base or with the proof's own fix.
	Proven Evidence = "proven"
	// Reported means that a program found it: a check, an analyser or the scan.
	Reported Evidence = "reported"
	// Confirmed means that the integrator read the code and agreed.
	Confirmed Evidence = "confirmed"
	// Unverified means that only a critic's claim supports it.
	Unverified Evidence = "unverified"
)

// A Finding is one defect.
type Finding struct {
	// ID numbers the finding within one review, as F1, F2 and so on.
	ID string `json:"id"`
	// Key is made from the file, the code and the source of the finding, so it
	// stays the same when lines move. Later reviews of the same work keep it.
	Key      string   `json:"key,omitempty"`
	Severity Severity `json:"severity"`
	File     string   `json:"file,omitempty"`
	Line     int      `json:"line,omitempty"`
	// EndLine is the last line of an anchored finding.
	EndLine int `json:"end_line,omitempty"`
	// Code is the text of the lines from Line to EndLine. If the finding is
	// about removed lines, it holds those.
	Code string `json:"code,omitempty"`
	// Quote is the code as the critic gave it, or the output of a failed check.
	Quote   string `json:"quote,omitempty"`
	Issue   string `json:"issue"`
	Exploit string `json:"exploit,omitempty"`
	Fix     string `json:"fix"`
	// Suggestion is text to put in place of the lines from Line to EndLine.
	// Empty text deletes them.
	Suggestion *string `json:"suggestion,omitempty"`
	// Tested says that the proof succeeded with the suggestion applied.
	Tested   bool     `json:"tested,omitempty"`
	Evidence Evidence `json:"evidence,omitempty"`
	// Proof is set if the finding is proven.
	Proof *Proof `json:"proof,omitempty"`
	// Critics names its sources. A check is "check:NAME", and the scan for
	// credentials and executables is "scan".
	Critics []string `json:"critics"`
	// Anchored says that File and Line are a true place, and not only the
	// critic's claim. A fixed finding has the place where its code last stood.
	Anchored bool `json:"anchored"`
	// Verified says that the evidence is more than a critic's claim.
	Verified bool `json:"verified"`
	Disputed bool `json:"disputed"`
	// Advice marks a finding that is severe enough to block, and does not because
	// the review requires proof.
	Advice bool `json:"advice,omitempty"`
	// Earlier says that an earlier review of the same work raised it.
	Earlier bool `json:"earlier,omitempty"`
	// DismissedBy names the person who dismissed it, if one did.
	DismissedBy string `json:"dismissed_by,omitempty"`
	// Reason says why it is disputed, dismissed or fixed.
	Reason string `json:"reason,omitempty"`
}

// A Proof shows a defect: with Files written into the project, Command fails.
type Proof struct {
	// Command is a shell command, run at the top of the project.
	Command string      `json:"command"`
	Files   []ProofFile `json:"files,omitempty"`
	// Output is what Command printed when it failed on the change.
	Output string `json:"output,omitempty"`
	// Fix holds edits with which Command succeeded.
	Fix []Edit `json:"fix,omitempty"`
}

// A ProofFile is a file that a proof adds, such as a test.
type ProofFile struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// An Edit replaces the one occurrence of Old in a file with New.
type Edit struct {
	Path string `json:"path"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

func (f *Finding) restOn(evidence Evidence) {
	f.Evidence = evidence
	f.Verified = evidence != Unverified
}
