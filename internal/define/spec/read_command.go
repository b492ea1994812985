package spec

import (
	"strings"

	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/tool"
)

func (r reader) toolName() syntax[string] {
	return r.name().then(func(n *node, name *string) {
		if reserved(*name) {
			r.errorf(n.Pos, "Give the tool another name.", "Convoke keeps the name %q for a tool of its own", *name)
		}
	})
}

func (r reader) risk() syntax[tool.Risk] { return oneOf(r, tool.Read, tool.Write, tool.Destructive) }

// A toolEntry is an entry of tools in config.yaml.
type toolEntry struct {
	Command
	// service and undoService are where the requests of an http tool go.
	service, undoService Service
}

// commands returns the key tools of config.yaml.
func (r reader) commands(s *Settings) key {
	var entries map[string]toolEntry
	return named(r, &entries, r.toolName(), r.command()).then(func(*node) {
		for name, e := range entries {
			s.Commands[name] = &e.Command
			if e.HTTP != nil {
				e.HTTP.Service = name
				s.Config.setService(name, e.service)
			}
			if e.HTTPUndo != nil {
				e.HTTPUndo.Service = "undo/" + name
				s.Config.setService(e.HTTPUndo.Service, e.undoService)
			}
		}
	})
}

func (r reader) command() syntax[toolEntry] {
	// The arguments become templates afterwards, when the contracts are known.
	argv := use(r.argv(), func([]string) {})
	return object(r, "a tool", func(c *toolEntry) keys {
		return keys{
			"description": to(&c.Description, r.text()),
			"args":        to(&c.Args, r.contract()).doc("Its arguments."),
			"output":      to(&c.Output, r.contract()).doc("The JSON on its standard output, or in its reply."),
			"run":         argv.doc("The program and its arguments. No shell is involved."),
			"http":        later(r.requestShape()).doc("The request to send, in place of run."),
			"undo":        later(either(argv.shape, r.requestShape())).doc("The command or request that takes a call back. It sees args and result."),
			"outside":     to(&c.Outside, r.flag()).doc("Runs unconfined, in your own directory."),
			"risk":        to(&c.Risk, r.risk()),
			"idempotent":  to(&c.Idempotent, r.flag()).doc("Calls with one idempotency key have one effect."),
			"tags":        to(&c.Tags, eachWord(r, r.name())),
			"env":         to(&c.Env, eachWord(r, r.variable())).doc("Variables to pass on."),
			"timeout":     to(&c.Timeout, r.duration()),
			"format":      to(&c.Format, oneOf(r, review.SARIF, review.RDJSON)).doc("What an analyser prints."),
		}
	}).then(r.finishCommand)
}

func (r reader) finishCommand(n *node, c *toolEntry) {
	args := declared(n.get("args"), c.Args, expr.Object())
	result := declared(n.get("output"), c.Output, plainText())
	if n.has("http") {
		r.finishHTTP(n, c, args, result)
		return
	}
	if !n.has("run") {
		r.errorf(n.Pos, "", `a tool needs "run" or "http"`)
	}
	if undo := n.get("undo"); undo != nil && undo.form == mapping {
		r.request(undo, scope{"args": args, "result": result}) // for its other faults
		r.errorf(undo.Pos, "Write it as a command.", `only a tool with "http" can be undone by a request`)
		return
	} else if undo != nil {
		r.argv().read(undo)
	}
	if c.Format != "" {
		if output := n.get("output"); output != nil {
			r.errorf(output.Pos, "The format says what it prints.", `a tool cannot have both "format" and "output"`)
		}
		c.Output = analysisContract()
		result = c.Output.Type()
	}
	r.refuseVariables(n.get("run"), c.Env)
	r.refuseVariables(n.get("undo"), c.Env)
	c.Run = r.arguments(n.get("run"), scope{"args": args})
	c.Undo = r.arguments(n.get("undo"), scope{"args": args, "result": result})
}

// analysisContract describes a [review.Analysis].
func analysisContract() *expr.Contract {
	text := expr.String()
	result := expr.Object(
		field("severity", expr.Enum("P0", "P1", "P2")),
		field("file?", text),
		field("line?", expr.Integer()),
		field("end_line?", expr.Integer()),
		field("rule?", text),
		field("message", text),
		field("fix?", text),
	)
	return expr.FromType(expr.Object(field("results", expr.List(result))))
}

// declared returns the type of the contract c that was read from n, if there is an n.
func declared(n *node, c *expr.Contract, otherwise *expr.Type) *expr.Type {
	if n == nil {
		return otherwise
	}
	return c.Type()
}

// argv is a program and its arguments.
func (r reader) argv() syntax[[]string] {
	several := listOf(r.anyScalar().shape)
	several.least = new(1)
	return each(r.text()).like(either(several, ofType("string"))).then(func(n *node, words *[]string) {
		switch {
		case len(*words) == 0 || n.form == scalar && strings.ContainsAny(n.text, " \n"):
			r.errorf(n.Pos, "It passes through no shell. Write it as in [go, test, ./...].", "a command is a list of a program and its arguments")
		case strings.Contains((*words)[0], "${{"):
			r.errorf(elements(n)[0].Pos, "Only its arguments can be computed.", "a command's program must be written out")
		}
	})
}

// arguments returns the words of a command as templates over vars. argv may be nil.
func (r reader) arguments(argv *node, vars scope) (templates []*expr.Template) {
	if argv == nil {
		return nil
	}
	for _, n := range elements(argv) {
		t, err := expr.ParseTemplate(n.text) // as written, so that 1.10 and 007 stay as they are
		r.failed(n, err)
		r.typeOf(n, t, vars)
		templates = append(templates, t)
	}
	return templates
}
