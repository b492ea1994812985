package review

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/policy/secrets"
)

// scanner names the source of the findings in this file.
const scanner = "scan"

// scan returns a finding for each credential and executable that f adds. Vendored
// code is full of keys for its own tests, so only executables count there.
func scan(f *file, tree *Tree, isVendored bool) []Finding {
	switch {
	case f.binary && !f.deleted && isExecutable(f, tree.raw(f.path)):
		return []Finding{{
			Severity: P1,
			File:     f.path,
			Issue:    "The change adds a compiled program, which nobody can review.",
			Fix:      "Build it from source, or fetch it by version and checksum.",
		}}
	case f.binary, isVendored:
		return nil
	}
	return credentials(f)
}

func isExecutable(f *file, data []byte) bool {
	if data == nil { // a saved diff does not hold the contents
		return f.executable || hasSuffix(strings.ToLower(f.path), ".exe .dll .so .dylib .wasm .class .jar")
	}
	// ELF, Windows, Mach-O in its three forms (the last is also a Java class), and WebAssembly.
	magic := []string{"\x7fELF", "MZ", "\xcf\xfa\xed\xfe", "\xce\xfa\xed\xfe", "\xca\xfe\xba\xbe", "\x00asm"}
	return hasSuffix(f.path, ".jar") || slices.ContainsFunc(magic, func(m string) bool { return bytes.HasPrefix(data, []byte(m)) })
}

// credentials goes by the masks in added lines, as the diff is masked already. It
// leaves a value that is only guessed to be a secret to the critics.
func credentials(f *file) (found []Finding) {
	seen := map[string]bool{}
	for l := range f.lines() {
		for _, at := range secrets.Masks(l.text) {
			mask := l.text[at.Start:at.End]
			kind := at.Kind
			if l.op != '+' || seen[mask] || !secrets.Certain(kind) {
				continue
			}
			seen[mask] = true
			severity := P0
			if strings.Contains(kind, "private-key") && isTest(f.path) {
				severity = P1
			}
			found = append(found, Finding{
				Severity: severity,
				File:     f.path,
				Line:     l.number,
				EndLine:  l.number,
				Code:     nameData(l.text),
				Quote:    mask,
				Anchored: true,
				Issue:    fmt.Sprintf("The change adds a credential (%s).", kind),
				Fix:      "Take it out, and read it from the environment or a secret store. If it was ever pushed, revoke it.",
			})
		}
	}
	return found
}

// MasksIn returns the masks in a text, each once.
func MasksIn(content string) []string { return secrets.MasksOf(content) }

// newSecrets drops the findings on credentials that the base had already, and on
// text that only quotes a mask.
func (s *Subject) newSecrets(found []Finding, quoted []string) (kept []Finding) {
	if len(found) == 0 {
		return nil
	}
	harmless := setOf(quoted)
	firstNames := s.firstNames()
	histories := s.secretHistories(firstNames)
	for secret, h := range histories {
		if !h.introduced || h.gain < 0 || h.removedFirst {
			harmless[secret.mask] = true
		}
	}
	reported := map[secretInFile]bool{}
	found = slices.DeleteFunc(found, func(f Finding) bool { return harmless[f.Quote] })
	for _, f := range onePerKey(found) {
		secret := secretInFile{firstNames[f.File], f.Quote}
		if reported[secret] {
			continue
		}
		reported[secret] = true
		if histories[secret].gain == 0 {
			f.losePlace()
			f.Fix = "A later patch takes it out, but it stays in the history. Rewrite those commits. If it was ever pushed, revoke it."
		}
		kept = append(kept, f)
	}
	return kept
}

// A secretInFile is a secret's mask, with the first name of a file that holds it.
type secretInFile struct{ file, mask string }

// A secretHistory is what the patches of a change do to a secret in one file.
type secretHistory struct {
	// gain is how many more copies are added than removed.
	gain int
	// introduced says that some patch adds a copy and removes none.
	introduced bool
	// removedFirst says that a patch removes a copy which no earlier one has added, so the
	// base has it. It is set only if their order is known.
	removedFirst bool
}

func (s *Subject) secretHistories(firstNames map[string]string) map[secretInFile]secretHistory {
	histories := map[secretInFile]secretHistory{}
	inOrder := s.isOldestFirst()
	for _, f := range s.changed {
		added := f.countMasks('+')
		removed := f.countMasks('-')
		for mask, copies := range added {
			secret := secretInFile{firstNames[f.path], mask}
			h := histories[secret]
			h.gain += copies
			h.introduced = h.introduced || removed[mask] == 0
			histories[secret] = h
		}
		for mask, copies := range removed {
			secret := secretInFile{firstNames[f.path], mask}
			h := histories[secret]
			h.gain -= copies
			h.removedFirst = h.removedFirst || inOrder && h.gain < 0
			histories[secret] = h
		}
	}
	return histories
}

// countMasks counts each mask in the lines that f adds, with op +, or removes, with op -.
func (f *file) countMasks(op byte) map[string]int {
	counts := map[string]int{}
	for l := range f.lines() {
		if l.op != op {
			continue
		}
		for _, mask := range MasksIn(l.text) {
			counts[mask]++
		}
	}
	return counts
}

// onePerKey keeps the first finding on each private key, which has a mask for each of its lines.
func onePerKey(found []Finding) (kept []Finding) {
	var last Finding
	for _, f := range found {
		goesOn := f.File == last.File && f.Line == last.Line+1 && f.Issue == last.Issue
		if !goesOn || !strings.Contains(f.Quote, "private-key") {
			kept = append(kept, f)
		}
		last = f
	}
	return kept
}
