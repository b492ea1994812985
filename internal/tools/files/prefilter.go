package files

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/convoke/convoke/internal/policy/secrets"
)

// A prefilter holds texts of which a file must have one to match a pattern. It
// spares grep the work of masking and matching most files. An empty one passes all.
type prefilter []literal

type literal struct {
	text string
	// anyCase says that text is ASCII in lower case, and matches in any case.
	anyCase bool
}

// prefilterFor returns the prefilter of a pattern that compiles.
//
// It is tried on a file's real text, yet tells nothing of a secret. None of its
// texts can overlap a mask, so a file that has one when masked had it before.
func prefilterFor(pattern string) prefilter {
	re, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil
	}
	return required(re)
}

func required(re *syntax.Regexp) prefilter {
	switch re.Op { //nolint:exhaustive // the other operators require no text
	case syntax.OpLiteral:
		return literalPrefilter(re)
	case syntax.OpCapture, syntax.OpPlus:
		return required(re.Sub[0])
	case syntax.OpConcat:
		var best prefilter
		for _, sub := range re.Sub {
			if s := required(sub); s.shortest() > best.shortest() {
				best = s
			}
		}
		return best
	case syntax.OpAlternate:
		var all prefilter
		for _, sub := range re.Sub {
			s := required(sub)
			if len(s) == 0 {
				return nil
			}
			all = append(all, s...)
		}
		return all
	}
	return nil
}

func literalPrefilter(re *syntax.Regexp) prefilter {
	l := literal{text: string(re.Rune), anyCase: re.Flags&syntax.FoldCase != 0}
	if l.anyCase {
		if strings.ContainsFunc(l.text, func(r rune) bool { return r > unicode.MaxASCII }) {
			return nil
		}
		l.text = strings.ToLower(l.text)
	}
	// In a pattern, RuneError matches any byte that is not UTF-8.
	if secrets.CanOverlapMask(l.text) || strings.ContainsRune(l.text, utf8.RuneError) {
		return nil
	}
	return prefilter{l}
}

// shortest returns the length of the shortest text. The longer, the fewer files pass.
func (s prefilter) shortest() int {
	length := 0
	for _, l := range s {
		if length == 0 || len(l.text) < length {
			length = len(l.text)
		}
	}
	return length
}

func (s prefilter) passes(data []byte) bool {
	var lower []byte
	return len(s) == 0 || slices.ContainsFunc(s, func(l literal) bool {
		if !l.anyCase {
			return bytes.Contains(data, []byte(l.text))
		}
		if lower == nil {
			// Of the letters that match ASCII in another case, only the long s is in lower case already.
			lower = bytes.ReplaceAll(bytes.ToLower(data), []byte("ſ"), []byte("s"))
		}
		return bytes.Contains(lower, []byte(l.text))
	})
}
