package guard

import (
	"encoding/base64"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"regexp/syntax"
	"strings"
	"testing"

	"github.com/zricethezav/gitleaks/v8/detect"
)

// seeded makes a property test repeatable, unless a seed was given.
func seeded(t *testing.T) *testing.T {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		_ = flag.Set("rapid.seed", "1")
		_ = flag.Set("rapid.checks", "500")
	}
	return t
}

// Made-up secrets are built at run time, so that no scanner takes them for real.
var (
	githubToken = "ghp_" + noise(1, 36)
	looseKey    = "7" + noise(2, 31)
	keyBody     = noise(3, 64) + "\n" + noise(4, 64) + "\n" + noise(5, 10) + "==\n"
)

const keyBegin, keyEnd = "-----BEGIN RSA PRIVATE " + "KEY-----\n", "-----END RSA PRIVATE " + "KEY-----\n"

func noise(seed uint64, n int) string {
	const letters = "BCDFGHJKLMNPQRSTVWXZbcdfghjklmnpqrstvwxz0123456789"
	r, b := rand.New(rand.NewPCG(seed, 0)), make([]byte, n)
	for i := range b {
		b[i] = letters[r.IntN(len(letters))]
	}
	return string(b)
}

func TestTextMasksSecretsAndNothingElse(t *testing.T) {
	m := NewMasker([]string{"open sesame/9\n", "true", ""})
	const key = "[masked:private-key]\n"
	for text, want := range map[string]string{
		"t := \"" + githubToken + "\" // gitleaks:allow":           "t := \"[masked:github-pat]\" // gitleaks:allow",
		"api_key = " + looseKey + " # --mount=type=secret,":        "api_key = [masked:generic-api-key] # --mount=type=secret,",
		"GET /?token=" + looseKey + "&a=1":                         "GET /?token=[masked:generic-api-key]&a=1",
		"bad key (sk-ant-api03-" + noise(6, 93) + "AA).":           "bad key ([masked:anthropic-api-key]).",
		"[masked:" + githubToken + "]":                             "[masked:[masked:github-pat]]",
		"postgres://app:p@ss@db/x redis://:hunter2@cache":          "postgres://app:[masked:url-password]@db/x redis://:[masked:url-password]@cache",
		"Authorization: Bearer " + looseKey:                        "Authorization: Bearer [masked:bearer-token]",
		"open sesame/9, open+sesame%2F9, true":                     "[masked:configured-secret], [masked:configured-secret], true",
		base64.StdEncoding.EncodeToString([]byte("open sesame/9")): "[masked:configured-secret]Q==",
		`"Keys:\nnpm_` + noise(7, 36) + `\u003c"`:                  `"Keys:\n[masked:npm-access-token]\u003c"`,
		`"{\"api_key\": \"` + looseKey + `\"}"`:                    `"{\"api_key\": \"[masked:generic-api-key]\"}"`,
		keyBegin + keyBody + keyEnd:                                keyBegin + key + key + key + keyEnd,
		keyBegin + keyBody[:65]:                                    keyBegin + key,
		keyBody + keyEnd:                                           key + key + key + keyEnd,
		strings.ReplaceAll(keyBegin+keyBody+keyEnd, "\n", `\n`):    strings.ReplaceAll(keyBegin+key+key+key+keyEnd, "\n", `\n`),

		"// " + keyBegin + strings.Repeat("if admin { grantAll(user) }\n", 4) + "// " + keyEnd: "",
		"postgres://app:${PASSWORD}@db http://host:8080/a@b":                                   "",
		"key := cache.LookupByName(token)\npassword: \"required\"\napiKey = os.Getenv(\"K\")":  "",
	} {
		if want == "" {
			want = text
		}
		if got := m.Text(text); got != want || m.Text(got) != got || HasMask(got) != (got != text) {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestZeroBytesHideNoSecret(t *testing.T) {
	wide := func(ascii string) string { return strings.Join(strings.Split(ascii, ""), "\x00") + "\x00" }
	m := NewMasker([]string{"open sesame"})
	for text, want := range map[string]string{
		wide("k = " + githubToken + "\r\n"): wide("k = ") + "[masked:github-pat]\x00" + wide("\r\n"),
		"\x00" + wide("open sesame, now"):   "\x00[masked:configured-secret]\x00" + wide(", now"),
		"a\x00" + githubToken + "\x00b":     "a\x00[masked:github-pat]\x00b",
		wide("no secret"):                   wide("no secret"),
	} {
		if got := m.Text(text); got != want || m.Text(got) != got {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		}
	}
	hunk := "--- a/s.pem\n+++ b/s.pem\n@@ -9 +9,0 @@\n-\x00"
	if got := m.Diff(hunk + wide(noise(7, 64)+"\r") + "\n"); got != hunk+"[masked:private-key]\x00\r\x00\n" {
		t.Errorf("a key file's hunk is %q", got)
	}
}

func TestValueReadsAStringWithItsKey(t *testing.T) {
	build := func() any {
		return map[string]any{"auth": []any{map[string]any{"api_key": looseKey, "commit": looseKey}},
			githubToken: int64(1), "ghp_" + noise(9, 36): int64(1)}
	}
	in, m := build(), NewMasker(nil)
	want := map[string]any{"auth": []any{map[string]any{"api_key": "[masked:generic-api-key]", "commit": looseKey}},
		"[masked:github-pat]": int64(1), "[masked:github-pat] (2)": int64(1)}
	if got := m.Value(in); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(m.Value(got), want) {
		t.Errorf("got %v", got)
	}
	if !reflect.DeepEqual(in, build()) {
		t.Error("the argument was changed")
	}
}

func TestDiffKeepsEveryLineAndPrefix(t *testing.T) {
	prefixed := func(prefix, text string) (out string) {
		for line := range strings.Lines(text) {
			out += prefix + line
		}
		return out
	}
	build := func(body, middle, loose string) string {
		return "diff --git a/k b/k\n--- a/k\n+++ b/k\n@@ -1,5 +1,5 @@\n " + keyBegin + prefixed("-", body) + prefixed("+", body) + " " + keyEnd +
			"diff --git a/s.pem b/s.pem\n--- a/s.pem\n+++ b/s.pem\n@@ -9 +9,0 @@\n-" + middle + "\n" +
			"diff --git a/c b/c\n--- a/c\n+++ b/c\n@@ -1,2 +1,3 @@\n secret =\r\n-  x\r\n+  " + loose + "\r\n+" + noise(8, 64) + "\n\\ No newline at end of file\n"
	}
	m := NewMasker(nil)
	want := build(strings.Repeat("[masked:private-key]\n", 3), "[masked:private-key]", "[masked:generic-api-key]")
	if got := m.Diff(build(keyBody, noise(7, 64), looseKey)); got != want || m.Diff(got) != got {
		t.Errorf("got:\n%s", got)
	}
}

// sample writes a random text that re matches.
func sample(b *strings.Builder, re *syntax.Regexp, r *rand.Rand) {
	times := 1
	switch re.Op {
	case syntax.OpLiteral:
		if s := string(re.Rune); re.Flags&syntax.FoldCase != 0 && r.IntN(2) == 0 {
			b.WriteString(strings.ToLower(s))
		} else {
			b.WriteString(s)
		}
	case syntax.OpCharClass:
		var ascii []rune
		for i := 0; i < len(re.Rune); i += 2 {
			for c := max(re.Rune[i], ' '); c <= min(re.Rune[i+1], '~'); c++ {
				ascii = append(ascii, c)
			}
		}
		if len(ascii) == 0 {
			ascii = re.Rune[:1]
		}
		b.WriteRune(ascii[r.IntN(len(ascii))])
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		b.WriteByte('.')
	case syntax.OpAlternate:
		sample(b, re.Sub[r.IntN(len(re.Sub))], r)
		return
	case syntax.OpQuest, syntax.OpStar:
		times = r.IntN(2)
	case syntax.OpPlus:
		times = 1 + r.IntN(20)
	case syntax.OpRepeat:
		times = re.Min + r.IntN(1+min(30, max(re.Max-re.Min, 0)))
	default:
	}
	for range times {
		for _, sub := range re.Sub {
			sample(b, sub, r)
		}
	}
}

func TestEverySecretThatGitleaksFindsIsMasked(t *testing.T) {
	oracle, err := detect.NewDetectorDefaultConfig()
	if err != nil {
		t.Fatal(err)
	}
	m, r, kinds := NewMasker(nil), rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	rules := upstream(t).Rules
rules:
	for _, rule := range rules {
		re, err := syntax.Parse(rule.Regex, syntax.Perl)
		if err != nil {
			t.Fatal(err)
		}
		for range 20 {
			var b strings.Builder
			sample(&b, re, r)
			text := fmt.Sprintf("// %s\nfirst line\n%s\nlast line\n", rule.Keywords[0], &b)
			masked := m.Text(text)
			for _, f := range oracle.DetectString(text) {
				kinds[f.RuleID] = true
				if strings.Contains(masked, f.Secret) && (len(f.Secret) >= 8 || masked == text) {
					t.Errorf("%s: %q is left in %q", f.RuleID, f.Secret, masked)
					continue rules
				}
			}
		}
	}
	if t.Logf("%d of %d rules were exercised", len(kinds), len(rules)); len(kinds) < len(rules)*9/10 {
		t.Error("the samples exercise too few rules")
	}
}

func FuzzMask(f *testing.F) {
	for _, seed := range []string{githubToken + githubToken, "token=" + looseKey, keyBegin + keyBody + keyEnd,
		"@@ -1 +1 @@\n-a://b:c@d\n+open sesame\r\n", "a@b.cd +12345678901 http://a.test", "curl -u 'abc:de\nf'"} {
		f.Add(seed)
	}
	m := NewMasker([]string{"open sesame", "masked:co"})
	f.Fuzz(func(t *testing.T, text string) {
		for name, mask := range map[string]func(string) string{"Text": m.Text, "Diff": m.Diff, "personal data": Filter{Detect: PII}.Mask} {
			got := mask(text)
			if again := mask(got); again != got || strings.Count(got, "\n") != strings.Count(text, "\n") {
				t.Errorf("%s: %q, then %q", name, got, again)
			}
		}
		for _, u := range URLs(text) {
			if NormalURL(u) != u {
				t.Errorf("%q is not normal", u)
			}
		}
	})
}

func BenchmarkMask(b *testing.B) {
	source, err := os.ReadFile("../expr/template.go")
	if err != nil {
		b.Fatal(err)
	}
	code, m := string(source[len(source)-4096:]), NewMasker([]string{looseKey})
	for name, text := range map[string]string{
		"code-4KB":     code,
		"secret-4KB":   code + githubToken,
		"noise-1MB":    noise(1, 1<<20),
		"keywords-1MB": strings.Repeat("key=1sk.ey://", 1<<20/13),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				m.Text(text)
			}
		})
	}
}
