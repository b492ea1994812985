package guard

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/guard/pii"
)

//go:generate go test -run TestSecretTableIsCurrent -update

// A pattern recognises one kind of secret. Its regular expression is slow to
// compile and to run, so it sees only the text around its keywords, and only
// if that text has the right outline.
type pattern struct {
	kind     string
	keywords []string // lower case
	outline  outline
	// shortest and longest bound the match in bytes (the value alone, for an
	// assignment). A longest of zero is no bound.
	shortest, longest int
	regex             string
	// group is the secret's. Zero takes the first that matched, else the whole match.
	group int
	// entropy, in bits a byte, is what a secret must exceed.
	entropy float64
	// notWord says that letters, dots, dashes and underscores alone are no secret.
	notWord bool
	// No secret matches allowSecret, lies in a match that matches allowMatch,
	// or holds one of the space-separated stopwords.
	allowSecret, allowMatch, stopwords string
}

// An outline says where a match lies in relation to its keyword.
type outline uint8

const (
	inToken    outline = iota // in the same token
	assignment                // NAME = VALUE, with the keyword in the name
	nearby                    // within a few lines
)

// ownPatterns are those that gitleaks lacks.
var ownPatterns = []pattern{
	{kind: "url-password", keywords: []string{"://"}, outline: inToken, shortest: 6,
		regex:       `://[^\s:/?#'"]*:([^\s/?'"\x60]+)@[\w\[.$%{-]?`,
		allowSecret: `^(?:\$?\{.*\}|<.*>|\$\(.*\)|%\(\w+\)s)$`},
	{kind: "bearer-token", keywords: []string{"authorization"}, outline: nearby, entropy: 3, notWord: true,
		regex: `(?i)authorization["']?[ \t]*[:=,][ \t]*["']?(?:bearer|basic|token) ([\w.~+/-]{12,}=*)`},
}

// A matcher is a pattern with its expressions, each compiled on first need.
type matcher struct {
	*pattern
	once                          sync.Once
	re, allowedSecret, allowedAll *regexp.Regexp
}

// An index finds keywords in one pass, by the three bytes that start them.
type index struct {
	keywords    [][]keyword
	kinds       map[string]bool
	placeholder func() *regexp.Regexp
	buckets     [1 << 15]uint16 // a place in keywords, or zero
}

type keyword struct {
	text    string
	matcher *matcher
}

// trigram adds a byte to a rolling hash. Five bits do not tell upper case from lower.
func trigram(h uint, c byte) uint { return (h<<5 | uint(c&31)) & (1<<15 - 1) }

var secretIndex = sync.OnceValue(func() *index {
	x := &index{keywords: make([][]keyword, 1, 512), kinds: make(map[string]bool, 256), placeholder: lazyRegexp(placeholders)}
	for _, kind := range append(pii.Kinds(), kindConfigured, kindPrivateKey, kindMatch) {
		x.kinds[kind] = true
	}
	for _, table := range [][]pattern{gitleaksPatterns, ownPatterns} {
		for i := range table {
			m := &matcher{pattern: &table[i]}
			x.kinds[m.kind] = true
			for _, k := range m.keywords {
				for third := range byte(32) {
					if len(k) == 2 || k[2]&31 == third {
						x.add(trigram(trigram(trigram(0, k[0]), k[1]), third), keyword{k, m})
					}
				}
			}
		}
	}
	return x
})

func (x *index) add(h uint, k keyword) {
	if x.buckets[h] == 0 {
		x.buckets[h], x.keywords = uint16(len(x.keywords)), append(x.keywords, nil)
	}
	x.keywords[x.buckets[h]] = append(x.keywords[x.buckets[h]], k)
}

