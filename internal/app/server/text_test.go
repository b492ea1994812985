package server

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

func TestAStreamThatAsksForTextGetsEachUnfinishedReplyFromItsStart(t *testing.T) {
	s := newSite(t).serve(Options{})
	s.begin("r", "hold", "{}")
	<-s.held
	s.OnText("r", engine.Piece{Key: "over", Text: "Stored."})
	s.Watch("r", journal.Event{Kind: journal.Finished, Op: journal.Model, Key: "over", Data: []byte(`{"value":{}}`)})
	s.OnText("r", engine.Piece{Key: "k", Agent: "a", Text: "Early\n\n"})
	s.OnText("other", engine.Piece{Key: "k", Text: "Another run's."})

	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.url+"/v1/runs/r/events?text=true", nil)
	s.must(err)
	req.Header.Set("Authorization", "Bearer reader")
	res, err := http.DefaultClient.Do(req)
	s.must(err)
	defer res.Body.Close()
	lines := bufio.NewReader(res.Body)
	next := func(want string) {
		t.Helper()
		for line := ""; line != "event: text\n"; s.must(err) {
			line, err = lines.ReadString('\n')
		}
		if got, _ := lines.ReadString('\n'); got != "data: "+want+"\n" {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	next(`{"key":"k","agent":"a","text":"Early\n\n"}`)
	s.OnText("r", engine.Piece{Key: "k", Agent: "a", Withdrawn: true})
	next(`{"key":"k","agent":"a","text":"","withdrawn":true}`)

	s.OnText("r", engine.Piece{Key: "k", Text: "Late."})
	s.expect("all", "POST /v1/runs/r/cancel", 200, "")
	close(s.release)
	if rest, _ := io.ReadAll(lines); !strings.Contains(string(rest), "Late.") || !strings.Contains(string(rest), "withdrawn") || s.count("r", "text") != 0 {
		t.Errorf("text is lost, or is sent unasked: %s", rest)
	}
}
