package spec

import (
	"net/http"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/define/openapi"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/internal/text/glob"
	"github.com/convoke/convoke/tool"
)

// A Service is where HTTP requests go. It is part of [Config], so a run never
// stores it. Its ${VAR} references are left as written.
type Service struct {
	// URL is what comes before a request's path. A query in it goes with each request.
	URL     string
	Headers map[string]string
}

func (c *Config) setService(name string, s Service) {
	if c.Services == nil {
		c.Services = map[string]Service{}
	}
	c.Services[name] = s
}

// addresses returns [Program.Addresses]. It leaves out a URL's user and query, or guesses
// at a password in them could be tried against the hash.
func addresses(commands map[string]*Command, services map[string]Service) map[string]string {
	hashes := map[string]string{}
	for name, c := range commands {
		if c.HTTP != nil {
			address, _, _ := strings.Cut(services[c.HTTP.Service].URL, "?")
			hashes[name] = digest.Of([]byte(address[strings.LastIndex(address, "@")+1:]))
		}
	}
	return hashes
}

// A Request is what an http tool sends to its service. Its templates see args
// and idempotency_key, and those of an undo also see result.
type Request struct {
	// Service is a key of [Config.Services].
	Service string `json:"service"`
	Method  string `json:"method"`
	// Path is in parts. Each is either text, or one expression that fills a segment or a piece of one.
	Path    []*expr.Template `json:"path,omitempty"`
	Query   []Param          `json:"query,omitempty"`
	Headers []Param          `json:"headers,omitempty"`
	Body    *expr.Template   `json:"body,omitempty"`
	// BodyType is the body's media type.
	BodyType string `json:"body_type,omitempty"`
	// PathStyles and FormStyles say how the parts of Path, by index, and the fields of a form are written.
	PathStyles map[int]openapi.Style    `json:"path_styles,omitempty"`
	FormStyles map[string]openapi.Style `json:"form_styles,omitempty"`
}

// A Param is a header, or a parameter of a query. It is not sent if its value is null.
type Param struct {
	Name  string         `json:"name"`
	Value *expr.Template `json:"value"`
	Style openapi.Style  `json:"style,omitempty"`
}

// Reads reports whether the request's method is one that changes nothing.
func (r *Request) Reads() bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// An OpenAPI is an entry of openapi in config.yaml. Each operation of its
// document is a tool named NAME__OPERATION.
type OpenAPI struct {
	File File
	// Document reads the file on first need, as a large one takes a second or two.
	Document func() (*openapi.Document, error)
	// Risk and Idempotent classify operations by globs over their names.
	Risk       map[string]tool.Risk
	Idempotent []string
	Timeout    time.Duration

	at Pos // of the key spec
}

// RiskOf returns the risk of the rule that names a tool, or else the gravest
// whose glob matches it. With no such rule, the tool is unclassified.
func RiskOf(rules map[string]tool.Risk, name string) tool.Risk {
	if risk, ok := rules[name]; ok {
		return risk
	}
	for _, risk := range []tool.Risk{tool.Destructive, tool.Write, tool.Read} {
		for pattern, given := range rules {
			if given == risk && glob.MatchName(pattern, name) {
				return risk
			}
		}
	}
	return tool.Unclassified
}
