// Package wire holds what the adapters share: one guarded HTTP exchange, the
// sorting of errors, and the encoding of a conversation as it grows.
//
// It imports no SDK, so that a program links only the adapters that it uses.
package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/convoke/convoke/model"
)

const (
	// Models that think may send nothing while they do.
	defaultSilence = 5 * time.Minute
	// A local server may have to load the model and read the prompt on a CPU.
	localFirstToken = 30 * time.Minute

	maxErrorBody = 64 << 10
	maxIdleConns = 4096
)

// A Server is the far end of an adapter. It is the HTTP client of that
// adapter's SDK, and is safe for concurrent use.
type Server struct {
	base                *url.URL
	key                 string
	transport           http.RoundTripper
	firstToken, silence time.Duration
	schemas             shelf
}

// NewServer returns the server at base. Zero values select the defaults.
func NewServer(base, key string, transport http.RoundTripper, firstToken, silence time.Duration) *Server {
	u, err := url.Parse(base)
	if err != nil {
		u = &url.URL{} // the SDK reports this on the first call
	}
	if transport == nil {
		transport = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			ForceAttemptHTTP2:   true,
			DisableCompression:  true,
			WriteBufferSize:     16 << 10, // a request that fits is one write, and needs no second buffer
			MaxIdleConnsPerHost: maxIdleConns,
			IdleConnTimeout:     90 * time.Second,
			TLSHandshakeTimeout: 30 * time.Second,
		}
	}
	s := &Server{base: u, key: key, transport: transport, silence: cmp.Or(silence, defaultSilence)}
	s.firstToken = cmp.Or(firstToken, s.silence)
	if s.local() {
		s.firstToken = cmp.Or(firstToken, localFirstToken)
	}
	return s
}

// Host returns the server's host name, without its port.
func (s *Server) Host() string { return strings.ToLower(s.base.Hostname()) }

// Author names one model on this server, for [model.Native]. It leaves out the
// port, which may change between a run and its resumption.
func (s *Server) Author(api, name string) string { return api + " " + s.Host() + " " + name }

func (s *Server) local() bool {
	addr, err := netip.ParseAddr(s.Host())
	return s.Host() == "localhost" || err == nil && addr.IsLoopback()
}

// Do sends req once. Any answer but a success is a [*model.Error]. It follows
// no redirect, since that would carry the key and the prompt elsewhere.
func (s *Server) Do(req *http.Request) (*http.Response, error) {
	// The SDKs describe the machine in these, which no server needs to know.
	maps.DeleteFunc(req.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "X-Stainless-") })
	if r, ok := req.Context().Value(requestKey{}).(*model.Request); ok {
		req.Header["X-Convoke-Run"] = []string{url.PathEscape(r.Run)}
		req.Header["X-Convoke-Agent"] = []string{url.PathEscape(r.Agent)}
	}
	res, err := s.transport.RoundTrip(req)
	if err != nil {
		return nil, s.transportError(err)
	}
	if res.StatusCode/100 == 2 {
		return res, nil
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorBody)) // the status is enough
	return nil, s.statusError(res, string(body))
}

// requestKey carries a [model.Request] through an SDK.
type requestKey struct{}

func (s *Server) fail(class model.Class, format string, args ...any) *model.Error {
	return &model.Error{Class: class, Message: s.base.Host + " " + fmt.Sprintf(format, args...)}
}

// explain turns the failure of an exchange under ctx into what
// [model.Model.Generate] returns.
func (s *Server) explain(ctx context.Context, err error) error {
	if timeout, ok := context.Cause(ctx).(silent); ok { //nolint:errorlint // set by this package, never wrapped
		return s.fail(model.Timeout, "sent nothing for %v", time.Duration(timeout))
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if known, ok := errors.AsType[*model.Error](err); ok {
		return known
	}
	return &model.Error{Class: model.Rejected, Message: "cannot send the request: " + err.Error(), Unbilled: true}
}
