package provider

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/internal/provider/media"
)

// ErrNoKey is why a tier has no model, when nothing is configured.
var ErrNoKey = errors.New("no provider has a key")

// OllamaModels returns the chat models that an Ollama on loopback holds, as
// PROVIDER/MODEL. If none answers at once, there are none.
func (c *Catalog) OllamaModels(ctx context.Context) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for _, m := range c.providers["ollama"].askLocal(ctx, "/api/tags", "").Get("models").Array() {
		name := m.Get("name").Str
		embeds := strings.Contains(name, "embed") || strings.Contains(m.Get("details.family").Str, "bert")
		if name != "" && !embeds && m.Get("remote_host").Str == "" {
			names = append(names, "ollama/"+name)
		}
	}
	return names
}

// askLocal returns the JSON at a path beside a loopback server's API, or nothing.
// It posts body unless that is empty.
func (p *provider) askLocal(ctx context.Context, path, body string) gjson.Result {
	base, err := url.Parse(p.URL)
	if err != nil || !p.local {
		return gjson.Result{}
	}
	prefix, _, _ := strings.Cut(base.EscapedPath()+"/", "/v1/") // the URL may be that of a whole endpoint
	root := base.Scheme + "://" + base.Host + strings.TrimRight(prefix, "/")
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, root+path, strings.NewReader(body))
	if err != nil {
		return gjson.Result{}
	}
	if p.key != "" {
		req.Header.Set("Authorization", "Bearer "+p.key)
	}
	req.Close = true
	res, err := http.DefaultTransport.RoundTrip(req) // which follows no redirect
	if err != nil {
		return gjson.Result{}
	}
	defer res.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(res.Body, 4<<20)) // what is cut short is not valid
	if res.StatusCode != http.StatusOK || !gjson.ValidBytes(data) {
		return gjson.Result{}
	}
	return gjson.ParseBytes(data)
}

// LocalVision asks a loopback server whether PROVIDER/MODEL can see, in the ways of
// llama.cpp and Ollama. Neither takes PDFs. It returns "" if the server does not say.
func (c *Catalog) LocalVision(ctx context.Context, name string) media.Vision {
	owner, own, _ := strings.Cut(name, "/")
	p := c.providers[owner]
	if p == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	answer := p.askLocal(ctx, "/props?model="+url.QueryEscape(own), "").Get("modalities.vision")
	sees := answer.Bool()
	if !answer.Exists() {
		body, _ := json.Marshal(map[string]string{"model": own}) // it has only strings
		answer = p.askLocal(ctx, "/api/show", string(body)).Get("capabilities")
		sees = answer.Get(`#(=="vision")`).Exists()
	}
	switch {
	case sees:
		return media.Pictures
	case answer.Exists():
		return media.None
	}
	return ""
}
