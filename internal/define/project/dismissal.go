package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing/fstest"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/text"
)

// SaveDismissal adds a dismissal to the review.yaml of the project at dir. It only
// inserts lines, so the file keeps its comments and its layout.
func SaveDismissal(dir string, d review.Dismissal) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	name := ".convoke/review.yaml"
	if _, err := root.Stat(".convoke/review.yml"); err == nil {
		name = ".convoke/review.yml"
	}
	data, err := root.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	before, problems := dismissalsIn(name, string(data))
	if len(problems) > 0 {
		return problems
	}
	if slices.Contains(before, d) {
		return nil
	}
	edited := withDismissal(text.Decode(data), d)
	if after, problems := dismissalsIn(name, edited); len(problems) > 0 || len(after) != len(before)+1 || !slices.Contains(after, d) {
		return fmt.Errorf("%s has a layout that Convoke cannot add to\n  Put this under dismissed: yourself.\n%s", name, listItem("  ", d))
	}
	if err := root.MkdirAll(".convoke", 0o755); err != nil {
		return err
	}
	return root.WriteFile(name, []byte(edited), 0o644)
}

func dismissalsIn(name, content string) ([]review.Dismissal, spec.Problems) {
	s := spec.NewSettings()
	s.ReadReview(spec.File{FS: fstest.MapFS{name: {Data: []byte(content)}}, Path: name})
	return s.Review.Dismissed, s.ReviewProblems
}

// withDismissal puts d first in the list, or starts the list at the end of the file.
func withDismissal(content string, d review.Dismissal) string {
	inFileStyle := func(lines string) string {
		if strings.Contains(content, "\r\n") {
			return strings.ReplaceAll(lines, "\n", "\r\n")
		}
		return lines
	}
	if content != "" && !strings.HasSuffix(content, "\n") {
		content += inFileStyle("\n")
	}
	key := regexp.MustCompile(`(?m)^dismissed:( *\[ *\])?[ \t]*(?:#.*)?\r?\n`).FindStringSubmatchIndex(content)
	if key == nil {
		return content + inFileStyle("dismissed:\n"+listItem("  ", d))
	}
	head := content[:key[1]]
	rest := content[key[1]:]
	if key[2] >= 0 {
		head = head[:key[2]] + head[key[3]:] // without the empty list
	}
	indent := "  "
	if first := regexp.MustCompile(`\A(?:\s*#.*\n|\s*\n)*( *)-`).FindStringSubmatch(rest); first != nil {
		indent = first[1]
	}
	return head + inFileStyle(listItem(indent, d)) + rest
}

func listItem(indent string, d review.Dismissal) string {
	fields := [][2]string{
		{"key", d.Key}, {"severity", string(d.Severity)}, {"file", d.File}, {"code", d.Code},
		{"blob", d.Blob}, {"issue", d.Issue}, {"by", d.By}, {"reason", d.Reason},
	}
	var item strings.Builder
	lead := "- "
	for _, field := range fields {
		if field[1] != "" {
			// YAML reads each of Go's escapes in the same way.
			item.WriteString(indent + lead + field[0] + ": " + strconv.Quote(field[1]) + "\n")
			lead = "  "
		}
	}
	return item.String()
}
