package console

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/text"
)

const (
	// maxNesting is how deep a value is laid out. Below that it is shown as JSON.
	maxNesting = 6
	// A text or a list that is longer than this is folded, and half as much stays in view.
	longLines = 30
	longBytes = 3000
)

// A folded text has its Rest, if it has one, behind the label More.
type folded struct{ Head, Rest, More string }

func fold(whole string) folded {
	lines := strings.SplitAfterN(whole, "\n", longLines+1)
	if len(lines) <= longLines && len(whole) <= longBytes {
		return folded{Head: whole}
	}
	head := text.Head(strings.Join(lines[:min(len(lines), longLines/2)], ""), longBytes/2)
	rest := whole[len(head):]
	more := report.Count(utf8.RuneCountInString(rest), "more character")
	if strings.HasSuffix(head, "\n") {
		more = report.Count(strings.Count(strings.TrimSuffix(rest, "\n"), "\n")+1, "more line")
	}
	return folded{head, rest, more}
}

// tail returns as much of a text's end as a page shows unfolded.
func tail(whole string) string {
	if len(whole) <= longBytes {
		return whole
	}
	return "…" + text.Suffix(whole, longBytes)
}

// A value is JSON laid out for reading: fields in their order, and strings
// without quotes or escapes. One of Fields, Items, Text and Literal is set.
type value struct {
	// Name is set for a field.
	Name    string
	Fields  []value
	Items   []value
	Text    string
	Literal string
	// MoreItems follow Items, and are folded.
	MoreItems []value
}

// Code reports whether the text's layout matters, as that of source or a diff does.
func (v value) Code() bool {
	return strings.Contains(v.Text, "\n") && (strings.Contains(v.Text, "  ") || strings.Contains(v.Text, "\t") || strings.Contains(v.Text, "\n@@"))
}

// Gist returns the start of the first field that is a text.
func (v value) Gist() string {
	for _, f := range v.Fields {
		if first, _, _ := strings.Cut(f.Text, "\n"); first != "" {
			return text.ClipRunes(first, 100)
		}
	}
	return ""
}

func valueOf(data json.RawMessage) value { return layOut(data, maxNesting) }

// valueOfText is for a message, which is often an object in JSON.
func valueOfText(text string) value {
	if strings.HasPrefix(text, "{") && json.Valid([]byte(text)) {
		return valueOf(json.RawMessage(text))
	}
	return value{Text: text}
}

func layOut(data json.RawMessage, depth int) value {
	literal := value{Literal: string(data)}
	dec := json.NewDecoder(bytes.NewReader(data))
	first, _ := dec.Token() // what is not JSON stays a literal
	if s, ok := first.(string); ok && strings.TrimSpace(s) != "" {
		return value{Text: s}
	}
	if _, ok := first.(json.Delim); !ok || depth == 0 || !dec.More() {
		return literal
	}
	object := first == json.Delim('{')
	var members []value
	for dec.More() {
		var name json.Token
		if object {
			name, _ = dec.Token() // Decode reports the same fault
		}
		var raw json.RawMessage
		if dec.Decode(&raw) != nil {
			return literal
		}
		member := layOut(raw, depth-1)
		member.Name, _ = name.(string)
		members = append(members, member)
	}
	if object {
		return value{Fields: members}
	}
	if len(members) > longLines {
		return value{Items: members[:longLines/2], MoreItems: members[longLines/2:]}
	}
	return value{Items: members}
}
