package secrets

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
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
	// guessed says that any text may stand there, so that a placeholder is likely.
	guessed bool
	// No secret matches allowSecret, or lies in a match that matches allowMatch.
	allowSecret, allowMatch string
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
		regex:       `://[^\s:/?#'"]*:([^\s/'"\x60]+)@[\w\[.$%{-]?`,
		allowSecret: `^\d+[?#]`, guessed: true}, // a port, and an address in the query
	{kind: "url-password", keywords: []string{"://"}, outline: inToken, shortest: 14, // with a slash, as base64 gives it
		regex:       `://[\w.%+-]{2,}:([\w+=-]*/[\w+=/-]*)@[\w\[$%{]`,
		allowSecret: `^\d+/|^[a-z_/-]+$|^.{0,7}$`, guessed: true}, // a port or a name, and a path with an @
	{kind: kindPassword, keywords: []string{":543", ":643", ":654", ":*:"}, outline: inToken, shortest: 12, // a line of .pgpass
		regex: `(?m)(?:^|\s)[\w.*/+-]+:(?:\d{4}|\*):[\w*-]+:[\w.@*-]+:((?:[^\s:\\]|\\.){4,})\r?$`, guessed: true},
	{kind: "url-password", keywords: []string{"@tcp(", "@unix("}, outline: inToken, shortest: 8, // as Go's MySQL driver takes it
		regex: `\w:([^\s'"\x60]+)@(?:tcp|unix)\(`, guessed: true},
	{kind: kindPassword, keywords: []string{`variable "`}, outline: nearby, notWord: true, guessed: true, // Terraform
		regex: `variable "[\w-]*(?:password|_pass|secret|(?:api|access|secret)_key|(?:api|access|auth)_token)" \{(?:[^{}]|\{[^{}]*\})*?\bdefault\s*=\s*"([^"\s]{6,})"`},
	{kind: "url-password", keywords: []string{"jdbc:oracle"}, outline: inToken, shortest: 12,
		regex: `jdbc:oracle:\w+:\w+/([^\s'"@]+)@`, guessed: true},
	{kind: "url-signature", keywords: []string{"sig=", "signature="}, outline: inToken, shortest: 24, entropy: 3, notWord: true, guessed: true,
		regex: `(?i)(?:[?&]|&amp;|\\u0026)(?:sig|(?:x-\w+-)?signature)=([\w%+/=~-]{20,})|\bsig=([\w%+/=]{20,})&s[a-z]+=`},
	{kind: "bearer-token", keywords: []string{"authorization"}, outline: nearby, entropy: 3, notWord: true,
		regex: `(?i)authorization ?["']?\]?[ \t]*[:=,][ \t]*["']?(?:bearer|basic|token) ([\w.~+/-]{12,}=*)`},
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
	kinds       map[string]bool // every kind of secret, and whether it is [Certain]
	placeholder func() *regexp.Regexp
	buckets     [1 << 15]uint16 // a place in keywords, or zero
}

type keyword struct {
	text    string
	matcher *matcher // nil for a part of a credential's name, and for a flag
	isFlag  bool
}

// trigram adds a byte to a rolling hash. Five bits do not tell upper case from lower.
func trigram(h uint, c byte) uint { return (h<<5 | uint(c&31)) & (1<<15 - 1) }

var secretIndex = sync.OnceValue(func() *index {
	x := &index{keywords: make([][]keyword, 1, 512), kinds: make(map[string]bool, 256), placeholder: lazyRegexp(placeholders)}
	for _, kind := range []string{kindConfigured, kindPassword, kindGeneric, kindDerived} {
		x.kinds[kind] = false
	}
	x.kinds[kindPrivateKey] = true
	for _, k := range nameKeywords {
		x.addKeyword(keyword{text: k})
	}
	for flag := range passwordFlags {
		for _, before := range []string{" ", "\t", "\n", `"`, "'"} {
			x.addKeyword(keyword{text: before + flag, isFlag: true})
		}
	}
	for _, table := range [][]pattern{gitleaksPatterns, ownPatterns} {
		for i := range table {
			m := &matcher{pattern: &table[i]}
			x.kinds[m.kind] = m.certain()
			for _, k := range m.keywords {
				x.addKeyword(keyword{text: k, matcher: m})
			}
		}
	}
	return x
})

// certain reports whether the pattern knows a vendor's secret by its own form.
func (p *pattern) certain() bool {
	const (
		// These have a form, but anyone makes them, or they are meant to be public.
		harmless = " jwt url-password url-signature flutterwave-public-key "
		// These have a prefix of their own, though their patterns look around them.
		prefixed = " airtable-personnal-access-token azure-ad-client-secret gocardless-api-token new-relic-insert-key " +
			"new-relic-user-api-key openshift-user-token perplexity-api-key sentry-org-token typeform-api-token "
	)
	return p.outline == inToken && !oneOf(p.kind, harmless) || oneOf(p.kind, prefixed)
}

func (x *index) addKeyword(k keyword) {
	for third := range byte(32) {
		if len(k.text) == 2 || k.text[2]&31 == third {
			x.add(trigram(trigram(trigram(0, k.text[0]), k.text[1]), third), k)
		}
	}
}

