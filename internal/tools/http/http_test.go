package http

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// get calls a tool whose service gives this reply, and returns its text and its files.
func get(t *testing.T, contentType, body string) (text string, files []model.Part) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write([]byte(body))
	}))
	defer server.Close()
	declared := &spec.Command{Risk: tool.Read, HTTP: &spec.Request{Service: "report", Method: http.MethodGet}}
	report, err := New("report", declared, map[string]spec.Service{"report": {URL: server.URL}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	text, err = report.Run(t.Context(), tools.Call{
		Call:   tool.Call{Args: json.RawMessage("{}")},
		OnFile: func(p model.Part) { files = append(files, p) },
	})
	if err != nil {
		t.Fatal(err)
	}
	return text, files
}

func TestAReplyIsDecodedByItsByteOrderMarkAndElseByItsCharset(t *testing.T) {
	for _, c := range []struct{ charset, body, want string }{
		{"UTF-16", "\xfe\xff\x00n\x00\xe9", "né"},
		{"UTF-16", "\xff\xfen\x00\xe9\x00", "né"},
		{"ISO-8859-1", "\xef\xbb\xbfn\xc3\xa9", "né"},
		{"ISO-8859-1", "n\xe9", "né"},
		{"unheard-of", "né", "né"},
		{"utf-8", "\x00\x01\x02", "[3 bytes of text/plain, not shown]"},
	} {
		if got, _ := get(t, "text/plain; charset="+c.charset, c.body); got != c.want {
			t.Errorf("%q as %s: got %q, want %q", c.body, c.charset, got, c.want)
		}
	}
}

func TestAPDFIsAttachedEvenIfSomethingBlankPrecedesItsHeader(t *testing.T) {
	for _, lead := range []string{"", "\r\n", "\ufeff"} {
		text, files := get(t, "application/pdf", lead+"%PDF-1.4\n1 0 obj <</Type /Page>> endobj\n%%EOF\n")
		if len(files) != 1 || files[0].Pages != 1 {
			t.Errorf("after %q: got the text %q and %d files", lead, text, len(files))
		}
	}
}
