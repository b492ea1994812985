package project

import (
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/define/tooltable"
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
		if !builtIn && s.Commands[t.Name] == nil {
			lib.Tools = append(lib.Tools, t)
		}
	}
	return lib
}
