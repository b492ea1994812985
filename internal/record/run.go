// Package record holds what the engine writes into a run's events: positions,
// intents, results and failures. Their JSON is the stored format, so a field may
// be added, but never renamed.
//
// Package journal keeps the events, and shows users the few of these types that
// they need. This package knows nothing of stores, or of how a run is driven.
package record

import (
	"encoding/json"

	"github.com/convoke/convoke/model"
)

// A Creation is all that is needed to drive a run.
type Creation struct {
	Workflow string `json:"workflow"`
	// Project is the directory that the run belongs to.
	Project string `json:"project,omitempty"`
	// Lineage is the same in every clone of the project. Only a store that machines share has it.
	Lineage string `json:"lineage,omitempty"`
	// Input is masked. InputHash tells whether another start has the same
	// input, with the same secrets.
	Input     json.RawMessage `json:"input"`
	InputHash string          `json:"input_hash"`
	// Files are the pictures and PDFs that Input refers to.
	Files []File `json:"files,omitempty"`
	// Program is the run's definitions, as JSON.
	Program   string    `json:"program"`
	Budget    model.USD `json:"budget"`
	Workspace *Snapshot `json:"workspace,omitempty"`
	// Change is set for a run that was started on a change to the project.
	Change *Change `json:"change,omitempty"`
	// Rerun is set for a run that was started as a rerun of another.
	Rerun *Rerun `json:"rerun,omitempty"`
	// Revision is the commit that the project's definitions came from, if they
	// did not come from its files.
	Revision string `json:"revision,omitempty"`
	// Trusted is a hash of what was trusted for this run only, if anything was.
	Trusted string `json:"trusted,omitempty"`
	// Providers are those of the run's that the project itself defined. Without
	// that definition, the same name may mean another server.
	Providers []string `json:"providers,omitempty"`
	// Alerts says that the project had alerts, so that the run's summary keeps
	// track of those that are still to be sent.
	Alerts bool `json:"alerts,omitempty"`
	// DoneAlert says that one of those is for the event done.
	DoneAlert bool `json:"done_alert,omitempty"`
	// Traceparent is the W3C trace context of whoever started the run.
	Traceparent string `json:"traceparent,omitempty"`
}

// A Rerun ties a run to the one that it does again.
type Rerun struct {
	Of string `json:"of"`
	// From is the [Key.Pattern] of a step. Neither it nor any step after it is reused.
	From Key `json:"from,omitempty"`
}

// A Queuing says what a server was asked to do with a run.
type Queuing struct {
	// Retry says that a person wants the run tried again if it has failed.
	Retry bool `json:"retry,omitempty"`
}

// A Stall says what has to change before a queued run can go on, such as a
// missing key or a slip in guard.yaml.
type Stall struct {
	Reason string `json:"reason"`
}

// A Resumption says why a process took a run.
type Resumption struct {
	// Queued says that a server or a worker took the run from its queue.
	Queued bool `json:"queued,omitempty"`
	// Rollback ends the run's own work for good, even if it was done. From here
	// on the run only undoes its outside writes, and then it is cancelled.
	Rollback bool `json:"rollback,omitempty"`
}

// A Snapshot names the contents of a workspace in the project's private git store.
type Snapshot struct {
	Base string `json:"base"`
	Tree string `json:"tree"`
}

// A Delivery records how far an alert has got. Whoever sends the alert posts
// one, so that another process can finish what a killed one began.
type Delivery struct {
	// Subject is the AlertSubject of the event that the alert is about.
	Subject string `json:"subject"`
	// Sinks names those that need no further attempt.
	Sinks []string `json:"sinks,omitempty"`
	// Done says that no sink is left.
	Done bool `json:"done,omitempty"`
}
