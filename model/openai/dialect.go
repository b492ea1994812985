package openai

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/model/internal/schema"
	"github.com/convoke/convoke/model/internal/wire"
)

// A dialect is a family of servers that need the same departures from the API.
type dialect int

const (
	compatible dialect = iota // any other server, which gets only what all of them take
	official
	gemini
	openRouter
)

const (
	breakpoint = `,"prompt_cache_breakpoint":{"mode":"explicit"}`
	cacheMark  = `,"cache_control":{"type":"ephemeral"}`
)

func dialectOf(host string) dialect {
	within := func(domain string) bool { return strings.HasSuffix("."+host, "."+domain) }
	switch {
	case within("api.openai.com"):
		return official
	case within("generativelanguage.googleapis.com"):
		return gemini
	case within("openrouter.ai"):
		return openRouter
	}
	return compatible
}

// split returns who makes a model, if the server tells, and the maker's name for it.
func (d dialect) split(id string) (maker, name string) {
	switch d {
	case official:
		return "openai", id
	case gemini:
		return "google", strings.TrimPrefix(id, "models/")
	case openRouter:
		maker, name, _ = strings.Cut(strings.TrimPrefix(id, "~"), "/")
		return maker, name
	default:
		return "", id
	}
}

// body returns the request for t, up to its limit on output.
func (d dialect) body(t *wire.Transcript, r *model.Request) wire.JSON {
	var body wire.JSON
	maker, name := d.split(r.Model)
	switch {
	case maker == "openai" && generation(name) >= 506: // earlier models match any prefix, and refuse marks
		body = t.Body(breakpoint, t.Shared())
	case maker == "anthropic":
		body = t.Body(cacheMark, t.Prefixes(r))
	default:
		body = t.Body("", nil)
	}
	// Beside tools, most servers refuse a schema or let it forbid every call.
	enforce := len(t.Format) > 0 && (d == official || r.NoTools || len(r.Tools) == 0)
	if enforce {
		body = append(body, t.Format...)
	}
	// Some take no list of tools beside a schema, even if none may be called.
	exclusive := d == compatible || maker == "google" && strings.HasPrefix(name, "gemini-2")
	if len(r.Tools) > 0 && (!enforce || !exclusive) {
		body = append(body, t.Tools...)
		if r.NoTools {
			body.Raw(`,"tool_choice":"none"`)
		}
	}
	return body
}

// open starts a request. Its cache key brings requests that begin alike to the
// same machine.
func (d dialect) open(t *wire.Transcript, r *model.Request) {
	t.Raw(`{"model":`).Str(r.Model).Raw(`,"stream":true`)
	if (d == official || d == openRouter) && len(r.Messages) > 0 {
		sum := sha256.Sum256([]byte(r.System + r.Messages[0].Shared))
		t.Raw(fmt.Sprintf(`,"prompt_cache_key":"%x"`, sum[:16]))
	}
}

// format returns the fields that describe an output schema, or "" if it has no
// object at its root. One that has no strict form goes as it is, as guidance.
func (d dialect) format(src []byte) string {
	s, strict := schema.Strict(src, schema.Limits{
		MaxItems: d == official || d == compatible,
		Unions:   map[dialect]int{openRouter: 16}[d], // Anthropic's limit
	})
	if !strict {
		s = string(src)
	}
	if gjson.Get(s, "type").Str != "object" || !strict && d == openRouter {
		return ""
	}
	return fmt.Sprintf(`"name":"output","strict":%t,"schema":%s`, strict, s)
}

// user appends the text of m as a message whose parts have the given type.
func user(t *wire.Transcript, m model.Message, partType string) {
	if wire.Blank(m.Shared) && wire.Blank(m.Text) {
		return
	}
	t.Next(`{"role":"user","content":[`)
	if !wire.Blank(m.Shared) {
		t.Next(`{"type":`).Str(partType).Raw(`,"text":`).Str(m.Shared)
		t.EndShared()
	}
	if !wire.Blank(m.Text) {
		t.Next(`{"type":`).Str(partType).Raw(`,"text":`).Str(m.Text)
		t.EndInput()
	}
	t.Raw("]}")
}

// generation returns 506 for gpt-5.6, and 0 for a model that is no GPT.
func generation(name string) int {
	var major, minor int
	if version, ok := strings.CutPrefix(name, "gpt-"); ok {
		_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor) // either may be missing
	}
	return major*100 + minor
}
