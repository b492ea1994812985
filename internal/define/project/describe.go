package project

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/text/plainjson"
)

// describe says, a line for each, what settings would enable. A setting that it
// leaves out takes effect without trust.
func describe(s *spec.Settings) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	c := s.Config
	for _, name := range slices.Sorted(maps.Keys(c.Providers)) {
		add("provider %s: %s", name, describeProvider(name, c.Providers[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Tiers)) {
		add("tier %s: uses %s", name, strings.Join(c.Tiers[name], ", "))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Models)) {
		add("model %s: %s", name, describeModel(c.Models[name]))
	}
	if limits := s.Limits; limits != (spec.Overrides{}) {
		var time string
		if limits.Time != nil {
			time = limits.Time.String()
			limits.Time = nil // its JSON is in nanoseconds
		}
		add("limits: %s%s", compact(limits), clause(", time ", time))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Commands)) {
		add("tool %s: %s", name, describeCommand(s.Commands[name], c.Services))
	}
	for _, name := range slices.Sorted(maps.Keys(s.APIs)) {
		add("OpenAPI service %s: %s", name, describeAPI(s.APIs[name], c.Services[spec.APIService(name)]))
	}
	for _, name := range slices.Sorted(maps.Keys(c.MCP)) {
		add("MCP server %s: %s", name, describeServer(c.MCP[name]))
	}
	if w := s.Workspace; len(w.Setup) > 0 {
		add("workspace: runs %s in the sandbox, with the network", compact(w.Setup))
	}
	if w := s.Workspace; len(w.Share) > 0 {
		add("workspace: shows agents the ignored paths %s", compact(w.Share))
	}
	if e := c.Search; e.Engine != "" {
		add("search: sends queries%s to %s", clause(" and $", e.KeyEnv), cmp.Or(e.URL, e.Engine))
	}
	if len(c.AllowHosts) > 0 {
		add("web_fetch: may reach the private hosts %s", strings.Join(c.AllowHosts, ", "))
	}
	if c.Alerts != nil && len(c.Alerts) == 0 {
		add("alerts: turns yours off")
	}
	for _, a := range c.Alerts {
		add("alerts: go to %s%s%s%s", a.To, clause(" at ", a.URL), clause(" at $", a.URLEnv), clause(", with $", a.KeyEnv))
	}
	for _, rule := range s.Guard.AlwaysAllow {
		add("always_allow: %s runs without asking", rule)
	}
	return lines
}

func describeProvider(name string, p spec.Provider) string {
	text := "sends prompts" + clause(" and $", p.KeyEnv)
	if cloud := cmp.Or(p.Cloud, spec.Cloud(name)); slices.Contains([]spec.Cloud{spec.Bedrock, spec.Vertex, spec.Azure}, cloud) {
		text += " and your credentials for " + string(cloud)
	}
	text += " to " + cmp.Or(p.URL, "its usual endpoint") + clause(" in ", p.Region) + clause(", for the project ", p.Project)
	return text + with("headers", p.Headers)
}

func describeModel(m spec.Model) string {
	text := "sets its size"
	if m.Priced {
		text = fmt.Sprintf("counts %s in and %s out per million tokens", m.Input, m.Output)
	} else if m.Context == 0 && m.MaxOutput == 0 {
		text = "changes its requests"
	}
	if settings := compact(m.Settings); settings != "{}" {
		text += ", with the settings " + settings
	}
	return text
}

func describeCommand(c *spec.Command, services map[string]spec.Service) string {
	argv := func(ts []*expr.Template) string {
		if len(ts) == 0 {
			return ""
		}
		return compact(ts)
	}
	text := "runs " + argv(c.Run) + where(!c.Outside) + clause(", as risk ", string(c.Risk)) +
		clause(", with $", strings.Join(c.Env, ", $")) + clause(", and undoes with ", argv(c.Undo))
	if c.HTTP != nil {
		text = "sends " + describeRequest(c.HTTP, services) + clause(", as risk ", string(c.Risk)) + clause(", and undoes with ", describeRequest(c.HTTPUndo, services))
	}
	if c.Idempotent {
		text += ", and may repeat a call"
	}
	return text
}

// describeRequest leaves out no part of a request, since any may name a variable.
func describeRequest(r *spec.Request, services map[string]spec.Service) string {
	if r == nil {
		return ""
	}
	service := services[r.Service]
	text := r.Method + " " + service.URL
	for _, part := range r.Path {
		text += expr.Text(part.Source())
	}
	lead := "?"
	for _, p := range r.Query {
		text += lead + p.Name + "=" + expr.Text(p.Value.Source())
		lead = "&"
	}
	headers := maps.Clone(service.Headers)
	for _, p := range r.Headers {
		headers[p.Name] = expr.Text(p.Value.Source())
	}
	text += with("headers", headers)
	if r.Body != nil {
		text += ", with the body " + compact(r.Body)
	}
	return text
}

func describeAPI(api *spec.OpenAPI, s spec.Service) string {
	text := "sends the requests of " + api.File.String() + " to " + s.URL
	text += with("headers", s.Headers) + with("risks", api.Risk)
	return text + clause(", and may repeat a call of ", strings.Join(api.Idempotent, ", "))
}

func describeServer(s spec.Server) string {
	text := "connects to " + s.URL
	if s.Command != "" {
		text = "runs " + compact(append([]string{s.Command}, s.Args...)) + where(s.Sandbox)
	}
	if o := s.OAuth; o.ClientID != "" || o.ClientSecret != "" {
		text += ", as the client " + o.ClientID + clause(" with the secret ", o.ClientSecret)
	}
	return text + with("variables", s.Env) + with("headers", s.Headers) + with("risks", s.Risk)
}

// with returns a clause such as `, with the headers {"A":"b"}`, or "" if there are no entries.
func with[V any](what string, entries map[string]V) string {
	if len(entries) == 0 {
		return ""
	}
	return ", with the " + what + " " + compact(entries)
}

func where(sandboxed bool) string {
	if sandboxed {
		return " in the sandbox"
	}
	return " OUTSIDE the sandbox"
}

func clause(lead, text string) string {
	if text == "" {
		return ""
	}
	return lead + text
}

func compact(v any) string {
	data, _ := plainjson.Marshal(v) // settings always encode
	return string(data)
}
