package convoke_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/convoke/convoke"

// imports returns each package's direct imports, or all that it depends on, with
// this module's path cut off. The root package is ".".
func imports(t *testing.T, field string) map[string][]string {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	graph := map[string][]string{}
	for line := range strings.Lines(strings.NewReplacer(module+"/", "./", module, ".").Replace(string(out))) {
		names := strings.Fields(line)
		graph[names[0]] = names[1:]
	}
	return graph
}

func under(name string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return name == root || root != "." && strings.HasPrefix(name, root+"/") })
}

// layers lists the module's packages from the top down. NAME/... stands for a
// folder with all that is in it.
func layers() [][]string {
	return [][]string{
		{"./internal/app/cli"},
		{"./internal/app/..."},
		{"."},
		{"./internal/engine"},
		{"./internal/engine/toolbox", "./internal/engine/transfer"},
		{"./internal/engine/flow"},
		{"./internal/engine/agent", "./internal/engine/rerun"},
		{"./internal/engine/gate", "./internal/engine/meter"},
		{"./internal/engine/breaker", "./internal/engine/live"},
		{"./internal/engine/durable"},
		{"./internal/tools/...", "./internal/provider/..."},
		{"./internal/define/...", "./builtin"},
		{"./internal/review/..."},
		{"./internal/workspace", "./journal/..."},
		{"./internal/policy/..."},
		{"./internal/record"},
		{"./tool", "./internal/provider/media"},
		{"./model/..."},
		{"./internal/provider/dialect", "./internal/expr", "./internal/text/..."},
	}
}

// layerOf returns the index of a package's layer, or -1. Its own name wins over its folder's.
func layerOf(pkg string) int {
	if own := slices.IndexFunc(layers(), func(layer []string) bool { return slices.Contains(layer, pkg) }); own >= 0 {
		return own
	}
	return slices.IndexFunc(layers(), func(layer []string) bool {
		return slices.ContainsFunc(layer, func(name string) bool {
			folder, whole := strings.CutSuffix(name, "/...")
			return whole && under(pkg, folder)
		})
	})
}

func TestEachPackageImportsOnlyTheLayersBelowIt(t *testing.T) {
	for pkg, direct := range imports(t, "Imports") {
		// These serve tests and readers, and may import anything.
		if under(pkg, "./cmd", "./convoketest", "./docs", "./evals", "./examples", "./internal/testkit") || strings.HasSuffix(pkg, "test") {
			continue
		}
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, dep := range direct {
			if layer := layerOf(dep); layer >= 0 && layer < layerOf(pkg) || under(dep, "./internal/testkit") {
				t.Errorf("%s imports %s, which is above it", pkg, dep)
			}
		}
	}
}

func TestPackagesDoNotDependOnWhatTheyMustNotKnow(t *testing.T) {
	adapters := []string{"./model/anthropic", "./model/openai", "./journal/sqlite", "./journal/postgres", "./internal/tools/sandbox",
		"github.com/anthropics", "github.com/openai", "github.com/modelcontextprotocol", "modernc.org", "github.com/jackc"}
	effects := append([]string{"./journal", "./internal/workspace", "./internal/engine/durable"}, adapters...)
	deps := imports(t, "Deps")
	for pkg, banned := range map[string][]string{
		"./internal/engine/flow":    adapters, // and so everything below it
		"./internal/define/spec":    effects,
		"./internal/policy/guard":   effects,
		"./internal/policy/secrets": effects,
		"./internal/review":         effects,
		"./internal/expr":           effects,
		".":                         {"go.temporal.io", "github.com/jackc", "github.com/spf13/cobra", "go.opentelemetry.io/otel/sdk", "github.com/aws", "github.com/Azure", "google.golang.org/api"},
		"./model/azure":             {"github.com/aws", "google.golang.org/api"},
		"./model/bedrock":           {"github.com/Azure", "google.golang.org/api"},
		"./model/vertex":            {"github.com/aws", "github.com/Azure"},
	} {
		if len(deps[pkg]) == 0 {
			t.Errorf("there is no package %s", pkg)
		}
		for _, dep := range deps[pkg] {
			if under(dep, banned...) {
				t.Errorf("%s depends on %s", pkg, dep)
			}
		}
	}
}

func TestFrontEndsReachARunOnlyThroughTheEngine(t *testing.T) {
	for pkg, direct := range imports(t, "Imports") {
		if pkg == "./internal/app/eval/playback" {
			continue // it is no front end: the engine calls it, as its World
		}
		for _, dep := range direct {
			inside := strings.HasPrefix(dep, "./internal/engine/") || under(dep, "./internal/tools", "./internal/workspace") || dep == "./internal/provider"
			if under(pkg, "./internal/app") && inside {
				t.Errorf("%s imports %s", pkg, dep)
			}
		}
	}
}
