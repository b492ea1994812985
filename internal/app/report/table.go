package report

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/text"
)

// A Cell is safe text in a table.
type Cell struct {
	Text string
	Ink  plain.Ink
	// Painted, if set, is the same text in several inks.
	Painted string
}

// A Table aligns rows in columns. Unlike tabwriter, it does not count colour as
// width. An empty column takes no room.
type Table struct {
	Style  Style
	Rows   [][]Cell
	Margin string
	// Align has a sign for each column: < or >. The default is <.
	Align string
	// Width, unless zero, cuts the last of Align's columns, if that is text.
	Width int
}

// Add appends a row.
func (t *Table) Add(cells ...Cell) { t.Rows = append(t.Rows, cells) }

// Head appends a row of headings.
func (t *Table) Head(names ...string) {
	row := make([]Cell, len(names))
	for i, name := range names {
		row[i] = Cell{Text: name, Ink: plain.Dim}
	}
	t.Add(row...)
}

func (t Table) String() string {
	widths := map[int]int{}
	for _, row := range t.Rows {
		for i, c := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(c.Text))
		}
	}
	var b strings.Builder
	for _, row := range t.Rows {
		b.WriteString(cmp.Or(strings.TrimRight(t.line(row, widths), " "), t.Margin) + "\n")
	}
	return b.String()
}

func (t Table) line(row []Cell, widths map[int]int) string {
	// A preview keeps this much even where it does not fit. A review's trace leaves it 14 of 80 columns.
	const leastPreview = 10
	line := t.Margin
	used := 0
	for i, c := range row {
		if widths[i] == 0 {
			continue
		}
		pad := strings.Repeat(" ", widths[i]-utf8.RuneCountInString(c.Text))
		right := i < len(t.Align) && t.Align[i] == '>'
		if i == len(t.Align)-1 && !right && t.Width > 0 {
			c.Text = text.ClipRunes(c.Text, max(t.Width-used, leastPreview))
		}
		if c.Ink != "" {
			c.Painted = t.Style.Paint(c.Ink, c.Text)
		}
		if text := cmp.Or(c.Painted, c.Text); right {
			line += pad + text + "  "
		} else {
			line += text + pad + "  "
		}
		used += widths[i] + 2
	}
	return line
}
