package wire

import (
	"bytes"
	"slices"
	"sync"

	"github.com/convoke/convoke/model"
)

// Schemas are a request's tools and output schema, as one encoder writes them.
// Each is a field with its leading comma, or empty. They never change.
type Schemas struct {
	Tools, Format JSON

	encoder Encoder
	tools   []model.Tool
	output  []byte
}

func newSchemas(e Encoder, r *model.Request) *Schemas {
	s := &Schemas{encoder: e, tools: slices.Clone(r.Tools), output: r.Output}
	if len(r.Tools) > 0 {
		s.Tools.Raw(`,"tools":[`)
		for _, tool := range r.Tools {
			e.Tool(&s.Tools, tool)
		}
		s.Tools.Raw("]")
	}
	if len(r.Output) > 0 {
		s.Format = e.Format(r.Output)
	}
	return s
}

func (s *Schemas) serve(e Encoder, r *model.Request) bool {
	return s.encoder == e && bytes.Equal(s.output, r.Output) && slices.EqualFunc(s.tools, r.Tools, func(a, b model.Tool) bool {
		return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Args, b.Args)
	})
}

// A shelf keeps the latest [Schemas], since an agent has the same in every run.
type shelf struct {
	mu     sync.Mutex
	latest []*Schemas
}

func (h *shelf) get(e Encoder, r *model.Request) *Schemas {
	const size = 32
	h.mu.Lock()
	defer h.mu.Unlock()
	if i := slices.IndexFunc(h.latest, func(s *Schemas) bool { return s.serve(e, r) }); i >= 0 {
		return h.latest[i]
	}
	h.latest = slices.Insert(h.latest[:min(len(h.latest), size-1)], 0, newSchemas(e, r))
	return h.latest[0]
}
