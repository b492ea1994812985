package findings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/review"
)

const (
	indent = "    "
	gutter = indent + "| "

	// A terminal shows the start of a finding's code, and the end of its proof's output.
	codeLines   = 8
	outputLines = 6
)

// A Terminal says how findings are written as text.
type Terminal struct {
	plain.Colour
	// Width is where lines are wrapped. Zero wraps nothing.
	Width int
	// ShowProof, if not nil, returns the command that prints the proof of the
	// finding with this id.
	ShowProof func(id string) string
}

// Text returns what follows the [Headline]. Each paragraph starts with a blank
// line, and a clean pass has none.
func (t Terminal) Text(r Result) string {
	s := screen{Terminal: t}
	for _, f := range r.Findings {
		s.finding(f)
	}
	for _, section := range sections(r) {
		s.WriteString("\n" + s.Paint(plain.Bold, section.title) + "\n")
		for _, item := range section.items {
			s.wrap(indent, indent+"  ", plain.Line(item))
		}
	}
	return s.String()
}

// A screen is the text so far.
type screen struct {
	Terminal
	strings.Builder
}

func (s *screen) finding(f review.Finding) {
	head := s.Paint(severityInk(f.Severity), plain.Line(string(f.Severity))) + "  "
	if at := Place(f); at != "" {
		head += s.Paint(plain.Bold, plain.Line(at)) + "   "
	}
	head += s.Paint(plain.Dim, plain.Line(sources(f))+" ·") + " " + s.Paint(evidenceInk(f.Evidence), plain.Line(strings.Join(Marks(f), ", ")))
	if f.Key != "" {
		head += s.Paint(plain.Dim, plain.Line(keySuffix(f)))
	}
	s.WriteString("\n")
	s.wrap("", indent, head)
	s.prose(f.Issue)
	if lines := splitLines(Code(f)); f.Code != "" && len(lines) > codeLines+1 {
		s.code(append(lines[:codeLines], "… "+count(len(lines)-codeLines, "more line")))
	} else {
		s.code(lines)
	}
	for _, d := range Details(f) {
		s.prose(d.labelled())
		s.code(splitLines(d.Code))
	}
	if f.Proof != nil {
		s.proof(f.ID, *f.Proof)
	}
}

// proof leaves a proof's files to another command. It wraps no command, so that
// each can be copied.
func (s *screen) proof(id string, p review.Proof) {
	s.WriteString(indent + "Proof: " + strings.TrimLeft(plain.Indent(indent+"  ", p.Command), " "))
	output := slices.DeleteFunc(splitLines(p.Output), func(line string) bool { return strings.TrimSpace(line) == "" })
	if len(output) > outputLines {
		output = append([]string{"…"}, output[len(output)-outputLines:]...)
	}
	s.code(output)
	if s.ShowProof != nil && len(p.Files) > 0 {
		fmt.Fprintf(s, "%s%s %s\n", indent, s.Paint(plain.Dim, "To run it again with its "+count(len(p.Files), "file")+":"), s.ShowProof(id))
	}
}

func (s *screen) prose(text string) {
	for _, p := range plain.Paragraphs(text) {
		if p.Spans == nil {
			s.code(splitLines(p.Code))
			continue
		}
		var line strings.Builder
		for _, span := range p.Spans {
			if span.IsCode {
				span.Text = "`" + span.Text + "`"
			}
			line.WriteString(plain.Line(span.Text))
		}
		s.wrap(indent, indent, line.String())
	}
}

func (s *screen) code(lines []string) {
	for _, line := range lines {
		s.wrap(s.Paint(plain.Dim, gutter), s.Paint(plain.Dim, indent+": "), strings.ReplaceAll(line, "\t", "    "))
	}
}

// wrap writes a safe line, with one margin before its first row and another
// before the rest.
func (s *screen) wrap(margin, next, line string) {
	columns := 0
	if s.Width > 0 {
		columns = max(s.Width-plain.Columns(next), 10)
	}
	for _, row := range plain.Wrap(line, columns) {
		s.WriteString(strings.TrimRight(margin+row, " ") + "\n")
		margin = next
	}
}

// splitLines returns code as safe lines.
func splitLines(code string) []string {
	if code == "" {
		return nil
	}
	return strings.Split(plain.Block(code), "\n")
}

func severityInk(s review.Severity) plain.Ink {
	switch s {
	case review.P0:
		return plain.Red
	case review.P1:
		return plain.Yellow
	default:
		return plain.Bold
	}
}

// evidenceInk sets what a program established apart from what models said.
func evidenceInk(e review.Evidence) plain.Ink {
	if e == review.Proven || e == review.Reported {
		return plain.Bold
	}
	return plain.Dim
}
