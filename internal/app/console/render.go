package console

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/app/report/findings"
	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

//go:embed pages
var pageFiles embed.FS

// The seconds between two requests for a live page.
const (
	refreshFast = 1
	refreshSlow = 10
)

// pageSize is the number of runs on one page of a list.
const pageSize = 50

// A page is what a template is given. Handlers leave the viewer and Asking to
// render.
type page struct {
	template string
	status   int
	// redirect is a path under the viewer's base. If it is set, nothing else is.
	redirect string
	// file, if not nil, is sent in place of a page.
	file *model.Part

	Title   string
	Section string
	Refresh int
	// Next is where a browser that has a session may go, instead of signing in.
	Next string
	// Address is where the page can be fetched again, if a form was posted to get it.
	Address string
	Data    any

	viewer
	// Asking counts the open requests, and is empty if there are none.
	Asking string
}

// render sends a page, unless the browser says that it shows the same one.
func (c *console) render(w http.ResponseWriter, r *http.Request, v viewer, p page) {
	p.viewer = v
	if v.Can(scopeRead) {
		p.Asking = c.asking(r)
	}
	var b bytes.Buffer
	if err := c.templates().ExecuteTemplate(&b, p.template+".html", p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	etag := `"` + digest.Of(b.Bytes()) + `"`
	w.Header().Set("ETag", etag)
	if p.status == 0 && r.Header.Get("If-None-Match") == etag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(cmp.Or(p.status, http.StatusOK))
	_, _ = b.WriteTo(w) // it fails only if the browser has gone
}

// asking ignores a fault of the store, so that the page which reports it can be shown.
func (c *console) asking(r *http.Request) string {
	runs, _ := c.Runtime.Runs(r.Context(), c.ours(journal.Query{Asking: true, Limit: pageSize + 1}))
	n := 0
	for _, run := range runs {
		n += run.Requests
	}
	switch {
	case n > pageSize:
		return fmt.Sprintf("%d+", pageSize)
	case n > 0:
		return fmt.Sprint(n)
	}
	return ""
}

// parseTemplates returns every page. The templates escape markup by themselves.
// Outside text also goes through line or text, which show the characters that
// would hide or reorder it.
func parseTemplates() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"line":      func(v any) string { return plain.Line(fmt.Sprint(v)) },
		"text":      plain.Block,
		"prose":     plain.Paragraphs,
		"place":     findings.Place,
		"marks":     findings.Marks,
		"code":      findings.Code,
		"details":   findings.Details,
		"proof":     findings.ProofDetails,
		"notes":     findings.Notes,
		"value":     valueOf,
		"message":   valueOfText,
		"count":     report.Count[int],
		"fold":      fold,
		"callLine":  report.CallLine,
		"long":      func(data []byte) bool { return len(data) > longBytes },
		"words":     func(v any) string { return plain.Line(strings.ReplaceAll(fmt.Sprint(v), "_", " ")) },
		"runPath":   runPath,
		"startPath": startPath,
		"tail":      tail,
		"ago":       ago,
		"duration":  duration,
		"compact":   compact,
		"percent":   percent,
	}).ParseFS(pageFiles, "pages/*.html"))
}

func runPath(run string) string { return "/runs/" + url.PathEscape(run) }

// withParam returns a link to the present page with one parameter changed.
// A changed filter starts a list from its top.
func withParam(r *http.Request, name, value string) string {
	q := r.URL.Query()
	q.Del("after")
	q.Del(name)
	if value != "" {
		q.Set(name, value)
	}
	return "?" + q.Encode()
}

// A choice is one link in a row of alternatives.
type choice struct {
	Label, Href string
	Current     bool
}

func ago(t time.Time) string {
	switch d := time.Since(t); {
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%d min ago", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h ago", d/time.Hour)
	}
	return t.Local().Format("2 Jan 2006")
}

func duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%dm %02ds", d/time.Minute, d%time.Minute/time.Second)
	}
	return fmt.Sprintf("%dh %02dm", d/time.Hour, d%time.Hour/time.Minute)
}

// compact writes the sum of some counts in a few characters.
func compact(counts ...int) string {
	n := 0
	for _, c := range counts {
		n += c
	}
	switch {
	case n < 1000:
		return fmt.Sprint(n)
	case n < 999_950:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return fmt.Sprintf("%.1fM", float64(n)/1e6)
}

// percent writes a fraction as an SVG length. All that has a computed size is
// SVG, since the content security policy allows no style attribute.
func percent(fraction float64) string { return fmt.Sprintf("%.2f%%", 100*fraction) }

// share returns part as a fraction of whole, from 0 to 1.
func share[T ~int | ~int64](part, whole T) float64 {
	if whole <= 0 {
		return 0
	}
	return min(max(float64(part)/float64(whole), 0), 1)
}
