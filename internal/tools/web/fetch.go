// Package web provides the tools that read the web: web_fetch and web_search.
//
// It keeps web_fetch off private networks. Whether an agent may fetch a public
// URL is the gate's decision.
package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/convoke/convoke/internal/provider/media"
	"github.com/convoke/convoke/internal/tools"
)

const (
	maxBody      = 5 << 20 // after decompression
	maxElements  = 100_000
	maxRedirects = 5
)

// Options configure [Fetch].
type Options struct {
	// AllowHosts may be fetched although they are private. Each is a name or
	// an address, with or without a port.
	AllowHosts []string
	// Resolve and Dial, if not nil, stand in for the system's.
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

// Fetch returns the web_fetch tool.
func Fetch(opts Options) tools.Tool {
	client := &http.Client{
		// There is no proxy, which would connect to addresses that nobody checked.
		Transport: &http.Transport{DialContext: opts.dialPublic, ForceAttemptHTTP2: true, DisableKeepAlives: true},
		CheckRedirect: func(req *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects {
				return refusal(fmt.Sprintf("it redirects more than %d times", maxRedirects))
			}
			req.Header.Del("Referer")
			return checkURL(req.URL)
		},
	}
	return reader("web_fetch", "url",
		func(ctx context.Context, c tools.Call, address string) (string, error) {
			req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
			if err != nil {
				return "", err
			}
			if err := checkURL(req.URL); err != nil {
				return "", err
			}
			req.Header.Set("Accept", "text/html, text/*;q=0.9, */*;q=0.5")
			r, err := send(client, req)
			if err != nil {
				return "", err
			}
			if r.isMedia() {
				return c.AttachOnly(path.Base(r.url.Host+r.url.Path), r.body)
			}
			return r.text()
		})
}

// reader returns a built-in tool that reads the web, given its one argument.
func reader(name, arg string, read func(context.Context, tools.Call, string) (string, error)) tools.Tool {
	t := tools.Builtin(name)
	t.Run = func(ctx context.Context, c tools.Call) (string, error) {
		var args map[string]string
		if err := json.Unmarshal(c.Args, &args); err != nil {
			return "", fmt.Errorf("reading the arguments: %w", err)
		}
		return read(ctx, c, args[arg])
	}
	return t
}

func checkURL(u *url.URL) error {
	if u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return refusal(fmt.Sprintf("%q is not a web address. Give one that starts with https:// or http://", u.Redacted()))
	}
	return nil
}

// isMedia reports whether a reply is a picture or a PDF. Servers often call them
// application/octet-stream, so the data decides, unless they are said to be text.
func (r reply) isMedia() bool {
	_, known := media.TypeOf(r.body)
	return known && !strings.HasPrefix(r.contentType, "text/")
}

var textKind = regexp.MustCompile(`^text/|(json|xml|yaml)$`)

// text returns a reply as readable text.
func (r reply) text() (string, error) {
	sniffed := http.DetectContentType(r.body)
	contentType := cmp.Or(r.contentType, sniffed)
	kind, _, _ := mime.ParseMediaType(contentType) // a bad parameter still leaves the kind
	declared := charsetOf(r.contentType)
	switch {
	case len(r.body) == 0:
		return "", errors.New("the page is empty")
	case kind == "text/html", kind == "application/xhtml+xml":
		return readable(decode(r.body, declared, metaCharset(r.body)), r.url)
	case textKind.MatchString(kind), textKind.MatchString(sniffed):
		return decode(r.body, declared), nil
	}
	return "", fmt.Errorf("the page is %s, and only text, pictures and PDFs can be read", contentType)
}
