package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/journal"
)

// A Sink is where an alert goes, with its variables read. Its URL and its key
// may both be secret.
type Sink struct {
	// To is pagerduty, slack or webhook.
	To string
	// URL is empty for PagerDuty's usual endpoint.
	URL string
	// Key is PagerDuty's routing key, or what signs a webhook, if anything does.
	Key string
}

// HasAlerts reports whether the project's configuration sends alerts anywhere.
func (p *Project) HasAlerts() bool { return len(p.config.Alerts) > 0 }

// HasDoneAlert reports whether it sends the results of runs anywhere.
func (p *Project) HasDoneAlert() bool {
	return slices.ContainsFunc(p.config.Alerts, func(a spec.Alert) bool { return wants(a, string(journal.StatusDone)) })
}

// wants reports whether an entry is for an event. One that names none is not for
// done, which is no trouble, and would page someone at the end of every run.
func wants(a spec.Alert, event string) bool {
	return slices.Contains(a.On, event) || len(a.On) == 0 && event != string(journal.StatusDone)
}

// Sinks returns where today's configuration sends one kind of a run's alerts,
// such as "request" or "failed". A runtime sends none itself: see [Options.Watch].
//
// A sink whose variable is not set is left out and named in the error, so there
// can be both sinks and an error. There is an error too if the configuration may
// have sinks that cannot be read or are not trusted, so that the alert stays due.
func (rt *Runtime) Sinks(ctx context.Context, run, event string) ([]Sink, error) {
	c, err := creation(ctx, rt.store, run)
	if err != nil {
		return nil, refusedIfKnown(err)
	}
	p, err := rt.projectOf(ctx, c)
	if err != nil {
		return nil, refused(err)
	}
	var sinks []Sink
	var errs []error
	switch {
	case !c.Alerts:
	case p.configErr != nil:
		errs = append(errs, errors.New("alerts may not be sent until config.yaml is corrected: see `convoke check`"))
	case !p.HasAlerts() && len(p.Pending()) > 0:
		errs = append(errs, errors.New("alerts are not sent until the project's files are trusted: see `convoke trust`"))
	}
	for _, a := range p.config.Alerts {
		if !wants(a, event) {
			continue
		}
		url, urlErr := rt.alertVariable(a.To, a.URLEnv)
		key, keyErr := rt.alertVariable(a.To, a.KeyEnv)
		if err := cmp.Or(urlErr, keyErr); err != nil {
			errs = append(errs, err)
			continue
		}
		sinks = append(sinks, Sink{To: a.To, URL: cmp.Or(url, a.URL), Key: key})
	}
	return sinks, errors.Join(errs...)
}

func (rt *Runtime) alertVariable(to, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	if value := strings.TrimSpace(rt.opts.getenv(name)); value != "" {
		return value, nil
	}
	return "", fmt.Errorf("alerts to %s are not sent, as %s is not set", to, name)
}
