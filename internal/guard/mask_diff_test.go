package guard

import (
	"strings"
	"testing"
)

func TestAKeyFileIsKnownInADiffWithoutGitsHeaders(t *testing.T) {
	middle := noise(7, 64)
	diff := "--- a/notes\n+++ b/notes\n@@ -1 +1 @@\n-a\n+b\n--- a/s.pem\n+++ b/s.pem\n@@ -9 +9,0 @@\n-" + middle + "\n"
	if got := NewMasker(nil).Diff(diff); got != strings.Replace(diff, middle, "[masked:private-key]", 1) {
		t.Errorf("got:\n%s", got)
	}
}
