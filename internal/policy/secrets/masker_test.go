package secrets

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"regexp"
	"regexp/syntax"
	"strings"
	"testing"

	"github.com/zricethezav/gitleaks/v8/detect"
)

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

// knowing returns a masker whose user has configured these passwords.
func knowing(passwords ...string) *Masker {
	var variables []Variable
	for _, value := range passwords {
		variables = append(variables, Variable{"PASSWORD", value})
	}
	return New(Options{Configured: Configured(variables)})
}

// kinds returns text without the IDs of its masks.
func kinds(text string) string {
	return regexp.MustCompile(`:[0-9a-f]{8}\]`).ReplaceAllString(text, "]")
}

func TestTextMasksSecretsAndNothingElse(t *testing.T) {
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
		m := knowing("open sesame/9\n", "true", "")
		if want == "" {
			want = text
		}
		if got := m.Text(text); kinds(got) != want || m.Text(got) != got || HasMask(got) != (got != text) || m.Restore(got) != text {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestZeroBytesHideNoSecret(t *testing.T) {
	wide := func(ascii string) string { return strings.Join(strings.Split(ascii, ""), "\x00") + "\x00" }
	m := knowing("open sesame")
	for text, want := range map[string]string{
		wide("k = " + githubToken + "\r\n"): wide("k = ") + "[masked:github-pat]\x00" + wide("\r\n"),
		"\x00" + wide("open sesame, now"):   "\x00[masked:configured-secret]\x00" + wide(", now"),
		"a\x00" + githubToken + "\x00b":     "a\x00[masked:github-pat]\x00b",
		wide("no secret"):                   wide("no secret"),
	} {
		if got := m.Text(text); kinds(got) != want || m.Restore(got) != text || m.Text(got) != got {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		}
	}
	hunk := "--- a/s.pem\n+++ b/s.pem\n@@ -9 +9,0 @@\n-\x00"
	if got := m.Diff(hunk+wide(noise(7, 64)+"\r")+"\n", nil); kinds(got) != hunk+"[masked:private-key]\x00\r\x00\n" {
		t.Errorf("a key file's hunk is %q", got)
	}
}

func TestValueReadsAStringWithItsKey(t *testing.T) {
	build := func() any {
		return map[string]any{"auth": []any{map[string]any{"api_key": looseKey, "commit": noise(10, 32)}},
			githubToken: int64(1), "ghp_" + noise(9, 36): int64(1)}
	}
	in, m := build(), knowing()
	want := map[string]any{"auth": []any{map[string]any{"api_key": m.Text("api_key=" + looseKey)[len("api_key="):], "commit": noise(10, 32)}},
		m.Text(githubToken): int64(1), m.Text("ghp_" + noise(9, 36)): int64(1)}
	if got := m.Value(in); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(m.Value(got), want) || len(MasksOf(got)) != 3 || !reflect.DeepEqual(m.RestoreValue(got), in) {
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
	m := knowing()
	want := build(strings.Repeat("[masked:private-key]\n", 3), "[masked:private-key]", "[masked:generic-api-key]")
	if got := m.Diff(build(keyBody, noise(7, 64), looseKey), nil); kinds(got) != want || m.Diff(got, nil) != got {
		t.Errorf("got:\n%s", got)
	}
}

func TestAKeyFileIsKnownInADiffWithoutGitsHeaders(t *testing.T) {
	middle := noise(7, 64)
	diff := "--- a/notes\n+++ b/notes\n@@ -1 +1 @@\n-a\n+b\n--- a/s.pem\n+++ b/s.pem\n@@ -9 +9,0 @@\n-" + middle + "\n"
	if got := knowing().Diff(diff, nil); kinds(got) != strings.Replace(diff, middle, "[masked:private-key]", 1) {
		t.Errorf("got:\n%s", got)
	}
}

func TestAHunkAndItsHeadingAreMaskedAsTheirWholeFileWouldBe(t *testing.T) {
	first, second := noise(3, 64), noise(4, 64)
	password := "PASSWORD = '" + noise(11, 90) + "'"
	filler := strings.Repeat("  pad\n", 5000)
	files := map[string]string{
		"a1": keyBegin + first + "\n" + second + "\n" + keyEnd,
		"b1": password + "\n" + filler + "  old\n",
		"b2": password + "\n" + filler + "  new\n",
	}
	build := func(first, second, heading string) string {
		return "diff --git a/a b/a\nindex a1..00 100644\n--- a/a\n+++ b/a\n@@ -3 +2,0 @@ " + first + "\n-" + second + "\n" +
			"diff --git a/b b/b\nindex b1..b2 100644\n--- a/b\n+++ b/b\n@@ -5002 +5002 @@ " + heading + "\n-  old\n+  new\n"
	}
	got := knowing().Diff(build(first, second, password[:80]), func(id string) string { return files[id] })
	if kinds(got) != build("[masked:private-key]", "[masked:private-key]", "PASSWORD = [masked:password]") {
		t.Errorf("got:\n%s", got)
	}
}

func TestAPieceOfASecretIsMaskedInADiffWhoseFilesCannotBeRead(t *testing.T) {
	const hunk = "\n-old\n+new\n"
	cut := func(start, secret string) string { return start + "«" + secret[:80-len(start)] + "»" }
	for _, marked := range []string{
		"--- a/s.pem\n+++ b/s.pem\n@@ -9 +9 @@ «" + noise(3, 64) + "»" + hunk,
		"--- a/a\n+++ b/a\n@@ -9 +9 @@ " + cut(`SQLALCHEMY_DATABASE_URI = "postgresql+psycopg2://reporting:`, "Winter-is-coming-in-2024") + hunk,
		"--- a/a\n+++ b/a\n@@ -9 +9 @@ " + cut(`DEPLOYER = "`, "github_pat_"+noise(5, 82)) + hunk,
		"--- a/a\n+++ b/a\n@@ -9,3 +9,3 @@\n «" + noise(6, 24) + "»\n " + strings.TrimSpace(keyEnd) + hunk,
		"--- a/a\n+++ b/a\n@@ -9 +9 @@ func (s *Server) handleRefundOfAnOrder(ctx context.Context, request *RefundReque" + hunk,
	} {
		m := knowing()
		masked := m.Diff(strings.NewReplacer("«", "", "»", "").Replace(marked), nil)
		if got := ReplaceMasks(masked, func(mask, _ string) string { return "«" + m.Restore(mask) + "»" }); got != marked {
			t.Errorf(" got %s\nwant %s", got, marked)
		}
	}
}

func TestColourHidesNoSecretInAnInputThatIsADiff(t *testing.T) {
	const diff = "\x1b[36m@@ -0,0 +1,2 @@\x1b[m\n\x1b[32m+\x1b[m\x1b[32m- name: DB_PASSWORD\x1b[m\n\x1b[32m+\x1b[m\x1b[32m  value: w1nter-is-here\x1b[m\n"
	got := knowing().Input(map[string]any{"patch": "+++ b/a\n" + diff}).(map[string]any)
	if kinds(got["patch"].(string)) != "+++ b/a\n@@ -0,0 +1,2 @@\n+- name: DB_PASSWORD\n+  value: [masked:password]\n" {
		t.Errorf("got %q", got)
	}
}

func TestOneLineAddedToAHugeFileCostsOnlyThatLine(t *testing.T) {
	var file strings.Builder
	const rows = 100_000
	for i := range rows {
		fmt.Fprintf(&file, "%d,key,api_key=%s\n", i, noise(uint64(i), 24))
	}
	added := "last,key,api_key=" + looseKey + "\n"
	m := knowing()
	diff := fmt.Sprintf("index 1..2\n@@ -%d,0 +%d @@\n+%s", rows, rows+1, added)
	got := m.Diff(diff, func(string) string { return file.String() + added })
	if strings.Contains(got, looseKey) || len(m.byValue) != 1 {
		t.Errorf("the run holds %d values for %s", len(m.byValue), got)
	}
	lines := []diffLine{{text: added, start: file.Len()}}
	if searched := windows(lines, file.Len()+len(added)); len(searched) != 1 || searched[0].End-searched[0].Start != margin+len(added) {
		t.Errorf("it searches %v", searched)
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
	m, r, exercised := knowing(), rand.New(rand.NewPCG(1, 2)), map[string]bool{}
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
				if f.RuleID == kindGeneric { // it takes any name near "key", and has a test of its own
					continue
				}
				if f.RuleID == "sourcegraph-access-token" && len(f.Secret) == 40 { // it takes any commit, so that needs a name
					masked = m.Text("SOURCEGRAPH_TOKEN=" + f.Secret)
				}
				exercised[f.RuleID] = true
				if strings.Contains(masked, f.Secret) && (len(f.Secret) >= 8 || masked == text) {
					t.Errorf("%s: %q is left in %q", f.RuleID, f.Secret, masked)
					continue rules
				}
			}
		}
	}
	if t.Logf("%d of %d rules were exercised", len(exercised), len(rules)); len(exercised) < len(rules)*9/10 {
		t.Error("the samples exercise too few rules")
	}
}

func FuzzMask(f *testing.F) {
	for _, seed := range []string{githubToken + githubToken, "token=" + looseKey, keyBegin + keyBody + keyEnd,
		"@@ -1 +1 @@\n-a://b:c@d\n+open sesame\r\n", "a@b.cd +12345678901 http://a.test", "curl -u 'abc:de\nf'",
		"docker login \\\n -p 'Zx81!kk' -p", `API_KEYS=["a1b2c3d4e5", x]`, `{"kind":"Secret","stringData":{"a":"Zx81!kk"}}`, "kind: Secret\nstringData:\n  a: 'Zx81!kk'",
		"+- kind: Secret\n+  data:\n+    a: \"Zq7vN2xK\" # b\n---\n", `"password = \"Zx81!kk\"\n", pw = """Zx81!kk"""`} {
		f.Add(seed)
	}
	m := knowing("open sesame", "masked:co")
	f.Fuzz(func(t *testing.T, text string) {
		for name, mask := range map[string]func(string) string{"Text": m.Text, "Diff": func(diff string) string { return m.Diff(diff, func(string) string { return text }) }} {
			got := mask(text)
			if again := mask(got); again != got || name == "Text" && m.Restore(got) != m.Restore(text) || strings.Count(got, "\n") != strings.Count(text, "\n") {
				t.Errorf("%s: %q, then %q", name, got, again)
			}
		}
	})
}

func BenchmarkMask(b *testing.B) {
	source, err := os.ReadFile("../../expr/template.go")
	if err != nil {
		b.Fatal(err)
	}
	code, m := string(source[len(source)-4096:]), knowing(looseKey)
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

func TestAnInputThatIsADiffStaysOneUnderAnyName(t *testing.T) {
	middle := noise(7, 64)
	diff := "--- a/s.pem\n+++ b/s.pem\n@@ -9 +9,0 @@\n-" + middle + "\n"
	for _, name := range []string{"diff", "patch"} {
		got := knowing().Input(map[string]any{name: diff, "token": githubToken}).(map[string]any)
		if kinds(got[name].(string)) != strings.Replace(diff, middle, "[masked:private-key]", 1) || got["token"] == githubToken {
			t.Errorf("got %v", got)
		}
	}
}
