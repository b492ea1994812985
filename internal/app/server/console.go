package server

import (
	"context"

	"github.com/convoke/convoke/internal/app/console"
	"github.com/convoke/convoke/model"
)

// Console returns what the console needs. Its pages and buttons then go through
// the same methods as the API's endpoints.
func (s *Server) Console() console.Options {
	return console.Options{
		Runtime: s.rt,
		List:    s.list,
		Result:  s.result,
		Answer:  s.answer,
		Resume:  s.resume,
		Cancel:  s.cancel,
		Fix:     s.fix,
		Writing: s.text.underWay,
		Start: func(ctx context.Context, workflow string, input any, id string, budget *model.USD) (string, error) {
			return s.startWorkflow(ctx, workflow, input, id, budget)
		},
		Rerun: func(ctx context.Context, of, from, id string) (string, error) {
			return s.rerun(ctx, of, from, id, nil)
		},
		Explain: func(err error) (int, string) {
			r := s.explain(err)
			return r.status, r.Message
		},
		Authenticate: func(token string) (string, []string, bool) {
			c, ok := s.opts.Tokens.find(token)
			return c.name, c.scopes, ok
		},
	}
}
