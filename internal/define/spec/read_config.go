package spec

import (
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/convoke/convoke/internal/provider/dialect"
	"github.com/convoke/convoke/internal/provider/media"
	"github.com/convoke/convoke/model"
)

// ReadConfig adds a config.yaml. A setting replaces an earlier one of its name.
func (s *Settings) ReadConfig(f File) {
	r := reader{&s.ConfigProblems, f}
	r.readFile(r.configFile(s))
}

func (r reader) configFile(s *Settings) key {
	c := &s.Config
	lowerName := r.name().then(func(_ *node, name *string) { *name = strings.ToLower(*name) })
	return r.section("config.yaml", keys{
		"providers": named(r, &c.Providers, lowerName, r.provider()).then(r.endpoints),
		"tiers":     named(r, &c.Tiers, lowerName, r.tier()).doc("For each, a PROVIDER/MODEL, or several in order of fallback."),
		"models":    named(r, &c.Models, r.modelName(), r.model()),
		"limits":    r.limits(&s.Limits),
		"tools":     r.commands(s),
		"openapi":   r.apis(s),
		"mcp":       named(r, &c.MCP, r.name(), r.server(r.serverKeys)),
		"workspace": r.section("workspace", keys{
			"share": to(&s.Workspace.Share, each(r.pathGlob())).doc("Ignored paths that a private checkout also gets."),
			"setup": to(&s.Workspace.Setup, r.argv()).doc("A command to run once, before any agent edits."),
		}),
		"search": to(&c.Search, r.search()),
		"web": r.section("web", keys{
			"allow": to(&c.AllowHosts, eachWord(r, r.host())).doc("Private hosts that web_fetch may reach."),
		}),
		// An empty list is kept apart from none, since it turns earlier alerts off.
		"alerts": use(each(r.alert()), func(alerts []Alert) { c.Alerts = append([]Alert{}, alerts...) }),
	})
}

func (r reader) provider() syntax[Provider] {
	return object(r, "a provider", func(p *Provider) keys {
		return keys{
			"api":         to(&p.API, oneOf(r, model.Anthropic, model.OpenAIResponses, model.OpenAIChat)),
			"url":         to(&p.URL, r.url()),
			"key_env":     to(&p.KeyEnv, r.variable()).doc("The variable that holds the key."),
			"rpm":         to(&p.RPM, r.count(0, maxCount)).doc("Requests per minute."),
			"concurrency": to(&p.Concurrency, r.count(0, maxCount)).doc("Requests in flight."),
			"timeout":     to(&p.Timeout, r.duration()).doc("How long a reply may be silent, such as 90s."),
			"headers":     r.headers(&p.Headers).doc("Sent with each request. A value may hold ${VAR}."),
			"dialect":     to(&p.Dialect, oneOf(r, dialect.All()...)).doc("The kind of server, if its host does not show that."),
			"features":    r.features(&p.Features),
			"cloud":       to(&p.Cloud, oneOf(r, Bedrock, Vertex, Azure)).doc("For a second account or region of a cloud."),
			"region":      to(&p.Region, r.text()).doc("For Bedrock and Vertex AI."),
			"project":     to(&p.Project, r.text()).doc("For Vertex AI."),
		}
	})
}

// endpoints requires of each provider that is not built in all that it takes to reach it.
func (r reader) endpoints(providers *node) {
	builtIn := []string{"anthropic", "openai", "gemini", "openrouter", "ollama", string(Bedrock), string(Vertex), string(Azure)}
	for i, key := range providers.keys {
		p := providers.items[i]
		if !slices.Contains(builtIn, strings.ToLower(key.text)) && !p.has("cloud") && (!p.has("api") || !p.has("url")) {
			r.errorf(key.Pos, "Only these need neither: "+strings.Join(builtIn, ", ")+".", `the provider %q needs "api" and "url"`, key.text)
		}
	}
}

func (r reader) tier() syntax[[]string] {
	return eachWord(r, r.modelName()).then(func(n *node, models *[]string) {
		if len(*models) == 0 {
			r.errorf(n.Pos, "", "a tier needs a model")
		}
	})
}

func providerOf(name string) string {
	provider, _, _ := strings.Cut(name, "/")
	return provider
}

func (r reader) modelName() syntax[string] {
	return fromText(func(n *node) string {
		provider, name, _ := strings.Cut(n.text, "/")
		if provider == "" || name == "" {
			r.errorf(n.Pos, "Write it as PROVIDER/MODEL, as in ollama/qwen3.", "%q does not name a model", n.text)
		}
		return strings.ToLower(provider) + "/" + name
	})
}