func lazyRegexp(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

// A window is a part of a text in which one matcher is to look.
type window struct {
	matcher    *matcher
	start, end int
}

// findSecrets reads a line that has escapes twice, since the n of \n in a quoted
// text takes away the boundary that a pattern needs.
func findSecrets(text string) []span {
	spans, at := append(findPrivateKeys(text), findPatterns(text)...), 0
	for line := range strings.Lines(text) {
		if strings.Contains(line, `\`) {
			for _, s := range findPatterns(blankEscapes(line)) {
				spans = append(spans, span{at + s.start, at + s.end, s.kind})
			}
		}
		at += len(line)
	}
	return spans
}

// blankEscapes returns a text of the same length, with white space for each escape.
func blankEscapes(text string) string {
	b := []byte(text)
	for at := range occurrences(text, `\`) {
		switch rest := text[at+1:]; {
		case strings.HasPrefix(rest, "n"), strings.HasPrefix(rest, "r"):
			copy(b[at:], " \n")
		case strings.HasPrefix(rest, "t"):
			copy(b[at:], "  ")
		case strings.HasPrefix(rest, "u00"):
			copy(b[at:], "      ")
		default:
			b[at] = ' '
		}
	}
	return string(b)
}

func findPatterns(text string) (spans []span) {
	if len(text) < 6 {
		return nil
	}
	x := secretIndex()
	var open []window // at most one for each matcher; windows that meet are joined
	h := trigram(trigram(0, text[0]), text[1])
	for i := 2; i < len(text); i++ {
		if h = trigram(h, text[i]); x.buckets[h] == 0 {
			continue
		}
		for _, k := range x.keywords[x.buckets[h]] {
			at := i - 2
			if !hasPrefixFold(text[at:], k.text) {
				continue
			}
			n := slices.IndexFunc(open, func(w window) bool { return w.matcher == k.matcher })
			if n >= 0 && open[n].covers(at) {
				continue
			}
			switch w, ok := k.window(text, at); {
			case !ok:
			case n < 0:
				open = append(open, w)
			case w.start <= open[n].end:
				open[n].start, open[n].end = min(open[n].start, w.start), max(open[n].end, w.end)
			default:
				spans, open[n] = open[n].search(text, spans), w
			}
		}
	}
	for _, w := range open {
		spans = w.search(text, spans)
	}
	return spans
}

func hasPrefixFold(text, lower string) bool {
	if len(text) < len(lower) {
		return false
	}
	for i := range len(lower) {
		if c := text[i]; c != lower[i] && (c < 'A' || c > 'Z' || c|0x20 != lower[i]) {
			return false
		}
	}
	return true
}

func (w window) search(text string, spans []span) []span {
	m := w.matcher
	m.once.Do(func() {
		m.re = regexp.MustCompile(m.regex)
		m.allowedSecret, m.allowedAll = compileOrNil(m.allowSecret), compileOrNil(m.allowMatch)
	})
	for _, at := range m.re.FindAllStringSubmatchIndex(text[w.start:w.end], -1) {
		group := m.group
		for g := len(at)/2 - 1; g > 0 && m.group == 0; g-- {
			if at[2*g+1] > at[2*g] {
				group = g
			}
		}
		s := span{w.start + at[2*group], w.start + at[2*group+1], m.kind}
		if s.start == w.start && cuts(text, w.start) || s.end == w.end && cuts(text, w.end) {
			continue // the window's edge passed for a boundary
		}
		if n := strings.IndexByte(text[s.start:s.end], '\n'); n >= 0 && m.kind != "kubernetes-secret-yaml" {
			s.end = s.start + n // an open quote must not hide the code below it
		}
		if m.isSecret(text[s.start:s.end], text[w.start+at[0]:w.start+at[1]]) {
			spans = append(spans, s)
		}
	}
	return spans
}

func compileOrNil(source string) *regexp.Regexp {
	if source == "" {
		return nil
	}
	return regexp.MustCompile(source)
}

func (m *matcher) isSecret(secret, match string) bool {
	if entropy(secret) <= m.entropy && m.entropy > 0 || m.notWord && isWord(secret) ||
		m.allowedSecret != nil && m.allowedSecret.MatchString(secret) ||
		m.allowedAll != nil && m.allowedAll.MatchString(match) ||
		secretIndex().placeholder().MatchString(secret) {
		return false
	}
	lower := strings.ToLower(secret)
	for word := range strings.FieldsSeq(m.stopwords) {
		if strings.Contains(lower, word) {
			return false
		}
	}
	return true
}

// entropy is Shannon's, in bits a byte.
func entropy(s string) (bits float64) {
	var counts [256]int
	for i := range len(s) {
		counts[s[i]]++
	}
	for _, n := range counts {
		if n > 0 {
			p := float64(n) / float64(len(s))
			bits -= p * math.Log2(p)
		}
	}
	return bits
}
