package review

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A cell is the code in one cell of a notebook. Each line has the number of the
// line of the file that holds it.
type cell []line

// codeCells returns the cells of a notebook that hold code.
func codeCells(notebook string) (cells []cell) {
	number := 1
	counted := 0 // how much of the notebook number covers
	for _, c := range gjson.Get(notebook, "cells").ForEach {
		if c.Get("cell_type").Str != "code" {
			continue
		}
		code := cell{{}}
		// The source is a list of strings, or one string.
		for _, piece := range c.Get("source").ForEach {
			at := max(piece.Index, counted)
			number += strings.Count(notebook[counted:at], "\n")
			counted = at
			for content := range strings.Lines(piece.Str) {
				last := &code[len(code)-1]
				last.number = number
				last.text += content
				if strings.HasSuffix(content, "\n") {
					code = append(code, line{number: number})
				}
			}
		}
		cells = append(cells, code)
	}
	return cells
}

var (
	// notPython matches the start of a cell that the shell or another language runs.
	notPython = regexp.MustCompile(`^(\s*#.*\n)*\s*(%%|(pip|conda|cd|ls) +[\w./~-])`)
	// stillPython matches the commands that run the rest of their cell as Python.
	stillPython = regexp.MustCompile(`%%(time|capture|debug|prun|ipytest|python|pypy)`)
	// quotedName matches the last word of the code that a message quotes.
	quotedName = regexp.MustCompile("^[^`]*`[^`]*?(\\w+)[^\\w`]*`")
)

// notebookCode is a notebook's code, in each form whose lines an analyser may count.
type notebookCode struct {
	// all is the code of every cell, in the order of the file.
	all side
	// counted has each cell, and then all the cells of Python as one.
	counted []cell
}

func readNotebookCode(notebook string) *notebookCode {
	cells := codeCells(notebook)
	var python cell
	for _, c := range cells {
		if code := c.text(); !notPython.MatchString(code) || stillPython.MatchString(code) {
			python = append(python, c...)
		}
	}
	isEmpty := func(l line) bool { return l.number == 0 }
	return &notebookCode{
		all:     side{lines: slices.DeleteFunc(slices.Concat(cells...), isEmpty)},
		counted: append(cells, python),
	}
}

// spansOf returns the lines of the file that a result may stand for. Most analysers
// count the lines of the file. Ruff counts within one cell in SARIF, and through
// all the cells of Python in rdjson. It does not say which cell it means.
func (n *notebookCode) spansOf(d Diagnostic) []span {
	name := quotedName.FindStringSubmatch(d.Message)
	all := []span{{d.Line, d.EndLine}}
	var named []span // those that have the name which the message quotes
	consider := func(c cell) {
		if len(c) == 0 || c[0].number == 0 { // an empty cell has no line in the file
			return
		}
		s := span{c[0].number, max(c[0].number, c[len(c)-1].number)}
		all = append(all, s)
		if name != nil && hasWord(c.text(), name[1]) {
			named = append(named, s)
		}
	}
	consider(n.all.between(d.Line, d.EndLine))
	for _, c := range n.counted {
		if d.Line <= len(c) {
			consider(c[d.Line-1 : min(d.EndLine, len(c))])
		}
	}
	if named != nil {
		all = named
	}
	slices.SortStableFunc(all, func(a, b span) int { return cmp.Compare(a.First, b.First) })
	return slices.CompactFunc(all, func(a, b span) bool { return a.First == b.First })
}

func (c cell) text() string {
	var code strings.Builder
	for _, l := range c {
		code.WriteString(l.text)
	}
	return code.String()
}
