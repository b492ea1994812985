package spec

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/provider/dialect"
	"github.com/convoke/convoke/model"
)

// settingKeys are the keys that tune a model, in an agent or in config.yaml.
func (r reader) settingKeys(s *model.Settings) keys {
	return keys{
		"effort": use(r.effort(), func(level string) {
			level, s.EffortOptional = strings.CutSuffix(level, "?")
			s.Effort = model.Effort(level)
		}).doc("How much the model thinks. A ? after the level means only if the model is known to take it."),
		"temperature": maybe(&s.Temperature, r.temperature()),
		"extra":       to(&s.Extra, r.extra()).doc("Further fields of the request, as the provider names them."),
	}
}

func (r reader) effort() syntax[string] {
	levels := []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
	for _, level := range slices.Clone(levels) {
		levels = append(levels, level+"?")
	}
	return oneOf(r, levels...)
}

func (r reader) temperature() syntax[float64] {
	return syntax[float64]{shape{types: []string{"number"}, least: new(0), most: new(2)}, func(n *node) float64 {
		t, err := strconv.ParseFloat(n.text, 64)
		if inRange := 0 <= t && t <= 2; err != nil || !inRange {
			r.errorf(n.Pos, "", "a temperature must be a number from 0 to 2")
			return 0
		}
		return t
	}}
}

// extra reads further fields of a request. None may undo a guarantee.
func (r reader) extra() syntax[json.RawMessage] {
	return syntax[json.RawMessage]{ofType("object"), func(n *node) json.RawMessage {
		if !r.is(n, mapping) {
			return nil
		}
		for _, field := range n.keys {
			if why := reservedField(strings.ToLower(field.text)); why != "" {
				r.errorf(field.Pos, why, "extra cannot set %q", field.text)
			}
		}
		extra, err := json.Marshal(n.as(expr.Any()))
		r.failed(n, err)
		return extra
	}}
}

// reservedField says why a field of a request is not the user's to set, or returns "".
func reservedField(name string) string {
	switch name {
	case "model", "messages", "input", "system", "instructions", "stream", "stream_options", "tool_choice", "response_format":
		return "Convoke writes that field."
	case "max_tokens", "max_completion_tokens", "max_output_tokens", "n_predict":
		return "Set limits.output, for which the budget reserves."
	case "temperature":
		return "Set temperature beside extra."
	case "reasoning_effort":
		return "Set effort beside extra."
	case "n", "best_of", "models", "fallbacks", "previous_response_id", "conversation", "prompt", "prediction", "background", "context_management":
		return "The call could then cost more than it reserves."
	case "tools", "functions", "mcp_servers", "web_search_options", "plugins", "container":
		return "The provider would run tools that do not pass the gate."
	}
	return ""
}

// ownPrices reports the fields in n's extra that change what a token costs, which
// only a model with its own prices may have.
func (r reader) ownPrices(n *node) {
	extra := n.get("extra")
	if extra == nil {
		return
	}
	for _, field := range extra.keys {
		if slices.Contains([]string{"service_tier", "speed", "inference_geo", "cache_control"}, strings.ToLower(field.text)) {
			r.errorf(field.Pos, "Set it under models in config.yaml, beside the prices that then hold.", "%q changes what a token costs", field.text)
		}
	}
}

// features returns a key whose value turns a server's features on or off.
func (r reader) features(dst *map[string]bool) key {
	known := keys{}
	for _, name := range dialect.FeatureNames() {
		known[name] = use(r.flag(), func(on bool) {
			if *dst == nil {
				*dst = map[string]bool{}
			}
			(*dst)[name] = on
		})
	}
	return r.section("features", known).doc("What the server takes, where that differs from its dialect.")
}

// checkConfiguredSettings reports each model in config.yaml that does not take its settings.
func (l *linker) checkConfiguredSettings() {
	models := l.Settings.Config.Models
	for _, name := range slices.Sorted(maps.Keys(models)) {
		if !isZero(models[name].Settings) {
			l.checkSettings(models[name].At, name, model.Settings{})
		}
	}
}

// checkAgentSettings reports each of an agent's models that does not take its settings.
func (l *linker) checkAgentSettings(a *agentDef) {
	required := a.Settings
	if required.EffortOptional {
		required.Effort = ""
	}
	if isZero(required) {
		return
	}
	at := a.head.Pos
	for _, name := range []string{"effort", "temperature"} {
		if n := a.head.get(name); n != nil {
			at = n.Pos
		}
	}
	for _, name := range a.Models {
		l.checkSettings(at, name, a.Settings)
	}
}

func (l *linker) checkSettings(at Pos, name string, s model.Settings) {
	if l.link.Refuses == nil {
		return
	}
	if problem, hint := l.link.Refuses(name, s); problem != "" {
		l.errorf(at, hint, "%s", problem)
	}
}

func isZero(s model.Settings) bool { return s.Effort == "" && s.Temperature == nil && s.Extra == nil }
