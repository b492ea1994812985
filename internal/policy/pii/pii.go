// Package pii finds and masks personal data. It stands apart from package
// guard so that readers of a journal can use it without linking the gate's rules.
package pii

import (
	"regexp"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/policy/secrets"
)

type personal struct {
	kind  string
	re    *regexp.Regexp
	valid func(string) bool // nil if any match is
}

var personalData = sync.OnceValue(func() []personal {
	return []personal{
		{secrets.KindEmail, regexp.MustCompile(`[\pL\pN][\pL\pN._%+-]*@(?:[\pL\pN-]+\.)+\pL{2,}`), isEmail},
		{secrets.KindIBAN, regexp.MustCompile(`\b[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b`), isIBAN},
		{secrets.KindCard, regexp.MustCompile(`\b[2-6]\d{3}(?:(?:[ -]?\d{4}){3}|[ -]?\d{6}[ -]?\d{4,5})\b`), passesLuhn},
		{secrets.KindSSN, regexp.MustCompile(`\b[0-8]\d{2}-\d{2}-\d{4}\b`), nil},
		{secrets.KindPhone, regexp.MustCompile(`\B\+[1-9](?:[ -]?\(?\d\)?){8,14}\b|(?:\([2-9]\d{2}\) ?|\b[2-9]\d{2}[.-])\d{3}[.-]\d{4}\b`), nil},
	}
})

// Mask masks email addresses, telephone numbers, card numbers, IBANs and US
// social security numbers. Names and addresses have no pattern, and stay.
func Mask(text string) string { return secrets.Redact(text, find) }

// In reports whether text holds anything that [Mask] would mask.
func In(text string) bool { return len(find(text)) > 0 }

func find(text string) (spans []secrets.Span) {
	at := 0
	for line := range strings.Lines(text) {
		line = secrets.BlankEscapes(line)
		// Most lines have neither, and so are spared the patterns.
		mayHaveEmail := strings.Contains(line, "@")
		mayHaveNumber := len(digitsOf(line)) >= 8
		if mayHaveEmail || mayHaveNumber {
			for _, p := range personalData() {
				if forEmail := p.kind == secrets.KindEmail; forEmail && mayHaveEmail || !forEmail && mayHaveNumber {
					spans = append(spans, p.findIn(line, at)...)
				}
			}
		}
		at += len(line)
	}
	return spans
}

// findIn searches one line, which starts at offset in its text.
func (p personal) findIn(line string, offset int) (spans []secrets.Span) {
	for _, m := range p.re.FindAllStringIndex(line, -1) {
		start := m[0]
		found := line[start:m[1]]
		if p.kind == secrets.KindIBAN {
			found = trimToIBAN(found)
		}
		isFraction := p.kind == secrets.KindCard && start > 1 && line[start-1] == '.' && digitsOf(line[start-2:start]) != ""
		if !isFraction && (p.valid == nil || p.valid(found)) {
			spans = append(spans, secrets.Span{Start: offset + start, End: offset + start + len(found), Kind: p.kind})
		}
	}
	return spans
}

// trimToIBAN drops the words that follow an IBAN and look like a part of it, such as EUR.
func trimToIBAN(s string) string {
	const shortest = 15
	for len(s) > shortest && !isIBAN(s) && strings.Contains(s[shortest:], " ") {
		s = s[:strings.LastIndexByte(s, ' ')]
	}
	return s
}

func digitsOf(s string) string {
	return strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, s)
}

// isEmail sets aside git's remotes and images such as icon@2x.png.
func isEmail(s string) bool {
	return !strings.HasPrefix(s, "git@") && !strings.Contains(s, "@2x.") && !strings.Contains(s, "@3x.")
}

func passesLuhn(s string) bool {
	digits := digitsOf(s)
	sum := 0
	for i := range len(digits) {
		d := int(digits[len(digits)-1-i]-'0') << (i % 2)
		sum += d/10 + d%10
	}
	return sum%10 == 0
}

func isIBAN(s string) bool {
	s = strings.ReplaceAll(s, " ", "")
	rest := 0
	for _, c := range s[4:] + s[:4] {
		if c >= 'A' {
			rest = (rest*100 + int(c-'A') + 10) % 97
		} else {
			rest = (rest*10 + int(c-'0')) % 97
		}
	}
	return rest == 1
}
