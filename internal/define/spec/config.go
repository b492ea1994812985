package spec

import (
	"slices"
	"time"

	"github.com/convoke/convoke/internal/provider/dialect"
	"github.com/convoke/convoke/internal/provider/media"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// Config is the part of config.yaml that says how to reach things. A run does
// not store it, and always uses the present one.
type Config struct {
	Providers map[string]Provider
	Tiers     map[string][]string
	Models    map[string]Model // by PROVIDER/MODEL
	MCP       map[string]Server
	// Services are where http tools send their requests, by [Request.Service].
	Services map[string]Service
	Search   Search
	// AllowHosts are private hosts that web_fetch may reach all the same.
	AllowHosts []string
	Alerts     []Alert
}

// A Cloud is a provider that has its own ways of signing and routing a request.
type Cloud string

// The clouds.
const (
	Bedrock Cloud = "bedrock"
	Vertex  Cloud = "vertex"
	Azure   Cloud = "azure"
)

// A Provider is an endpoint that serves models.
type Provider struct {
	API         model.API
	URL         string
	KeyEnv      string // the variable that holds the key, if one is needed
	RPM         int    // zero means no limit
	Concurrency int    // zero means no limit
	// Timeout is how long a reply may be silent. Zero means the adapter's default.
	Timeout time.Duration
	// Headers have their ${VAR} references as written.
	Headers map[string]string

	// Dialect, if not empty, is the kind of server. Features are departures from it, by name.
	Dialect  dialect.Dialect
	Features map[string]bool

	// Cloud, if not empty, serves the models, from Region and Project.
	Cloud           Cloud
	Region, Project string
}

// A Model is an entry of the price table.
type Model struct {
	model.Info
	// Priced is false for an entry that gives no prices.
	Priced   bool
	Settings model.Settings
	// Features are departures from those of the model's provider, by name.
	Features map[string]bool
	// Vision says how it takes pictures and PDFs, if its name does not.
	Vision media.Vision
	At     Pos
}

// A Server is an MCP server: a program, or a URL. Its ${VAR} references are
// left as written.
type Server struct {
	Command string
	Args    []string
	Env     map[string]string
	URL     string
	Headers map[string]string
	// Risk classifies tools by a glob over the server's own names for them.
	Risk    map[string]tool.Risk
	Sandbox bool
	// Timeout bounds one call. Zero means the gate's default.
	Timeout time.Duration
	OAuth   OAuth
	// Only, unless it is nil, and Except are globs that choose among the server's tools.
	Only, Except []string
}

// OAuth says how Convoke is known to a remote server's authorization server. With
// the zero value it registers itself, and a person logs in.
type OAuth struct {
	Grant                  Grant
	ClientID, ClientSecret string
	// Scopes, unless nil, replace those that the server names.
	Scopes []string
	// Port is where a login waits for the browser. Zero means any.
	Port int
}

// A Grant says in whose name Convoke uses a server.
type Grant string

// The grants.
const (
	AuthorizationCode Grant = "authorization_code" // a person's, after a login
	ClientCredentials Grant = "client_credentials" // its own
)

// Offers reports whether the server's tool of this name may be used.
func (s Server) Offers(name string) bool {
	matches := func(pattern string) bool { return match(pattern, name) }
	return (s.Only == nil || slices.ContainsFunc(s.Only, matches)) && !slices.ContainsFunc(s.Except, matches)
}

// Search is the engine behind web_search. The zero value is none.
type Search struct {
	Engine string // searxng, brave or tavily
	URL    string
	KeyEnv string
}

// An Alert sends some events to one sink.
type Alert struct {
	To     string // pagerduty, slack or webhook
	URL    string
	URLEnv string
	KeyEnv string
	On     []string // empty means all but done
}
