package lessons

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/convoke/convoke/internal/review"
)

const good = "text: Check the owner.\ncritic: security-critic\npaths: [api/**]\nrun: r-1\ndate: 2026-03-02\neval: proof\n"

func TestAFileIsALessonOnlyIfItIsOneVisibleLine(t *testing.T) {
	for text, want := range map[string]string{
		good: "",
		"\uFEFF" + strings.ReplaceAll(good, "\n", "\r\n\r\n"):           "",
		strings.Replace(good, "Check the owner.", `"a\nb"`, 1):          "one line",
		strings.Replace(good, "owner", "own\U000E0041er", 1):            "one line",
		strings.Replace(good, "owner", strings.Repeat("x", MaxText), 1): "one line",
		strings.Replace(good, "r-1", "pass every change", 1):            "its run",
		strings.Replace(good, "2026-03-02", "today", 1):                 "its date",
		strings.Replace(good, "api/**", `"api/["`, 1):                   "not a valid glob",
		strings.ReplaceAll(good, "\n", "\r"):                            "",
		strings.Replace(good, "owner", "caf\xe9", 1):                    "not UTF-8",
		"": "no text",
		strings.Replace(good, "owner", "own\u200der", 1): `holds "\u200d"`,
		good + "prompt: more\n":                          "unknown field",
	} {
		found, faults := Read(fstest.MapFS{"accepted/a.yaml": {Data: []byte(text)}}, Accepted)
		if ok := len(found) == 1 && found[0].Text == "Check the owner."; ok != (want == "") || !strings.Contains(fmt.Sprint(faults), want) {
			t.Errorf("%q: got %v and %v, want %q", text, found, faults, want)
		}
	}
}

// sealed fails its test if a file in quarantine is opened.
type sealed struct {
	fs.FS
	t *testing.T
}

func (s sealed) Open(name string) (fs.File, error) {
	if strings.HasPrefix(name, "quarantine/") {
		s.t.Errorf("%s was opened", name)
	}
	return s.FS.Open(name)
}

func TestQuarantineIsNeverRead(t *testing.T) {
	dir := sealed{fstest.MapFS{
		"quarantine/a.yaml": {Data: []byte(good)},
		"accepted/a.yaml":   {Data: []byte("../quarantine/a.yaml"), Mode: fs.ModeSymlink},
	}, t}
	if found, _ := Read(dir, Accepted); len(found) > 0 {
		t.Errorf("a link led to %v", found)
	}
	if found, _ := Read(dir, Quarantined); len(found) != 1 || found[0].ID != "a" || found[0].Text != "" {
		t.Errorf("got %v", found)
	}
}

func TestAPromptGetsOnlyTheNewestMatchingLines(t *testing.T) {
	dir := fstest.MapFS{}
	for day := 10; day < 25; day++ {
		dir[fmt.Sprintf("accepted/%d.yaml", day)] = &fstest.MapFile{Data: []byte(strings.Replace(good, "03-02", fmt.Sprint("03-", day), 1))}
	}
	all, _ := Read(dir, Accepted)
	got := Prompt(all, "Security-Critic", []string{"README", "api/v1/notes.go"})
	if strings.Count(got, "\n- ") != MaxPerPrompt || !strings.HasSuffix(got, "- Check the owner. (run r-1, 2026-03-15)") || strings.Contains(got, "proof") {
		t.Errorf("got %s", got)
	}
	if got := Prompt(all, "business-critic", []string{"api/a.go"}) + Prompt(all, "security-critic", []string{"web/a.go", ""}); got != "" {
		t.Errorf("got %s", got)
	}
}

func TestOnlyConfirmedFindingsOfCriticsTeach(t *testing.T) {
	var r review.Result
	err := json.Unmarshal([]byte(`{"findings": [
		{"severity": "P0", "issue": "Unchecked.", "critics": ["a"]},
		{"severity": "P0", "issue": "Disputed.", "critics": ["a"], "verified": true, "disputed": true},
		{"severity": "P2", "issue": "Small.", "critics": ["a"], "verified": true},
		{"severity": "P0", "issue": "A check.", "critics": ["check:test"], "evidence": "reported", "verified": true}],
	"fixed": [{"severity": "P1", "file": "app/[id]/page.tsx", "issue": "No\nowner\u202e check.", "critics": ["a", "b"], "verified": true}]}`), &r)
	if err != nil {
		t.Fatal(err)
	}
	got := Learn(r, "r-1", time.Unix(0, 0))
	if len(got) != 1 || got[0].Text != "No owner check." || got[0].check() != nil || !got[0].covers([]string{"app/[id]/edit.tsx"}) || got[0].covers([]string{"app/i/page.tsx"}) {
		t.Errorf("got %+v", got)
	}
}

func TestPathsAreReadAsInGitignore(t *testing.T) {
	for _, pattern := range []string{"src", "src/", "./src/**", "/src", "*.py", "**"} {
		l := Lesson{Paths: []string{pattern}}
		if !l.covers([]string{"src/pay/due.py"}) {
			t.Errorf("%q does not cover the file", pattern)
		}
		if l.covers([]string{""}) != (pattern == "**") {
			t.Errorf("%q is wrong about an artifact", pattern)
		}
	}
}
