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

const shortestIBAN = 15

func find(text string) (spans []secrets.Span) {
	at := 0
	for line := range strings.Lines(text) {
		line = secrets.BlankEscapes(line)
		email := strings.Contains(line, "@")
		numbers := len(digitsOf(line)) >= 8
		for i := 0; (email || numbers) && i < len(personalData()); i++ {
			p := personalData()[i]
			if p.kind == secrets.KindEmail && !email || p.kind != secrets.KindEmail && !numbers {
				continue
			}
			for _, m := range p.re.FindAllStringIndex(line, -1) {
				fraction := p.kind == secrets.KindCard && m[0] > 1 && line[m[0]-1] == '.' && digitsOf(line[m[0]-2:m[0]]) != ""
				for p.kind == secrets.KindIBAN && m[1]-m[0] > shortestIBAN && !isIBAN(line[m[0]:m[1]]) && strings.Contains(line[m[0]+shortestIBAN:m[1]], " ") {
					m[1] = m[0] + strings.LastIndexByte(line[m[0]:m[1]], ' ') // a word such as EUR may follow it
				}
				if !fraction && (p.valid == nil || p.valid(line[m[0]:m[1]])) {
					spans = append(spans, secrets.Span{Start: at + m[0], End: at + m[1], Kind: p.kind})
				}
			}
		}
		at += len(line)
	}
	return spans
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
