package record

import "encoding/json"

// A Note is something that a person may want to hear of. It changes nothing.
type Note struct {
	Kind    NoteKind `json:"kind"`
	Agent   string   `json:"agent,omitempty"`
	Message string   `json:"message"`
	// Value is the review so far, for [NoteRound], its memory for [NoteMemory], and the
	// [Snapshot] for [NoteApplied].
	Value json.RawMessage `json:"value,omitempty"`
	// Tree is the [Snapshot.Tree] that a round of verify has reviewed, if it read a diff.
	Tree string `json:"tree,omitempty"`
}

// A NoteKind is the subject of a [Note].
type NoteKind string

// The subjects.
const (
	NoteDenied     NoteKind = "denied"      // the gate, a guard or a person refused
	NoteLoop       NoteKind = "loop"        // an agent was ended for repeating itself
	NoteBreaker    NoteKind = "breaker"     // a breaker opened
	NoteAdapted    NoteKind = "adapted"     // a server refused a feature, and gets a substitute
	NoteMCPLost    NoteKind = "mcp_lost"    // an MCP server went away
	NoteWarnUSD    NoteKind = "warn_usd"    // spend passed limits.warn_usd
	NoteWarnTokens NoteKind = "warn_tokens" // an agent passed limits.warn_tokens
	NoteGap        NoteKind = "gap"         // the result lacks something: it becomes a warning
	NoteApplied    NoteKind = "applied"     // the run's edits were applied
	NoteRerun      NoteKind = "rerun"       // the run was rerun, as the run whose id is the value
	NoteProgress   NoteKind = "progress"    // so many items of a long list are done
	NoteRound      NoteKind = "round"       // a round of verify ended
	NoteMemory     NoteKind = "memory"      // a review left its memory for the next
)
