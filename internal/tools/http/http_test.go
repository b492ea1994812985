package http

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/fstest"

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

// oneWorkflow is a catalog in which every name means the same workflow.
type oneWorkflow spec.File

func (w oneWorkflow) Find(spec.Kind, string) ([]spec.File, error) {
	return []spec.File{spec.File(w)}, nil
}
func (w oneWorkflow) Names(spec.Kind) ([]string, error) { return nil, nil }

const paintShop = `openapi: 3.0.3
info: {title: Paint, version: "1"}
paths:
  /mix/{base}/{tint}:
    post:
      operationId: mix
      parameters:
        - {name: base, in: path, required: true, schema: {type: object}}
        - {name: tint, in: path, required: true, explode: true, schema: {type: object}}
        - {name: base-coat, in: header, schema: {type: object}}
        - {name: top-coat, in: header, explode: true, schema: {type: object}}
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {a: {type: object}, b: {type: object}, c: {type: array}, d: {type: array}}}
            encoding: {a: {explode: false}, b: {style: deepObject}, d: {style: pipeDelimited}}
      responses: {"200": {description: Mixed}}`

func TestEachPartOfARequestIsWrittenInItsOwnStyle(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		form, _ := url.QueryUnescape(string(body))
		fmt.Fprint(w, r.URL.Path, " ", r.Header.Get("Base-Coat"), " ", r.Header.Get("Top-Coat"), " ", form)
	}))
	defer server.Close()
	files := fstest.MapFS{
		"config.yaml": {Data: []byte("openapi: {paint: {spec: paint.yaml, url: " + server.URL + "}}")},
		"paint.yaml":  {Data: []byte(paintShop)},
		"w.yaml":      {Data: []byte("steps: [{tool: paint__mix, with: {base: {}, tint: {}}}]")},
	}
	settings := spec.NewSettings()
	settings.ReadConfig(spec.File{FS: files, Path: "config.yaml"})
	program, problems := spec.Library{Catalog: oneWorkflow{FS: files, Path: "w.yaml"}, Settings: settings}.Program("w", spec.Link{})
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	mix, err := New("paint__mix", program.Commands["paint__mix"], settings.Config.Services, nil)
	if err != nil {
		t.Fatal(err)
	}
	send := func(colour string) (string, error) {
		const args = `{"base":@, "tint":@, "base-coat":@, "top-coat":@, "body":{"a":@, "b":@, "c":["1,2",3], "d":["1,2",3]}}`
		return mix.Run(t.Context(), tools.Call{Call: tool.Call{Args: []byte(strings.ReplaceAll(args, "@", colour))}})
	}
	const want = "/mix/G,2,R,1/G=2,R=1 G,2,R,1 G=2,R=1 a=G,2,R,1&b[G]=2&b[R]=1&c=1,2&c=3&d=1,2|3"
	if got, err := send(`{"R":1,"G":2}`); got != want {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := send(`{"R":"1,5"}`); err == nil || !strings.Contains(err.Error(), "Nothing was sent") {
		t.Errorf("a value with a comma gave %v", err)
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
