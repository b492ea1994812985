package spec

import (
	"slices"

	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/internal/review"
)

// Settings are what config.yaml, .mcp.json, guard.yaml, recovery.yaml and
// review.yaml say. Each Read method lays one more file on top, and notes its problems.
type Settings struct {
	Config    Config
	Limits    Overrides
	Commands  map[string]*Command
	APIs      map[string]*OpenAPI
	Workspace Workspace
	Guard     guard.Rules
	Recovery  Recovery
	Review    review.Settings
	// LacksTools says that a file with tools is left out, as it is not trusted. Rules may still name them.
	LacksTools bool
	claude     claudeSettings
	// projectsGuard is the name of the project's own guard.yaml, if it has one.
	projectsGuard string

	// The problems are kept apart because not every run needs every file.
	ConfigProblems, GuardProblems, RecoveryProblems, ReviewProblems, MCPProblems Problems
	// leftOutServers holds the faults of each server in .mcp.json that cannot be used.
	leftOutServers map[string]Problems
}

// NewSettings returns the settings that hold without any file.
func NewSettings() *Settings {
	return &Settings{Recovery: DefaultRecovery(), Commands: map[string]*Command{}, APIs: map[string]*OpenAPI{}, leftOutServers: map[string]Problems{}}
}

// Affect reports whether a run of p would use any of these settings, leaving
// aside those that can only forbid or ask.
func (s *Settings) Affect(p *Program) bool {
	usesWorkspace := p.MayEdit() || p.needsShell() || len(p.Commands) > 0
	if s.Limits != (Overrides{}) || len(s.Workspace.Share)+len(s.Workspace.Setup) > 0 && usesWorkspace {
		return true
	}
	for name := range s.Commands {
		if slices.Contains(p.Uses, name) {
			return true
		}
	}
	for name := range s.APIs {
		if p.UsesAPI(name) {
			return true
		}
	}
	for _, a := range p.Agents {
		if a.URL == "" && s.Config.Tiers[a.Model] != nil {
			return true
		}
	}
	return s.AffectResume(p)
}

// AffectResume is [Settings.Affect] for the settings that a run does not store, and
// that a resume therefore reads again.
func (s *Settings) AffectResume(p *Program) bool {
	c := s.Config
	uses := func(tool string) bool { return slices.Contains(p.Uses, tool) }
	if c.Alerts != nil || c.Search != (Search{}) && uses("web_search") || len(c.AllowHosts) > 0 && uses("web_fetch") {
		return true
	}
	for name := range c.MCP {
		if uses(mcpPrefix + name) {
			return true
		}
	}
	for _, a := range p.Agents {
		if a.URL == "" && slices.ContainsFunc(a.Models, c.describes) {
			return true
		}
	}
	return false
}

// UsesAPI reports whether the program can call an operation of the OpenAPI service of this name.
func (p *Program) UsesAPI(name string) bool {
	for _, c := range p.Commands {
		if c.HTTP != nil && c.HTTP.Service == APIService(name) {
			return true
		}
	}
	return false
}

// needsShell reports whether an agent other than a prover has the shell. A prover
// does without settings that are not trusted, so that a plain review needs no trust.
func (p *Program) needsShell() bool {
	for name, a := range p.Agents {
		hasShell := slices.ContainsFunc(a.Tools, func(pattern string) bool { return match(pattern, "shell") })
		if hasShell && !slices.Contains(p.provers, name) {
			return true
		}
	}
	return false
}

// describes reports whether c says anything of a PROVIDER/MODEL.
func (c Config) describes(name string) bool {
	_, model := c.Models[name]
	_, provider := c.Providers[providerOf(name)]
	return model || provider
}

// ProvidersOf returns those of c's providers that p can call, sorted.
func (c Config) ProvidersOf(p *Program) (names []string) {
	for _, a := range p.Agents {
		for _, model := range a.Models {
			if _, defined := c.Providers[providerOf(model)]; defined {
				names = append(names, providerOf(model))
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
