package journal

import (
	"slices"
	"strconv"
	"strings"

	"github.com/convoke/convoke/internal/record"
)

// AlertSubject names an event whose alert must not be lost: a request, a stall, or
// the run's failure or its result. For any other event it returns "".
func (e Event) AlertSubject() string {
	switch e.Kind {
	case Asked:
		id, _ := e.RequestID() // a store takes no request without one
		return id
	case Stalled:
		return stallPrefix + strconv.FormatInt(e.Time.UnixMicro(), 10)
	case Ended:
		end, _ := Decode[struct{ Status Status }](e)
		if end.Status == StatusFailed {
			return failurePrefix + strconv.FormatInt(e.Time.UnixMicro(), 10)
		}
		if end.Status == StatusDone {
			return string(StatusDone)
		}
	default:
	}
	return ""
}

const (
	failurePrefix = "failure-"
	stallPrefix   = "stall-"
)

// followAlerts brings s.UnsentAlerts up to date with e, which s has taken in.
// An alert is no longer due once someone has answered or resumed the run.
// That of a stall is due for as long as the stall lasts.
func (s *Summary) followAlerts(e Event) {
	drop := func(over func(subject string) bool) {
		s.UnsentAlerts = slices.DeleteFunc(slices.Clone(s.UnsentAlerts), over)
	}
	if s.Stalled == "" {
		drop(func(subject string) bool { return strings.HasPrefix(subject, stallPrefix) })
	}
	switch {
	case !s.Alerts:
	case s.DoneAlert && s.Status == StatusDone && e.Kind == Ended:
		s.UnsentAlerts = []string{string(StatusDone)}
	case s.Status.Final() && e.Kind != Alerted || e.BeginsRollback():
		s.UnsentAlerts = nil
	case e.Kind == Resumed || e.Kind == Queued && s.Status != StatusFailed:
		drop(func(subject string) bool { return strings.HasPrefix(subject, failurePrefix) })
	case e.Kind == Answered:
		id, _ := e.RequestID()
		drop(func(subject string) bool { return subject == id })
	case e.Kind == Alerted:
		d, _ := Decode[record.Delivery](e) // one that cannot be read has delivered nothing
		drop(func(subject string) bool { return d.Done && subject == d.Subject })
	default:
		if subject := e.AlertSubject(); subject != "" {
			s.UnsentAlerts = append(slices.Clip(s.UnsentAlerts), subject)
		}
	}
}
