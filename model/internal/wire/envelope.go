package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/internal/provider/dialect"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/model/internal/schema"
)

// An Envelope is all of a request but its messages, as one server takes it. It stays
// the same from turn to turn, and never changes once it is made.
type Envelope struct {
	envelopeKey
	// Tools are those to list, with schemas that the server takes.
	Tools []model.Tool
	// ForbidTools says that none of Tools may be called.
	ForbidTools bool
	// Schema is the output schema to enforce, or nil. One that is not Strict is guidance.
	Schema json.RawMessage
	Strict bool

	offered []model.Tool
	aliases map[string]schema.Aliases // by tool
	opening Transcript
	encoded []byte
}

// An envelopeKey is what an envelope is made from, apart from its tools.
type envelopeKey struct {
	dialect.Features
	MaxOutput      int
	noTools        bool
	HasTemperature bool
	Temperature    float64
	Effort         model.Effort
	Model          string
	// CacheKey, if not empty, brings requests that begin alike to the same machine.
	CacheKey      string
	System        string // empty if blank
	output, extra string
}

func keyOf(r *model.Request, a ability, cacheKey string) envelopeKey {
	k := envelopeKey{
		Features:  a.Features,
		MaxOutput: a.limit(r.MaxOutput),
		noTools:   r.NoTools,
		Model:     r.Model,
		CacheKey:  cacheKey,
		output:    string(r.Output),
		extra:     string(r.Settings.Extra),
	}
	if !Blank(r.System) {
		k.System = r.System
	}
	if !r.Settings.EffortOptional || a.Has(dialect.Effort) {
		k.Effort = r.Settings.Effort
	}
	if r.Settings.Temperature != nil {
		k.HasTemperature = true
		k.Temperature = *r.Settings.Temperature
	}
	return k
}

func cacheKeyOf(r *model.Request, features dialect.Features) string {
	if !features.Has(dialect.CacheKey) || len(r.Messages) == 0 {
		return ""
	}
	return digest.Of([]byte(r.System + r.Messages[0].Shared))
}

func newEnvelope(api API, k envelopeKey, tools []model.Tool) (*Envelope, error) {
	e := &Envelope{envelopeKey: k, offered: slices.Clone(tools), aliases: map[string]schema.Aliases{}}
	final := k.noTools || len(tools) == 0
	if k.output != "" && k.Has(dialect.Schema) && (final || k.Has(dialect.SchemaWithCalls)) {
		e.chooseSchema()
	}
	listed := !final || k.Has(dialect.ToolChoice) && (e.Schema == nil || k.Has(dialect.SchemaWithTools))
	for _, tool := range tools {
		tool.Args = schema.Arguments(tool.Args)
		if !k.Has(dialect.AnyArgumentName) {
			tool.Args, e.aliases[tool.Name] = schema.Plain(tool.Args)
		}
		if listed {
			e.Tools = append(e.Tools, tool)
		}
	}
	e.ForbidTools = final && len(e.Tools) > 0

	params, messages := api.Envelope(e)
	e.opening = openingOf(api, e, messages)
	var err error
	if e.encoded, err = params.MarshalJSON(); err != nil || k.extra == "" {
		return e, err
	}
	extra := gjson.Parse(k.extra)
	if !json.Valid([]byte(k.extra)) || !extra.IsObject() || extra.Get(messages).Exists() {
		return nil, errors.New("its extra fields are no JSON object, or hold " + messages)
	}
	e.encoded = []byte(merge(gjson.ParseBytes(e.encoded), extra))
	return e, nil
}

// chooseSchema sets the output schema, if it has a form that the server takes.
func (e *Envelope) chooseSchema() {
	limits := schema.Limits{MaxItems: e.Has(dialect.MaxItems)}
	if !e.Has(dialect.AnySchema) {
		limits.Unions = 16 // Anthropic's limit
	}
	form, strict := schema.Strict([]byte(e.output), limits)
	if !strict {
		form = e.output
	}
	if gjson.Get(form, "type").Str == "object" && (strict || e.Has(dialect.AnySchema)) {
		e.Schema = json.RawMessage(form)
		e.Strict = strict
	}
}

// merge returns own with the fields of extra that it lacks, at any depth.
func merge(own, extra gjson.Result) string {
	if !own.IsObject() || !extra.IsObject() {
		return own.Raw
	}
	var fields []string
	additions := extra.Map()
	for name, value := range own.ForEach {
		fields = append(fields, name.Raw+":"+merge(value, additions[name.Str]))
		delete(additions, name.Str)
	}
	for name, value := range extra.ForEach {
		if additions[name.Str].Exists() {
			fields = append(fields, name.Raw+":"+value.Raw)
		}
	}
	return "{" + strings.Join(fields, ",") + "}"
}

func (e *Envelope) serves(k envelopeKey, tools []model.Tool) bool {
	return e.envelopeKey == k && slices.EqualFunc(e.offered, tools, func(a, b model.Tool) bool {
		return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Args, b.Args)
	})
}

// An envelopeCache keeps the latest envelopes, since an agent has the same in every run.
type envelopeCache struct {
	mu     sync.Mutex
	latest []*Envelope
}

func (c *envelopeCache) get(api API, k envelopeKey, tools []model.Tool) (*Envelope, error) {
	const size = 32
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.latest, func(e *Envelope) bool { return e.serves(k, tools) }); i >= 0 {
		return c.latest[i], nil
	}
	e, err := newEnvelope(api, k, tools)
	if err == nil {
		c.latest = slices.Insert(c.latest[:min(len(c.latest), size-1)], 0, e)
	}
	return e, err
}
