package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/text"
)

var (
	errMask = errors.New("the new text holds a mask that stands for no value, and would be written in place of the real one: " +
		"copy a mask whole and exactly, or use edit and leave the masked lines as they are")
	errExposed = errors.New("this edit would change how a secret in the file is hidden: leave the lines around it as they are, or remove it")
)

func write(ctx context.Context, c call, a struct{ Path, Content string }) (string, error) {
	name := path.Clean(a.Path)
	data, err := c.files.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	old, err := decodeFile(name, data)
	if err != nil {
		data = nil // Nothing of a binary file is kept.
	} else if !utf8.ValidString(old) {
		return "", errNotUTF8(name, "writing all of it would replace bytes that cannot be shown: use edit")
	}
	content := a.Content
	if !quotesAll(old, content) {
		return "", errMask
	}
	// A model is shown neither line endings nor a byte order mark, so it cannot keep them.
	if strings.Contains(old, "\r\n") && (usesCRLF(old) || !strings.Contains(content, "\r\n")) {
		content = keepEndings(old, content, usesCRLF(old))
	}
	size, err := c.save(ctx, name, data, content)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Wrote %s (%d bytes).", name, size), nil
}

// quotesAll reports whether file has each mask in content as text of its own. The
// gate has restored those that stand for a value.
func quotesAll(file, content string) bool {
	return !slices.ContainsFunc(secrets.MasksOf(content), func(mask string) bool { return !strings.Contains(file, mask) })
}

func edit(ctx context.Context, c call, a struct{ Path, Old, New string }) (string, error) {
	name := path.Clean(a.Path)
	data, err := c.files.ReadFile(name)
	if err != nil {
		return "", err
	}
	file, err := decodeFile(name, data)
	if err == nil {
		err = checkEdit(name, file, a.Old, a.New)
	}
	if err != nil {
		return "", err
	}
	edited, line, err := replace(file, toLF(a.Old), toLF(a.New), c.Masker)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	if _, err := c.save(ctx, name, data, edited); err != nil {
		return "", err
	}
	return fmt.Sprintf("Edited %s at line %d.", name, line), nil
}

// replace edits the file as the model saw it, masked and with plain line
// endings, so that whether old is found says nothing of a secret. Lines that
// come out the same keep their real bytes. It returns the first that did not.
func replace(file, old, replacement string, m *secrets.Masker) (_ string, line int, _ error) {
	body, hasBOM := strings.CutPrefix(file, text.BOM)
	masked := text.TrimBOM(m.Text(file))
	seen := toLF(masked)
	if err := checkUnique(seen, old, replacement); err != nil {
		return "", 0, err
	}
	actual := strings.SplitAfter(body, "\n")
	shown := strings.SplitAfter(masked, "\n")
	if len(actual) != len(shown) {
		return "", 0, errExposed
	}
	before := strings.SplitAfter(seen, "\n")
	after := strings.SplitAfter(strings.Replace(seen, old, replacement, 1), "\n")
	at := strings.Index(seen, old)
	head, tail := commonEnds(before, after, strings.Count(seen[:at], "\n"), strings.Count(seen[at+len(old):], "\n")+1)
	end := len(before) - tail
	middle := join(after[head : len(after)-tail])
	// The rest of each changed line may hold masks of this file's secrets.
	middle = secrets.ReplaceMasks(middle, func(mask, _ string) string {
		if strings.Contains(masked, mask) && !strings.Contains(file, mask) {
			return m.Restore(mask)
		}
		return mask
	})
	if !quotesAll(file, middle) {
		return "", 0, errMask
	}
	replaced := join(actual[head:end])
	middle = keepEndings(replaced, middle, usesCRLF(replaced) || !strings.Contains(replaced, "\n") && usesCRLF(body))
	edited := join(actual[:head]) + middle + join(actual[end:])
	if hasBOM {
		edited = text.BOM + edited
	}
	if masked != body && exposes(m, masked, edited) {
		return "", 0, errExposed
	}
	return edited, head + 1, nil
}

func checkUnique(text, old, replacement string) error {
	first := strings.Index(text, old)
	switch {
	case old == "" && text != "":
		return errors.New("old is empty: give the text to replace, or use write")
	case old == replacement:
		return errors.New("old and new are the same")
	case first < 0:
		return notFound(text, old)
	case first != strings.LastIndex(text, old):
		return errors.New("old occurs more than once: add neighbouring lines until it is unique")
	}
	return nil
}

// commonEnds counts the lines that a and b share at their start and at their
// end. Two masked lines can look alike and differ, so the lines above and below
// the edit are paired before any inside it.
func commonEnds(a, b []string, above, below int) (head, tail int) {
	shortest := min(len(a), len(b))
	sameTail := func() bool { return head+tail < shortest && a[len(a)-1-tail] == b[len(b)-1-tail] }
	for head = above; tail < below && sameTail(); {
		tail++
	}
	for head+tail < shortest && a[head] == b[head] {
		head++
	}
	for sameTail() {
		tail++
	}
	return head, tail
}

// exposes reports whether a secret that was masked would show in the edited
// file. It is often known by what stands near it, which the edit may have changed.
// This run would still remember the value, so the file is read as a later run would read it.
func exposes(m *secrets.Masker, masked, edited string) bool {
	later := secrets.New(secrets.Options{Configured: m.Configured})
	before := later.Redact(m.Restore(masked))
	now := later.Redact(edited)
	return slices.ContainsFunc(secrets.MasksOf(masked), func(mask string) bool {
		value := m.Restore(mask)
		return value != mask && strings.Count(now, value) > strings.Count(before, value)
	})
}

func join(lines []string) string { return strings.Join(lines, "") }

func commit(ctx context.Context, c call, a struct{ Message string }) (string, error) {
	before := c.Workspace.State()
	if err := c.Workspace.Commit(ctx, a.Message); err != nil {
		return "", err
	} else if c.Workspace.State() == before {
		return "Nothing to commit.", nil
	}
	return "Committed.", nil
}
