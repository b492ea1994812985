package journal

import (
	"time"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/model"
)

// A Summary is one line of a list of runs. A [Store] keeps it as an index, by
// passing every event to Apply.
type Summary struct {
	Run      string `json:"run"`
	Workflow string `json:"workflow"`
	Project  string `json:"project,omitempty"`
	// RerunOf is the run that this one does again, if it is a rerun.
	RerunOf string `json:"rerun_of,omitempty"`
	// Status as Apply leaves it is never running for certain: a store reports
	// stopped instead if the run has no living owner.
	Status Status `json:"status"`
	// Queued says that a server has promised to have the run driven. That lasts
	// until the run ends or waits, or someone else resumes it.
	Queued bool `json:"queued,omitempty"`
	// Stalled is why the run could not be driven from a queue, if nothing has happened to it since.
	Stalled string    `json:"stalled,omitempty"`
	Verdict Verdict   `json:"verdict,omitempty"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
	// Usage is as it was when a process last gave the run up.
	Usage Usage `json:"usage"`
	// Requests counts the open ones.
	Requests int `json:"requests"`
	// Deadline, unless it is zero, is a time before which no open request lapses.
	Deadline time.Time `json:"deadline,omitzero"`
	// DoneAlert is [record.Creation.DoneAlert].
	DoneAlert bool `json:"done_alert,omitempty"`
	// Alerts is [record.Creation.Alerts]. With it, UnsentAlerts holds the [Event.AlertSubject]
	// of each open request, standing failure or stall whose alert has not gone out yet.
	Alerts       bool     `json:"alerts,omitempty"`
	UnsentAlerts []string `json:"unsent_alerts,omitempty"`
}

// Apply folds e into s. The first of done and cancelled stands.
func (s *Summary) Apply(e Event) error {
	_, _, err := s.apply(e)
	return err
}

// An origin is a [record.Creation] without its bulk.
type origin struct {
	Workflow, Project string
	Budget            model.USD
	Workspace         *record.Snapshot
	Alerts            bool
	Rerun             struct{ Of string }
	DoneAlert         bool `json:"done_alert"`
}

// apply also returns the data of a created or an ended event.
func (s *Summary) apply(e Event) (c origin, end Ending, err error) {
	status := s.Status
	switch e.Kind {
	case Started, Finished, Noted:
		return c, end, nil
	case Alerted: // it is no change to the run
		s.followAlerts(e)
		return c, end, nil
	case Stalled:
		stall, err := Decode[record.Stall](e)
		begins := s.Stalled == ""
		s.Stalled = stall.Reason
		if begins { // workers may take turns with different reasons, and that is one stall
			s.followAlerts(e)
		}
		return c, end, err
	case Created:
		if c, err = Decode[origin](e); err != nil {
			return c, end, err
		}
		s.Workflow = c.Workflow
		s.Project = c.Project
		s.RerunOf = c.Rerun.Of
		s.Created = e.Time
		status = StatusRunning
		s.Alerts = c.Alerts
		s.DoneAlert = c.DoneAlert
	case Queued:
		s.Queued = true
		if q, _ := Decode[record.Queuing](e); q.Retry && status == StatusFailed {
			status = StatusRunning
		}
	case Resumed:
		status = StatusRunning
		why := resumptionOf(e)
		s.Queued = s.Queued && why.Queued
		if why.Rollback {
			s.Status = status
			s.Requests = 0
		}
	case Asked:
		s.Requests++
		r, _ := Decode[struct{ Deadline time.Time }](e) // one that cannot be read has none
		if s.Deadline.IsZero() || !r.Deadline.IsZero() && r.Deadline.Before(s.Deadline) {
			s.Deadline = r.Deadline
		}
	case Answered:
		s.Requests = max(s.Requests-1, 0)
		if status == StatusWaiting {
			status = StatusRunning
			a, _ := Decode[Answer](e) // a store takes none that cannot be read
			s.Queued = a.Queued
		}
	case Cancelled:
		status = StatusCancelled
	case Ended:
		if end, err = Decode[Ending](e); err != nil {
			return c, end, err
		}
		status = end.Status
		s.Usage = end.Usage
		s.Verdict = VerdictOf(end.Output)
	}
	if !s.Status.Final() {
		s.Status = status
	}
	if s.Status.Final() {
		s.Requests = 0
	}
	if s.Requests == 0 {
		s.Deadline = time.Time{}
	}
	s.Queued = s.Queued && s.Status == StatusRunning
	s.Stalled = ""
	s.Updated = e.Time
	s.followAlerts(e)
	return c, end, nil
}

// RequestID returns the id that an asked or an answered event is about.
func (e Event) RequestID() (string, error) {
	if e.Kind == Asked {
		r, err := Decode[Request](e)
		return r.ID, err
	}
	a, err := Decode[Answer](e)
	return a.Request, err
}
