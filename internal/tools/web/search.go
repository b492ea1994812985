package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/tools"
)

const maxResults = 8

// An engine is one search service's API.
type engine struct {
	url, keyEnv string // the defaults
	path        string
	request     func(endpoint, key, query string) (*http.Request, error)
	forbidden   string // the usual cause of a 401 or a 403
}

func engineNamed(name string) (engine, bool) {
	const badKey = "Check the search key"
	e, ok := map[string]engine{
		"searxng": {"", "", "/search", askSearXNG, "Add json to search.formats in SearXNG's settings.yml"},
		"brave":   {"https://api.search.brave.com", "BRAVE_API_KEY", "/res/v1/web/search", askBrave, badKey},
		"tavily":  {"https://api.tavily.com", "TAVILY_API_KEY", "/search", askTavily, badKey},
	}[name]
	return e, ok
}

// Search returns the web_search tool, or says which setting it lacks.
func Search(s spec.Search, getenv func(string) string) (tools.Tool, error) {
	e, ok := engineNamed(s.Engine)
	if !ok {
		return tools.Tool{}, errors.New("web_search has no engine. Set search in config.yaml to searxng, brave or tavily")
	}
	base, err := url.Parse(cmp.Or(s.URL, e.url))
	if err == nil {
		err = checkURL(base)
	}
	if err != nil {
		return tools.Tool{}, fmt.Errorf("search in config.yaml: %w", err)
	}
	endpoint := strings.TrimSuffix(strings.TrimRight(base.String(), "/"), e.path) + e.path
	var key string
	if name := cmp.Or(s.KeyEnv, e.keyEnv); name != "" {
		key = strings.TrimSpace(getenv(name))
		if key == "" {
			return tools.Tool{}, fmt.Errorf("web_search through %s needs a key. Set %s", s.Engine, name)
		}
	}
	// The key must not follow a redirect.
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return reader("web_search", "query",
		func(ctx context.Context, _ tools.Call, query string) (string, error) {
			if strings.TrimSpace(query) == "" {
				return "", errors.New("the query is empty")
			}
			req, err := e.request(endpoint, key, query)
			if err != nil {
				return "", err
			}
			req.Header.Set("Accept", "application/json")
			r, err := send(client, req.WithContext(ctx))
			if errors.Is(err, status(http.StatusUnauthorized)) || errors.Is(err, status(http.StatusForbidden)) {
				return "", fmt.Errorf("%w. %s", err, e.forbidden)
			}
			if err != nil {
				return "", err
			}
			return results(r.body)
		}), nil
}

func askSearXNG(endpoint, _, query string) (*http.Request, error) {
	return http.NewRequest(http.MethodGet, endpoint+"?"+url.Values{"q": {query}, "format": {"json"}}.Encode(), nil)
}

func askBrave(endpoint, key, query string) (*http.Request, error) {
	params := url.Values{"q": {query}, "count": {fmt.Sprint(maxResults)}, "text_decorations": {"false"}}
	req, err := http.NewRequest(http.MethodGet, endpoint+"?"+params.Encode(), nil)
	if err == nil {
		req.Header.Set("X-Subscription-Token", key)
	}
	return req, err
}

func askTavily(endpoint, key, query string) (*http.Request, error) {
	body, _ := json.Marshal(map[string]any{"query": query, "max_results": maxResults}) // a string and a number always encode
	req, err := http.NewRequest(http.MethodPost, endpoint, bytes.NewReader(body))
	if err == nil {
		req.Header.Set("Authorization", "Bearer "+key)
		req.Header.Set("Content-Type", "application/json")
	}
	return req, err
}

// results lists the hits in any engine's reply. Brave keeps them under web,
// and calls an excerpt a description.
func results(body []byte) (string, error) {
	type hit struct{ Title, URL, Content, Description string }
	var r struct {
		Results []hit
		Web     struct{ Results []hit }
		// These say why an engine that answered 200 has nothing.
		Error        any
		Unresponsive []any `json:"unresponsive_engines"`
	}
	if err := json.Unmarshal(body, &r); err != nil {
		return "", fmt.Errorf("the search engine's reply is not a list of results. Check search in config.yaml: %w", err)
	}
	hits := append(r.Results, r.Web.Results...)
	switch {
	case len(hits) > 0:
	case r.Error != nil:
		return "", fmt.Errorf("the search failed: %v", r.Error)
	case len(r.Unresponsive) > 0:
		return "", fmt.Errorf("nothing was found, but these engines did not answer: %v", r.Unresponsive)
	}
	var entries []string
	for i, h := range hits[:min(len(hits), maxResults)] {
		entries = append(entries, fmt.Sprintf("%d. %s\n%s\n%s", i+1, h.Title, h.URL, cmp.Or(h.Content, h.Description)))
	}
	return cmp.Or(strings.Join(entries, "\n\n"), "No results."), nil
}
