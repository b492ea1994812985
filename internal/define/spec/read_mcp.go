package spec

import (
	"slices"
	"strconv"
	"time"
)

// ReadMCP adds the servers of a .mcp.json. Other programs share that file, so
// a key that Convoke does not know is only a warning. The keys by which those
// programs switch off a server or some of its tools are all obeyed.
func (s *Settings) ReadMCP(f File) {
	f.Imported = true
	s.MCPProblems = slices.Concat(s.MCPProblems, s.claude.problems, s.claude.serverProblems)
	r := reader{&s.MCPProblems, f}
	r.readFile(r.section(".mcp.json", keys{ // JSON is YAML
		"mcpservers": hidden(func(n *node) { r.sharedServers(s, r.switchedOn(n, s.claude.allowsServer)) }),
		"$schema":    hidden(func(*node) {}),
	}))
}

// sharedServers adds the servers of a .mcp.json. One that Convoke cannot use, such as
// one of another program's own type, is left out with a warning.
func (r reader) sharedServers(s *Settings, servers *node) {
	if !r.is(servers, mapping) {
		return
	}
	for i, name := range servers.keys {
		var problems Problems
		own := reader{&problems, r.file}
		server := own.server(own.sharedServerKeys).read(servers.items[i])
		if faults := problems.at(Error); len(faults) > 0 {
			r.warnf(faults[0].Pos, faults[0].Hint, "the server %q is left out: %s", name.text, faults[0].Message)
			s.leftOutServers[name.text] = faults
			continue
		}
		*r.Problems = append(*r.Problems, problems...)
		if s.Config.MCP == nil {
			s.Config.MCP = map[string]Server{}
		}
		s.Config.MCP[name.text] = server
	}
}

// switchedOn returns a map of servers without those that are switched off.
func (r reader) switchedOn(servers *node, allowed func(name string) bool) *node {
	if servers.form != mapping {
		return servers
	}
	on := &node{Pos: servers.Pos, form: mapping}
	for i, name := range servers.keys {
		server := servers.items[i]
		if flag := server.get("disabled"); flag != nil && r.flag().read(flag) {
			continue
		}
		if flag := server.get("enabled"); flag != nil && !r.flag().read(flag) {
			continue
		}
		if allowed(name.text) {
			on.keys = append(on.keys, name)
			on.items = append(on.items, server)
		}
	}
	return on
}

// sharedServerKeys are those of a server in .mcp.json, where each program has
// its own key for the tools to keep and the tools to leave out.
func (r reader) sharedServerKeys(s *Server) keys {
	known := r.serverKeys(s)
	tools := eachWord(r, r.text())
	for _, name := range []string{"tools", "allowedtools", "includetools", "enabledtools", "enabled_tools"} {
		known[name] = hidden(func(n *node) {
			if s.Only != nil {
				r.errorf(n.Pos, "Keep one of them.", "this server has two lists of the tools to keep")
			}
			s.Only = append([]string{}, tools.read(n)...)
		})
	}
	for _, name := range []string{"disabledtools", "disabled_tools", "excludetools", "disallowedtools"} {
		known[name] = addTo(&s.Except, tools)
	}
	known["timeout"] = to(&s.Timeout, r.sharedTimeout())
	oauth := r.oauthKeys(&s.OAuth)
	oauth["clientid"] = oauth["client_id"]
	oauth["clientsecret"] = oauth["client_secret"]
	oauth["callbackport"] = oauth["port"]
	known["oauth"] = r.section("oauth", oauth)
	known["disabled"] = hidden(func(*node) {}) // switchedOn has read these two
	known["enabled"] = hidden(func(*node) {})
	return known
}

// sharedTimeout also takes a bare number, by which some programs mean seconds and
// others milliseconds. The former allow an hour at most.
func (r reader) sharedTimeout() syntax[time.Duration] {
	return fromText(func(n *node) time.Duration {
		number, err := strconv.ParseUint(n.text, 10, 32)
		switch {
		case err != nil:
			return r.duration().read(n)
		case number > 3600:
			return time.Duration(number) * time.Millisecond
		}
		return time.Duration(number) * time.Second
	})
}

func (r reader) oauthKeys(o *OAuth) keys {
	return keys{
		"grant":         to(&o.Grant, oneOf(r, AuthorizationCode, ClientCredentials)).doc("client_credentials needs no person to log in."),
		"client_id":     to(&o.ClientID, r.text()).doc("For a server at which Convoke cannot register itself."),
		"client_secret": to(&o.ClientSecret, r.text()),
		"scopes":        to(&o.Scopes, eachWord(r, r.text())).doc("What a token is asked for, in place of what the server names."),
		"port":          to(&o.Port, r.count(1, 65535)).doc("The port in http://localhost:PORT/callback."),
	}
}

func (r reader) serverKeys(s *Server) keys {
	entry := syntax[string]{read: func(n *node) string {
		if n.form == nothing {
			return ""
		}
		return r.textOf(n)
	}}
	transport := oneOf(r, "stdio", "http", "streamable-http", "sse")
	return keys{
		"type": {shape: transport.shape, read: func(n *node) {
			if transport.read(n) == "sse" {
				r.warnf(n.Pos, "Use the server's streamable HTTP URL.", "Convoke does not speak MCP's older SSE transport")
			}
		}},
		"command": to(&s.Command, r.text()),
		"args":    to(&s.Args, each(r.anyScalar())),
		"env":     named(r, &s.Env, r.text(), entry),
		"url":     to(&s.URL, r.serviceURL()),
		"headers": named(r, &s.Headers, r.text(), entry),
		"risk":    named(r, &s.Risk, r.text(), r.risk()).doc("A risk for each glob over the server's tool names."),
		"timeout": to(&s.Timeout, r.duration()).doc("How long one call may take. A minute by default."),
		"oauth":   r.section("oauth", r.oauthKeys(&s.OAuth)),
		"sandbox": to(&s.Sandbox, r.flag()).doc("Runs in its agent's sandbox."),
	}
}

func (r reader) server(keysOf func(*Server) keys) syntax[Server] {
	return object(r, "an MCP server", keysOf).then(func(n *node, s *Server) {
		switch {
		case (s.Command == "") == (s.URL == ""):
			r.errorf(n.Pos, "", `an MCP server needs either "command" or "url"`)
		case s.OAuth.Grant == ClientCredentials && (s.OAuth.ClientID == "" || s.OAuth.ClientSecret == ""):
			r.errorf(n.get("oauth").Pos, "", `client_credentials needs "client_id" and "client_secret"`)
		case s.Sandbox && s.URL != "":
			r.errorf(n.Pos, `Remove "sandbox".`, "a server at a URL cannot run in the sandbox")
		}
	})
}
