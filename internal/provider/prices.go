package provider

import (
	"cmp"
	"fmt"
	"math"

	"github.com/goccy/go-yaml"

	"github.com/convoke/convoke/builtin"
	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/model"
)

// table is builtin/prices.yaml.
type table struct {
	Models   map[string]entry             `yaml:"models"`
	Tiers    map[string]map[string]string `yaml:"tiers"` // by provider, then tier
	Settings []accepted                   `yaml:"settings"`
}

type entry struct {
	Rates rates `yaml:",inline"`
	Long  struct {
		Above int   `yaml:"above"`
		Rates rates `yaml:",inline"`
	} `yaml:"long"`
	Context   int    `yaml:"context"`
	MaxOutput int    `yaml:"max_output"`
	Source    string `yaml:"source"`
	Date      string `yaml:"date"`
}

// rates are in dollars per million tokens.
type rates struct {
	Input      float64 `yaml:"input"`
	Output     float64 `yaml:"output"`
	CacheRead  float64 `yaml:"cache_read"`
	CacheWrite float64 `yaml:"cache_write"`
}

func loadTable() (table, error) {
	var t table
	data, err := builtin.Files.ReadFile("prices.yaml")
	if err == nil {
		err = yaml.Unmarshal(data, &t)
	}
	if err != nil {
		return table{}, fmt.Errorf("the built-in price table is damaged: %w", err)
	}
	return t, nil
}

// info lays the user's entry over the built-in one. Prices are replaced as a
// whole, so that one price list never mixes with another.
func (t table) info(at listing, own spec.Model) (info model.Info, priced bool) {
	e, listed := t.Models[at.name]
	info = model.Info{Price: e.Rates.price(at.markup), Long: e.Long.Rates.price(at.markup), LongAbove: e.Long.Above}
	if own.Priced {
		info = own.Info
	}
	info.Price = complete(info.Price)
	info.Long = complete(info.Long)
	info.Context = cmp.Or(own.Context, e.Context)
	info.MaxOutput = cmp.Or(own.MaxOutput, e.MaxOutput)
	return info, listed || own.Priced
}

// complete makes an omitted cache price the input price.
func complete(p model.Price) model.Price {
	p.CacheRead = cmp.Or(p.CacheRead, p.Input)
	p.CacheWrite = cmp.Or(p.CacheWrite, p.Input)
	return p
}

// price returns r with a markup in percent.
func (r rates) price(markup int) model.Price {
	usd := func(f float64) model.USD {
		return model.USD(math.Round(f*float64(model.Dollar))) * model.USD(100+markup) / 100
	}
	return model.Price{Input: usd(r.Input), Output: usd(r.Output), CacheRead: usd(r.CacheRead), CacheWrite: usd(r.CacheWrite)}
}
