package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/text/plainjson"
)

const (
	pagerDutyURL = "https://events.pagerduty.com/v2/enqueue"

	maxAttempts    = 5
	firstPause     = 250 * time.Millisecond // and four times as long after each attempt
	longestPause   = time.Minute
	attemptTimeout = 10 * time.Second
)

// deliver posts an alert, and tries again where that can help. Once the
// notifier is closing, it tries only once more. settled says that a later
// attempt would be of no use.
func (n *Notifier) deliver(sink engine.Sink, a alert) (settled bool, err error) {
	var payload any = a
	switch sink.To {
	case "pagerduty":
		payload = pagerDuty(a, sink.Key)
		sink.URL = cmp.Or(sink.URL, pagerDutyURL)
	case "slack":
		payload = slack(a)
	}
	body, err := plainjson.Marshal(payload)
	if err != nil {
		return true, err
	}
	pause := firstPause
	for attempt := 1; ; attempt++ {
		wait, err := post(n.ctx, sink, a.ID, body)
		if err == nil {
			return true, nil
		}
		if wait == never || wait == untilMended || attempt >= maxAttempts {
			return wait == never, fmt.Errorf("an alert did not reach %s: %w", sink.To, err)
		}
		select {
		case <-time.After(min(max(wait, pause), longestPause)):
		case <-n.closing:
			attempt = maxAttempts
			select {
			case <-time.After(max(wait, firstPause)):
			case <-n.ctx.Done():
			}
		}
		pause *= 4
	}
}

const (
	// never is the wait after a failure that another attempt would not cure.
	never time.Duration = -1
	// untilMended is the wait after a mistake in the settings. A later process sends the alert.
	untilMended time.Duration = -2
)

// post makes one attempt. With an error, which never holds the sink's URL or
// key, it returns how long the sink asks its client to wait.
func post(ctx context.Context, sink engine.Sink, id string, body []byte) (wait time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, sink.URL, bytes.NewReader(body))
	if err != nil || req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		return untilMended, errors.New("its URL must be a valid one that starts with https:// or http://")
	}
	req.Header.Set("Content-Type", "application/json")
	if sink.To == "webhook" {
		if err := sign(req.Header, sink.Key, id, body); err != nil {
			return untilMended, err
		}
	}
	// A redirect would take the alert, and a routing key, to a host that nobody configured.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	res, err := client.Do(req)
	if ctx.Err() != nil && err != nil {
		return 0, errors.New("it did not answer in time")
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		return 0, failure.Err
	}
	defer res.Body.Close()
	_, _ = io.CopyN(io.Discard, res.Body, 4<<10) // so that the connection can be used again
	if res.StatusCode/100 == 2 {
		return 0, nil
	}
	wait = never
	if res.StatusCode == http.StatusTooManyRequests || res.StatusCode >= 500 {
		seconds, _ := strconv.ParseUint(res.Header.Get("Retry-After"), 10, 16) // or else the usual pause
		wait = time.Duration(seconds) * time.Second
	}
	return wait, fmt.Errorf("it answered %d %s", res.StatusCode, http.StatusText(res.StatusCode))
}

// sign sets the headers of the Standard Webhooks specification.
func sign(h http.Header, key, id string, body []byte) error {
	now := strconv.FormatInt(time.Now().Unix(), 10)
	h.Set("Webhook-Id", id)
	h.Set("Webhook-Timestamp", now)
	if key == "" {
		return nil
	}
	secret := []byte(key)
	if encoded, ok := strings.CutPrefix(key, "whsec_"); ok {
		var err error
		secret, err = base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return errors.New("its key starts with whsec_, so the rest must be base64")
		}
	}
	mac := hmac.New(sha256.New, secret)
	fmt.Fprintf(mac, "%s.%s.%s", id, now, body)
	h.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return nil
}
