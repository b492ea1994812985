package files

import (
	"regexp"
	"testing"

	"github.com/convoke/convoke/internal/policy/secrets"
)

func TestAPrefilterPassesOverFilesThatCannotMatch(t *testing.T) {
	for _, pattern := range []string{`Refund`, `\bRefund\(`, `func (Refund|Charge)\(`, `(?i)refund`, `\w+\.Refund`, `Refund|Charge`} {
		if s := prefilterFor(pattern); s.passes([]byte("x := pay.Total(1)")) || !s.passes([]byte("func Refund() { pay.Refund() }")) {
			t.Errorf("%s has the prefilter %v", pattern, s)
		}
	}
}

// A file that matches once it is masked must pass, whatever its secrets are.
func FuzzPrefilter(f *testing.F) {
	content := "Kelvin \u212a, long \u017f, caf\xe9\nkey = ghp_" + "wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx\n"
	for _, pattern := range []string{
		`masked`, `key = \[m`, `github-pat`, `(?i)GITHUB`, `pat:[0-9a-f]+\]`, `key = (\[masked|ghp_x)`, `nothing|:`,
		`(?i)vin k, long s`, `caf\x{FFFD}`, `(nothing)?long`, `nothing|`, `(nothing)*`, `(?i)kELVIN`,
	} {
		f.Add(pattern, content)
	}
	f.Fuzz(func(t *testing.T, pattern, content string) {
		re, err := regexp.Compile(pattern)
		if err != nil {
			return
		}
		masked := secrets.New(secrets.Options{}).Text(content)
		if re.MatchString(masked) && !prefilterFor(pattern).passes([]byte(content)) {
			t.Errorf("%q matches %q, but its prefilter %v stops the file", pattern, masked, prefilterFor(pattern))
		}
	})
}
