package engine_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/convoke/convoke"
)

func TestWhatALocalServerSaysOfVisionCountsOverTheModelsName(t *testing.T) {
	for name, c := range map[string]struct{ model, props, refusal string }{
		"a name that sees, on a server that does not": {"claude-distill", `{"modalities": {"vision": false}}`, "it reads only text"},
		"an unknown name, on a server that sees":      {"home-made", `{"modalities": {"vision": true}}`, ""},
		"a name that sees, on a silent server":        {"claude-distill", `{}`, ""},
		"an unknown name, on a silent server":         {"home-made", `{}`, "it is not known to see"},
	} {
		t.Run(name, func(t *testing.T) {
			mux := http.NewServeMux()
			mux.HandleFunc("GET /props", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, c.props) })
			server := httptest.NewServer(mux)
			defer server.Close()
			config := fmt.Sprintf("-- config.yaml\nproviders: {lab: {api: openai-chat, url: %q}}", server.URL+"/v1")
			env := map[string]string{"XDG_STATE_HOME": t.TempDir()}
			rt, err := convoke.Open(t.Context(), convoke.Options{
				Dir:         t.TempDir(),
				Definitions: files(agent("a", "input: {scan: file}") + config),
				Getenv:      func(name string) string { return env[name] },
			})
			if err != nil {
				t.Fatal(err)
			}
			defer rt.Close()

			_, err = rt.Start(t.Context(), "a", object{"scan": scan()}, convoke.WithModel("lab/"+c.model))
			if c.refusal == "" && err != nil {
				t.Errorf("the picture was refused: %v", err)
			}
			if c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)) {
				t.Errorf("got %v, want %q", err, c.refusal)
			}
		})
	}
}
