package provider_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/provider"
	"github.com/convoke/convoke/internal/provider/media"
	"github.com/convoke/convoke/model"
)

func TestALocalServerIsAskedWhetherItsModelSees(t *testing.T) {
	for _, c := range []struct {
		route, answer string
		want          media.Vision
	}{
		{"GET /props", `{"modalities": {"vision": true}}`, media.Pictures},
		{"GET /props", `{"modalities": {"vision": false}}`, media.None},
		{"POST /api/show", `{"capabilities": ["completion", "vision"]}`, media.Pictures},
		{"POST /api/show", `{"capabilities": ["completion", "tools"]}`, media.None},
		{"/", `<html>`, ""},
	} {
		mux := http.NewServeMux()
		mux.HandleFunc(c.route, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, c.answer) })
		server := httptest.NewServer(mux)
		catalog := provider.New(spec.Config{}, func(name string) string { return map[string]string{"OLLAMA_HOST": server.URL}[name] })
		if got := catalog.LocalVision(t.Context(), "ollama/m"); got != c.want {
			t.Errorf("%s: got %q, want %q", c.answer, got, c.want)
		}
		pasted := spec.Provider{API: model.OpenAIChat, URL: server.URL + "/v1/chat/completions"}
		catalog = provider.New(spec.Config{Providers: map[string]spec.Provider{"lab": pasted}}, func(string) string { return "" })
		if got := catalog.LocalVision(t.Context(), "lab/m"); got != c.want {
			t.Errorf("%s, at a whole endpoint: got %q, want %q", c.answer, got, c.want)
		}
		server.Close()
	}
}
