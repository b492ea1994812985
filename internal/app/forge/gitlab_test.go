package forge

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestAStatusOnGitLabJoinsTheMergeRequestsPipeline(t *testing.T) {
	const pipeline = `"source_project_id": %d, "head_pipeline": {"id": 7, "project_id": %[1]d, "sha": %q, "ref": %q}`
	for name, c := range map[string]struct{ fields, want string }{
		"merged results":  {fmt.Sprintf(pipeline, 1, "merge", "refs/merge-requests/3/merge"), `merge [7]`},
		"a merge train":   {fmt.Sprintf(pipeline, 1, "merge", "refs/merge-requests/3/train"), `merge [7]`},
		"an older commit": {fmt.Sprintf(pipeline, 1, "older", "change"), `head []`},
		"no pipeline":     {`"source_project_id": 1`, `head []`},
		"a fork's own":    {fmt.Sprintf(pipeline, 2, "head", "main"), `head ["refs/merge-requests/3/head"]`},
	} {
		got := make(chan string, 1)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, commit, ok := strings.Cut(r.URL.Path, "/statuses/"); ok {
				body, _ := io.ReadAll(r.Body)
				got <- commit + " " + gjson.GetBytes(body, "[pipeline_id,ref]").Raw
			}
			fmt.Fprintf(w, `{"project_id": 1, "diff_refs": {"head_sha": "head"}, %s}`, c.fields)
		}))
		defer server.Close()
		g, err := connectGitLab(Target{Server: server.URL, repo: "shop/till", number: 3}, server.Client())
		if err != nil {
			t.Fatal(err)
		}
		p, err := g.pull(t.Context())
		if err == nil {
			err = g.setStatus(t.Context(), p, p.Head, status{outcome: success})
		}
		if err != nil {
			t.Fatal(err)
		}
		if sent := <-got; sent != c.want {
			t.Errorf("%s: got %s, want %s", name, sent, c.want)
		}
	}
}
