package provider

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/convoke/convoke/model"
)

// accepted is one row of the table of the settings that models take.
type accepted struct {
	Models  []string       `yaml:"models"` // globs over MAKER/MODEL
	Efforts []model.Effort `yaml:"efforts"`
	// Temperature is the highest, or zero if the model takes none.
	Temperature float64 `yaml:"temperature"`
}

// accepts returns what PROVIDER/MODEL takes, if that is known.
func (c *Catalog) accepts(name string) (row accepted, known bool) {
	listed := c.listing(name).name
	if routed, ok := strings.CutPrefix(listed, "openrouter/"); ok {
		listed = routed
	}
	if strings.HasPrefix(listed, "anthropic/") {
		listed = strings.ReplaceAll(listed, ".", "-") // as OpenRouter writes a version
	}
	t, _ := c.table() // Info reports the error
	for _, row := range t.Settings {
		for _, pattern := range row.Models {
			if ok, _ := path.Match(pattern, listed); ok {
				return row, true
			}
		}
	}
	return accepted{}, false
}

// settings returns what an agent's calls to PROVIDER/MODEL are sent with. The agent's
// settings win over those in config.yaml, unless they are optional. An optional
// effort is left out unless the model is known to take it.
func (c *Catalog) settings(name string, agent model.Settings) model.Settings {
	s := c.cfg.Models[name].Settings
	if agent.Effort != "" && (!agent.EffortOptional || s.Effort == "") {
		s.Effort = agent.Effort
		s.EffortOptional = agent.EffortOptional
	}
	if s.EffortOptional {
		if row, _ := c.accepts(name); !slices.Contains(row.Efforts, s.Effort) {
			s.Effort = ""
		}
	}
	s.Temperature = cmp.Or(agent.Temperature, s.Temperature)
	s.Extra = overlayFields(s.Extra, agent.Extra)
	return s
}

// overlayFields returns the fields of two JSON objects, with those of top winning.
func overlayFields(base, top json.RawMessage) json.RawMessage {
	switch {
	case top == nil:
		return base
	case base == nil:
		return top
	}
	var all, own map[string]json.RawMessage
	if json.Unmarshal(base, &all) != nil || json.Unmarshal(top, &own) != nil {
		return top // the adapter reports what is no object
	}
	merged, _ := json.Marshal(joined(all, own)) // its values were just read as JSON
	return merged
}

// Refuses says why PROVIDER/MODEL does not take an agent's settings together with its
// own, and what to do. It returns nothing if it does, or if that is not known.
func (c *Catalog) Refuses(name string, agent model.Settings) (problem, hint string) {
	row, known := c.accepts(name)
	s := c.settings(name, agent)
	switch {
	case !known:
		return "", ""
	case s.Effort != "" && len(row.Efforts) == 0:
		return name + " takes no effort", fmt.Sprintf("Remove it, or write %s? to send it only to models that take it.", s.Effort)
	case s.Effort != "" && !slices.Contains(row.Efforts, s.Effort):
		return fmt.Sprintf("%s does not take the effort %s", name, s.Effort), fmt.Sprintf("It takes %s.", list(row.Efforts))
	case s.Temperature == nil:
		return "", ""
	case row.Temperature == 0:
		return name + " takes no temperature", "Remove it, or choose another model."
	case *s.Temperature > row.Temperature:
		return fmt.Sprintf("%s takes no temperature above %v", name, row.Temperature), ""
	case slices.Contains(row.Efforts, "none") && s.Effort != "none":
		return name + " takes a temperature only while it does not think", "Remove it, or add effort: none."
	}
	return "", ""
}

func list(efforts []model.Effort) string {
	names := make([]string, len(efforts))
	for i, e := range efforts {
		names[i] = string(e)
	}
	return strings.Join(names, ", ")
}
