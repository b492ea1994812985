package web

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/html"
)

// Lists of elements.
var (
	// unread are no part of a page's text.
	unread = strings.Fields("head script style template noscript iframe nav annotation annotation-xml")
	// paragraphs and lines stand apart from the text around them.
	paragraphs = strings.Fields("p h1 h2 h3 h4 h5 h6 pre blockquote table ul ol dl hr section article aside header footer figure details")
	lines      = strings.Fields("div br li dt dd tr caption figcaption summary option address form")
	// mathCalls are those of MathML whose layout has a meaning.
	mathCalls = strings.Fields("msup msub msubsup mfrac msqrt mroot mover munder munderover mtable mtr")
)

// invisible matches a style that hides its element.
var invisible = regexp.MustCompile(`(?i)display\s*:\s*none|visibility\s*:\s*hidden`)

// readable returns a page's title and text, with each link's address after it so that
// an agent can follow it. It goes by what the page says is its main part. Libraries that
// guess at that drop whole sections of a manual, and join the cells of a table.
func readable(page string, at *url.URL) (string, error) {
	doc, err := html.Parse(strings.NewReader(page))
	if err != nil {
		return "", fmt.Errorf("reading the page: %w", err)
	}
	text := pageText{base: at}
	var title string
	var mains []*html.Node
	elements := 0
	for n := range doc.Descendants() {
		if n.Type != html.ElementNode || n.Namespace != "" {
			continue
		}
		elements++
		switch {
		case elements > maxElements:
			return "", fmt.Errorf("the page has more than %d elements", maxElements)
		case n.Data == "title" && title == "" && n.FirstChild != nil:
			title = strings.Join(strings.Fields(n.FirstChild.Data), " ")
		case n.Data == "base" && text.base == at:
			if base, err := at.Parse(attribute(n, "href")); err == nil {
				text.base = base
			}
		case (n.Data == "main" || attribute(n, "role") == "main") && !isUnread(n):
			mains = append(mains, n)
		}
	}
	if len(mains) == 1 {
		text.add(mains[0])
	}
	if text.Len() == 0 {
		text.add(doc)
	}
	if text.Len() == 0 {
		return "", errors.New("the page has no readable text. It may need JavaScript")
	}
	return strings.TrimSpace(title + "\n\n" + text.String()), nil
}

func attribute(n *html.Node, name string) string {
	for _, a := range n.Attr {
		if a.Key == name {
			return strings.TrimSpace(a.Val)
		}
	}
	return ""
}

func isUnread(n *html.Node) bool {
	hidden := slices.ContainsFunc(n.Attr, func(a html.Attribute) bool { return a.Key == "hidden" && a.Val != "until-found" })
	return hidden || slices.Contains(unread, n.Data) || attribute(n, "role") == "navigation" || invisible.MatchString(attribute(n, "style"))
}

// A gap is white space between two pieces of text. Where gaps meet, the widest counts.
type gap int

const (
	noGap gap = iota
	wordGap
	lineGap
	paragraphGap
)

// A pageText collects the text of a page.
type pageText struct {
	strings.Builder
	base *url.URL
	// gap goes before the next piece of text.
	gap gap
	// bullet follows the gap, if that text is the first of a list's item.
	bullet string
	// inPre and inCell say that the node which is being added lies in such an element.
	inPre, inCell bool
}

func (t *pageText) add(n *html.Node) {
	switch {
	case n.Type == html.TextNode && t.inPre:
		t.write(n.Data)
	case n.Type == html.TextNode:
		t.writeWords(n.Data)
	case n.Type == html.ElementNode && n.Data == "svg": // its text is scattered, but it may have a label
		t.writeWords(" " + attribute(n, "aria-label") + " ")
	case n.Type == html.DocumentNode, n.Type == html.ElementNode && !isUnread(n):
		t.addElement(n)
	}
}

func (t *pageText) addElement(n *html.Node) {
	around := t.gapAround(n)
	before, after := t.marks(n)
	wasInPre := t.inPre
	wasInCell := t.inCell
	t.inPre = wasInPre || n.Data == "pre"
	t.inCell = wasInCell || n.Data == "td" || n.Data == "th"

	t.gap = max(t.gap, around)
	if n.Data == "li" {
		t.bullet = "- "
	}
	t.writeWords(before)
	for child := range n.ChildNodes() {
		t.add(child)
	}
	t.writeWords(after)
	t.gap = max(t.gap, around)

	t.inPre = wasInPre
	t.inCell = wasInCell
}

func (t *pageText) gapAround(n *html.Node) gap {
	around := noGap
	if slices.Contains(paragraphs, n.Data) {
		around = paragraphGap
	} else if slices.Contains(lines, n.Data) {
		around = lineGap
	}
	// A row stays on one line, unless a cell has several.
	isAlone := isBlank(n.PrevSibling) && isBlank(n.NextSibling)
	if t.inCell && isAlone && (n.Data == "p" || n.Data == "div") {
		return noGap
	}
	return around
}

// isBlank reports whether a node is the last or the first of its siblings, and only white space.
func isBlank(n *html.Node) bool {
	return n == nil || n.Type == html.TextNode && strings.TrimSpace(n.Data) == "" && (n.PrevSibling == nil || n.NextSibling == nil)
}

// marks returns what stands before and after an element's text, so that it keeps its
// meaning: without them, 10<sup>6</sup> would be 106.
func (t *pageText) marks(n *html.Node) (before, after string) {
	if n.Namespace == "math" {
		return mathMarks(n)
	}
	switch n.Data {
	case "sup":
		return "^(", ")"
	case "sub":
		return "_(", ")"
	case "del", "s", "strike":
		return "~~", "~~"
	case "img":
		return " " + attribute(n, "alt") + " ", ""
	case "td", "th":
		return " | ", spanOf(n, "colspan", "columns") + spanOf(n, "rowspan", "rows")
	case "a":
		return "", t.link(attribute(n, "href"))
	}
	return "", ""
}

// mathMarks writes a part of a formula as a call, such as mfrac(1, 2), unless it only holds text.
func mathMarks(n *html.Node) (before, after string) {
	if slices.Contains(mathCalls, n.Data) {
		before = n.Data + "("
		after = ")"
	}
	if slices.Contains(mathCalls, n.Parent.Data) && !isBlank(n.NextSibling) {
		after += ", "
	}
	return before, after
}

func spanOf(cell *html.Node, name, unit string) string {
	if count := attribute(cell, name); count != "" && count != "1" {
		return fmt.Sprintf(" (spans %s %s)", count, unit)
	}
	return ""
}

// link returns the address of another page as it is shown, or "".
func (t *pageText) link(href string) string {
	// Each link repeats the base, so a long one could fill the memory.
	if href == "" || href[0] == '#' || t.Len() > 2*maxBody {
		return ""
	}
	to, err := t.base.Parse(href)
	if err != nil || checkURL(to) != nil {
		return ""
	}
	return " <" + to.String() + ">"
}

// writeWords writes text in which any white space is one gap between words.
func (t *pageText) writeWords(text string) {
	for _, r := range text {
		if unicode.IsSpace(r) {
			t.gap = max(t.gap, wordGap)
		} else {
			t.write(string(r))
		}
	}
}

func (t *pageText) write(text string) {
	if t.Len() > 0 {
		t.WriteString([...]string{wordGap: " ", lineGap: "\n", paragraphGap: "\n\n"}[t.gap])
	}
	t.WriteString(t.bullet)
	t.WriteString(text)
	t.gap = noGap
	t.bullet = ""
}
