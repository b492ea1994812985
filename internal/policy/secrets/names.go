package secrets

import (
	"slices"
	"strings"
	"unicode"
)

// A name says how likely the value under it is a credential.
type name struct {
	// kind is empty for an ordinary name.
	kind string
	// sure says that the name means a credential, whatever its value's characters.
	// Otherwise it only may, as "key" does, and the value must look generated.
	sure bool
	// capitals says that it has no small letter, as with a variable of the environment.
	capitals bool
	// plural says that it holds a list, as API_KEYS does. Each item is judged alone.
	plural bool
	// letters is its words run together, such as "lowpass" for LOW_PASS.
	letters string
}

// The words of a name, as [oneOf] takes them.
const (
	// A name may end in these without changing its meaning.
	trailingWords = " v prod production dev staging test live old new current value b base hex plain plaintext raw primary secondary "
	// These make a credential of "key" and of "token".
	secretKeys   = " api secret private priv access auth signing sign encryption crypt master license licence account client app subscription hmac jwt admin service deploy "
	secretTokens = " api secret private access auth oauth authorization refresh bearer session bot personal admin service deploy security vault github gitlab gh npm slack "
	// These make the key of a record, or a place in a list.
	ordinaryKeys = " idempotency idempotence idem dedup dedupe deduplication page next prev previous continuation continue cursor pagination paging " +
		"sync resume delta start after before marker offset scroll last evaluated exclusive booking reservation order ticket issue project case invoice " +
		"request correlation trace transaction record row item object file blob bucket cache partition sort range hash primary foreign unique " +
		"natural surrogate sequence schema routing group lookup index idx map message event task job lock version change public pub publishable " +
		"site host ssh customer product entity resource external parent translation cancel cancellation csrf xsrf "
	// These make a list of public keys, or of their fingerprints.
	publicKeys = " gpg pgp authorized trusted known "
	// A name that ends in one of these holds a commit or a checksum, which looks as random as a key.
	commitWords = " commit sha rev revision ref version checksum digest "
	// A variable whose name ends in one of these says where a credential is, or how it is used.
	settingWords = " region file path dir tmpdir home host port user username name profile type method mode env "
)

// readName judges a name by its last words: DB_PASSWORD and clientSecret hold
// credentials, while password_file and next_page_token do not.
func readName(text string) name {
	all := words(text)
	for len(all) > 1 && (isDigit(all[len(all)-1][0]) || oneOf(all[len(all)-1], trailingWords)) {
		all = all[:len(all)-1]
	}
	if len(all) == 0 {
		return name{}
	}
	last := all[len(all)-1]
	before := ""
	if len(all) > 1 {
		before = all[len(all)-2]
	}
	plural := oneOf(last, " keys apikeys tokens secrets passwords ")
	if plural {
		last = strings.TrimSuffix(last, "s")
	}
	for _, ending := range []string{"password", "passwd", "secret", "token", "key"} { // as in PGPASSWORD and apikey
		if start, ok := strings.CutSuffix(last, ending); ok && start != "" && (ending != "key" || oneOf(start, secretKeys)) {
			last = ending
			before = start
		}
	}
	n := name{kind: kindGeneric, capitals: !strings.ContainsFunc(text, unicode.IsLower), plural: plural, letters: strings.Join(all, "")}
	switch {
	case oneOf(last, " password passwd passphrase passcode requirepass "):
		n.kind = kindPassword
		n.sure = true
	case oneOf(last, " pass pwd pw "):
		n.kind = kindPassword
		n.sure = !oneOf(before, " first second next last by render compiler old ") && (before != "" || last != "pass" || n.capitals)
	case last == "secret":
		n.sure = !oneOf(before, " existing pull ") && (!plural || n.capitals) // in Kubernetes and Compose, those mostly hold names
	case (last == "key" || last == "token") && oneOf(before, ordinaryKeys), plural && oneOf(before, publicKeys):
		return name{}
	case last == "key":
		n.sure = oneOf(before, secretKeys)
	case last == "token":
		n.sure = oneOf(before, secretTokens)
	case !oneOf(last, " auth credential credentials creds ") && !isQualified(all):
		return name{}
	}
	if plural && last != "secret" && !n.sure && !n.capitals { // in code, lists of keys and tokens mostly hold names and hashes
		return name{}
	}
	return n
}

// isQualified reports whether a name says which of several credentials it holds, as DB_PASSWORD_QA does.
func isQualified(all []string) bool {
	const aboutOne = " id ids hash hashed arn url uri prefix salt "
	last := all[len(all)-1]
	if oneOf(last, aboutOne) || oneOf(last, commitWords) || oneOf(last, settingWords) {
		return false
	}
	start := " " + strings.Join(all[:len(all)-1], " ") + " "
	return strings.Contains(start, " password ") || strings.Contains(start, " secret ") || strings.Contains(start+last, " api key")
}

func namesSetting(text string) bool {
	all := words(text)
	return len(all) > 0 && oneOf(all[len(all)-1], settingWords)
}

// holdsSecret reports whether a literal under this name is a credential.
func (n name) holdsSecret(value string) bool {
	switch {
	case n.kind == "" || len(value) < shortestValue || strings.Contains(value, MaskStart):
		return false
	case !n.sure:
		return looksRandom(value) && !isUUID(value) || n.capitals && isUUID(value) && n.kind == kindGeneric
	case n.plural && (len(value) < 8 || !hasDigit(value) || strings.Trim(value, "0123456789_") == ""):
		return looksRandom(value)
	}
	return !n.isLabel(value) && !isPlaceholder(value) && !isProse(value) && !isPlace(value)
}

// isLabel reports whether a value only speaks of a credential, as in PASSWORD = "password_field".
func (n name) isLabel(value string) bool {
	if !isPhrase(value) || !mentionsCredential(value) {
		return false
	}
	if strings.Join(words(value), "") == n.letters { // as in LOW_PASS = "lowPass"
		return true
	}
	// People choose passwords such as open-sesame-key, so a password's label must say "password" or have a sign other than a hyphen.
	saysPassword := slices.ContainsFunc(words(value), func(w string) bool { return oneOf(w, " password passwords passwd passphrase pwd pw ") })
	hasSign := strings.ContainsFunc(value, func(r rune) bool { return r != '-' && !unicode.IsLetter(r) })
	return n.kind != kindPassword || saysPassword || hasSign
}

// secretsIn returns the credentials in a literal under this name, which is at text[s.Start:s.End].
func (n name) secretsIn(text string, s Span) (spans []Span) {
	for at := s.Start; at < s.End; {
		end := s.End
		if n.plural {
			end = forward(text, at, s.End-at, func(c byte) bool { return !partsItems(c) && !isQuote(c) })
		}
		if n.holdsSecret(text[at:end]) {
			spans = append(spans, Span{at, end, n.kind})
		}
		at = end + 1
	}
	return spans
}

// isProse tells a label such as "Must not be blank." from a passphrase.
func isProse(value string) bool {
	if !strings.Contains(value, " ") || !readsAsWords(value) {
		return false
	}
	return !isLower(value[0]) || strings.ContainsAny(value, ":,.%")
}

// isPlace reports whether a value is a path or a URL, which only says where a secret is.
func isPlace(value string) bool {
	for _, start := range []string{"/", "./", "../", "~/", "http://", "https://", "file:", "arn:", "op://", "vault:", "projects/"} {
		if strings.HasPrefix(value, start) && readsAsWords(value) && (isWord(value[1:]) || strings.Count(value, "/")+strings.Count(value, ":") > 1) {
			return true
		}
	}
	return false
}