func (x *index) add(h uint, k keyword) {
	if x.buckets[h] == 0 {
		x.buckets[h] = uint16(len(x.keywords))
		x.keywords = append(x.keywords, nil)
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
func findSecrets(text string) []Span {
	spans := slices.Concat(findPrivateKeys(text), findEncodedKeys(text), findKubernetesData(text), findPatterns(text, true))
	for end := 0; ; {
		n := strings.IndexByte(text[end:], '\\')
		if n < 0 {
			return spans
		}
		start := end + strings.LastIndexByte(text[end:end+n], '\n') + 1
		line, _, _ := strings.Cut(text[start:], "\n")
		end = start + len(line)
		found := findPatterns(BlankEscapes(line), true)
		if strings.Contains(line, `\"`) || strings.Contains(line, "kind: Secret") {
			inside := BlankEscapes(unquoted(line))
			found = slices.Concat(found, findPatterns(inside, true), findKubernetesData(inside))
		}
		for _, s := range found {
			spans = append(spans, Span{start + s.Start, start + s.End, s.Kind})
		}
	}
}

// findPatterns finds what the patterns match and, if asked, the literals under
// names that mean a credential.
func findPatterns(text string, named bool) (spans []Span) {
	if len(text) < 6 {
		return nil
	}
	x := secretIndex()
	var open []window // at most one for each matcher; windows that meet are joined
	namesRead := 0
	for at, keywords := x.next(text, 0); keywords != nil; at, keywords = x.next(text, at+1) {
		for _, k := range keywords {
			if k.isFlag && named && strings.HasPrefix(text[at:], k.text) {
				spans = appendFlagValue(spans, text, at+1)
			}
			if k.isFlag || !hasPrefixFold(text[at:], k.text) {
				continue
			}
			if k.matcher == nil {
				if named && at >= namesRead {
					spans, namesRead = appendNamed(spans, text, at)
				}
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
				open[n].start = min(open[n].start, w.start)
				open[n].end = max(open[n].end, w.end)
			default:
				spans = open[n].search(text, spans)
				open[n] = w
			}
		}
	}
	for _, w := range open {
		spans = w.search(text, spans)
	}
	return spans
}

// next returns the first place, from text[from] on, where some keywords may start.
func (x *index) next(text string, from int) (at int, keywords []keyword) {
	if from+2 >= len(text) {
		return 0, nil
	}
	h := trigram(trigram(0, text[from]), text[from+1])
	for i, c := range []byte(text[from+2:]) {
		h = h<<5 | uint(c&31) // trigram, with its last step kept out of the chain from byte to byte
		if bucket := x.buckets[h%uint(len(x.buckets))]; bucket != 0 {
			return from + i, x.keywords[bucket]
		}
	}
	return 0, nil
}

func (w window) search(text string, spans []Span) []Span {
	m := w.matcher
	if m.kind == "jwt" && !strings.Contains(text[w.start:w.end], ".ey") { // any long run of base64 has its keyword
		return spans
	}
	m.once.Do(func() {
		m.re = regexp.MustCompile(m.regex)
		m.allowedSecret = compileOrNil(m.allowSecret)
		m.allowedAll = compileOrNil(m.allowMatch)
	})
	for _, at := range m.re.FindAllStringSubmatchIndex(text[w.start:w.end], -1) {
		group := m.group
		for g := len(at)/2 - 1; g > 0 && m.group == 0; g-- {
			if at[2*g+1] > at[2*g] {
				group = g
			}
		}
		s := Span{w.start + at[2*group], w.start + at[2*group+1], m.kind}
		if s.Start == w.start && cuts(text, w.start) || s.End == w.end && cuts(text, w.end) {
			continue // the window's edge passed for a boundary
		}
		if n := strings.IndexByte(text[s.Start:s.End], '\n'); n >= 0 && m.kind != kindKubernetes {
			s.End = s.Start + n // an open quote must not hide the code below it
		}
		if m.kind == "hashicorp-tf-password" { // its group takes the quotes too
			s.Start++
			s.End--
		}
		if !insideMask(text, s.Start) && m.isSecret(text[s.Start:s.End], text[w.start+at[0]:w.start+at[1]]) {
			if m.kind == kindKubernetes { // its group takes the name too
				s.Start = skipBlanks(text, s.Start+strings.IndexByte(text[s.Start:s.End], ':')+1)
			}
			spans = append(spans, s)
		}
	}
	return spans
}

// insideMask reports whether text[at] is in a mask's kind or ID, which a pattern
// may take for a name and its value.
func insideMask(text string, at int) bool {
	start := backward(text, at, 80, func(c byte) bool { return isName(c) || c == ':' })
	if byteAt(text, start-1) != '[' {
		return false
	}
	masks := Masks(text[start-1 : min(len(text), at+80)])
	return len(masks) > 0 && masks[0].Start == 0 && masks[0].End > at-start+1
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
		(m.outline != inToken || m.guessed) && secretIndex().placeholder().MatchString(secret) { // none has a vendor's prefix
		return false
	}
	if m.certain() && isFilledIn(secret) {
		return false
	}
	if m.kind == "vault-service-token" { // its old form, s. and 24 letters, is also that of a method's call
		return !readsAsWords(secret) || 4*len(words(secret)) > len(secret)
	}
	if m.guessed {
		// As in postgres://shop:shop@localhost.
		sameAsUser := strings.Contains(match, "/"+secret+":"+secret+"@") && readsAsWords(secret)
		return !sameAsUser && !isPlaceholder(secret) && !strings.Contains(secret, MaskStart)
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