func (r reader) model() syntax[Model] {
	size := r.count(1, maxCount)
	return object(r, "a model", func(m *Model) keys {
		long := r.priceKeys(&m.Long)
		long["above"] = to(&m.LongAbove, size).required()
		long["input"] = long["input"].required()
		long["output"] = long["output"].required()

		known := r.priceKeys(&m.Price)
		maps.Copy(known, r.settingKeys(&m.Settings))
		known["features"] = r.features(&m.Features)
		known["context"] = to(&m.Context, size)
		known["max_output"] = to(&m.MaxOutput, size)
		known["vision"] = to(&m.Vision, oneOf(r, media.Visions()...)).doc("How it takes pictures and PDFs, if its name does not say.")
		known["long"] = r.section("long", long).then(func(n *node) { fillCacheRates(n, &m.Long) }).
			doc("The prices of a call whose prompt is above so many tokens.")
		return known
	}).then(func(n *node, m *Model) {
		m.Priced = slices.ContainsFunc([]string{"input", "output", "cache_read", "cache_write", "long"}, n.has)
		if m.Priced {
			r.require(n, "a model", "input")
			r.require(n, "a model", "output")
		} else {
			r.ownPrices(n)
		}
		m.At = n.Pos
		fillCacheRates(n, &m.Price)
	})
}

func (r reader) priceKeys(p *model.Price) keys {
	const unit = "USD per million tokens."
	return keys{
		"input":       to(&p.Input, r.usd()).doc(unit),
		"output":      to(&p.Output, r.usd()).doc(unit),
		"cache_read":  to(&p.CacheRead, r.usd()).doc(unit),
		"cache_write": to(&p.CacheWrite, r.usd()).doc(unit),
	}
}

// fillCacheRates uses the input rate for a cache rate that n does not give,
// because an unknown price is not zero.
func fillCacheRates(n *node, p *model.Price) {
	if !n.has("cache_read") {
		p.CacheRead = p.Input
	}
	if !n.has("cache_write") {
		p.CacheWrite = p.Input
	}
}

func (r reader) pathGlob() syntax[string] {
	return r.text().then(func(n *node, glob *string) {
		if !doublestar.ValidatePattern(*glob) {
			r.errorf(n.Pos, "", "%q is not a valid glob", *glob)
		}
	})
}

func (r reader) host() syntax[string] {
	return fromText(func(n *node) string {
		if strings.ContainsAny(n.text, "/@ ") {
			r.errorf(n.Pos, "Write it as in wiki.internal.", "this must be a host, without a scheme or a path")
		}
		return strings.ToLower(n.text)
	})
}

// search is {searxng: URL}, {brave: KEY_ENV} or {tavily: KEY_ENV}. The last two
// may be named alone, and any of them may take {url, key_env}.
func (r reader) search() syntax[Search] {
	engines := object(r, "search", func(s *Search) keys {
		return keys{
			"searxng": r.searchEngine(s, "searxng", to(&s.URL, r.url())),
			"brave":   r.searchEngine(s, "brave", to(&s.KeyEnv, r.variable())),
			"tavily":  r.searchEngine(s, "tavily", to(&s.KeyEnv, r.variable())),
		}
	})
	engines.shape.least = new(1)
	engines.shape.most = new(1)
	alone := func(n *node) Search { return Search{Engine: oneOf(r, "brave", "tavily", "searxng").read(n)} }
	written := either(shape{words: []string{"brave", "tavily"}}, engines.shape)
	return textOr(alone, engines).like(written).then(func(n *node, s *Search) {
		notOne := n.form == mapping && (len(n.keys) != 1 || n.items[0].form == nothing)
		switch {
		case notOne || s.Engine == "searxng" && s.URL == "":
			r.errorf(n.Pos, "Write {searxng: URL}, {brave: KEY_ENV} or {tavily: KEY_ENV}.", "search takes one engine, with its setting")
		case s.KeyEnv == "" && (s.Engine == "brave" || s.Engine == "tavily"):
			s.KeyEnv = strings.ToUpper(s.Engine) + "_API_KEY"
		}
	})
}

// searchEngine returns the key of one engine. short reads a value that is no map.
func (r reader) searchEngine(s *Search, name string, short key) key {
	full := r.section(name, keys{"url": to(&s.URL, r.url()), "key_env": to(&s.KeyEnv, r.variable())})
	return key{shape: either(short.shape, full.shape), read: func(n *node) {
		s.Engine = name
		if n.form == mapping {
			full.read(n)
		} else {
			short.read(n)
		}
	}}
}

func (r reader) alert() syntax[Alert] {
	event := oneOf(r, "request", "denied", "failed", "done", "loop", "breaker", "mcp_lost", "warn_usd", "warn_tokens")
	return object(r, "an alert", func(a *Alert) keys {
		return keys{
			"to":      to(&a.To, oneOf(r, "pagerduty", "slack", "webhook")).required(),
			"url":     to(&a.URL, r.url()),
			"url_env": to(&a.URLEnv, r.variable()),
			"key_env": to(&a.KeyEnv, r.variable()),
			"on":      to(&a.On, eachWord(r, event)),
		}
	}).then(func(n *node, a *Alert) {
		switch {
		case a.To == "pagerduty" && a.KeyEnv == "":
			r.errorf(n.Pos, "It names the variable that holds the routing key.", `an alert to pagerduty needs "key_env"`)
		case a.To != "pagerduty" && a.To != "" && a.URL == "" && a.URLEnv == "":
			r.errorf(n.Pos, "", `an alert to %s needs "url" or "url_env"`, a.To)
		}
	})
}
