package project

import (
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/define/tooltable"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/tool"
)

// A Stage is what a replay adds to a project. It needs no trust, since it can
// name no program and no endpoint.
type Stage struct {
	// Definitions are laid out as .convoke is, and come after it. Only their
	// agents, workflows and guard rules count.
	Definitions []fs.FS
	// Tools exist, whatever the settings say.
	Tools []tool.Spec
}

// declare makes the stage's tools known to settings s.
func (st Stage) declare(s *spec.Settings) {
	for _, t := range st.Tools {
		if server, _ := guard.SplitMCP(t.Name); server != "" {
			servers := map[string]spec.Server{server: {}}
			maps.Copy(servers, s.Config.MCP)
			s.Config.MCP = servers
		} else if t.Name == "web_search" && s.Config.Search.Engine == "" {
			s.Config.Search.Engine = "searxng"
		}
	}
}

// library returns what programs are made from, given settings s.
func (p *Project) library(c catalog, s *spec.Settings) spec.Library {
	lib := spec.Library{Catalog: c, Settings: s, Tools: slices.Clip(p.options.Tools), Skills: sync.OnceValues(p.layers.findSkills)}
	for _, t := range p.options.Stage.Tools {
		entry, inTable := tooltable.Named(t.Name)
		builtIn := inTable && !entry.IsFileTool() ||
			strings.HasPrefix(t.Name, "mcp__") || strings.HasPrefix(t.Name, "a2a__")
		if builtIn {
			continue
		}
		if command := s.Commands[t.Name]; command != nil {
			own, _ := expr.FromSchema(t.Args) // with none, it is of any type
			declared := expr.Object()
			if command.Args != nil {
				declared = command.Args.Type()
			}
			if own.Type().AssignableTo(declared) == nil {
				continue // t stands in for the command
			}
			// It only has the same name, and takes the command's place. The project's
			// guard rules may still name the command's arguments.
			t.Args = expr.FromType(expr.Join(own.Type(), declared)).Schema()
			lib.Settings = withoutCommand(lib.Settings, t.Name)
		}
		lib.Tools = append(lib.Tools, t)
	}
	return lib
}

func withoutCommand(s *spec.Settings, name string) *spec.Settings {
	rest := *s
	rest.Commands = maps.Clone(s.Commands)
	delete(rest.Commands, name)
	return &rest
}
