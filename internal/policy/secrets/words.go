package secrets

import (
	"slices"
	"strings"
)

// words splits a name or a value into its runs of letters and of digits, in
// lower case. A capital starts a new word, as in nextPageToken or APIKey.
func words(s string) (all []string) {
	for at := 0; at < len(s); {
		end := at + 1
		switch c := s[at]; {
		case isDigit(c):
			end = forward(s, at, len(s), isDigit)
		case isUpper(c) && isUpper(byteAt(s, end)):
			end = forward(s, at, len(s), isUpper)
			if isLower(byteAt(s, end)) {
				end--
			}
		case isAlnum(c):
			end = forward(s, end, len(s), isLower)
		default:
			at++
			continue
		}
		all = append(all, strings.ToLower(s[at:end]))
		at = end
	}
	return all
}

// oneOf reports whether word is in a list that has a space before and after each entry.
func oneOf(word, list string) bool { return word != "" && strings.Contains(list, " "+word+" ") }

func hasDigit(s string) bool { return strings.ContainsAny(s, "0123456789") }

// isTooShort reports whether a value is too short to be taken for a secret.
func isTooShort(value string) bool { return len(value) < 6 || len(value) < 8 && !hasDigit(value) }

// readsAsWords reports whether s could be made of words, as names in code are.
// Random text changes between capitals, small letters and digits much more
// often, and has runs of letters that nobody could say.
func readsAsWords(s string) bool {
	all := words(s)
	short := 0
	for _, w := range all {
		if len(w) <= 2 {
			short++
		}
		run := 0
		for i := range len(w) {
			run++
			if isDigit(w[i]) || strings.IndexByte("aeiouy", w[i]) >= 0 {
				run = 0
			}
			if run > 5 {
				return false
			}
		}
	}
	return short < 3 || 2*short < len(all)
}

// looksRandom reports whether s is long and varied enough to be a generated key.
func looksRandom(s string) bool {
	if len(s) < 16 || strings.ContainsFunc(s, func(r rune) bool { return r > 'z' || !isName(byte(r)) && !strings.ContainsRune("+/=", r) }) {
		return false
	}
	all := words(s)
	letters := 0
	for _, w := range all {
		letters += len(w)
	}
	if letters >= 4*len(all) || entropy(s) < 3 {
		return false
	}
	// A name such as TLS_AES_128_GCM_SHA256 is short words with a sign between each two.
	return 6*(len(s)-letters) < len(s) && !readsAsWords(s)
}

func isUUID(s string) bool {
	parts := strings.Split(s, "-")
	return len(s) == 36 && len(parts) == 5 && len(parts[0]) == 8 && strings.Trim(strings.ToLower(s), "0123456789abcdef-") == ""
}

// distinctive reports whether a secret is unlikely to stand anywhere by chance,
// so that it can be masked wherever it does.
func distinctive(value string) bool {
	if len(value) < 6 || strings.HasPrefix(value, MaskStart) {
		return false
	}
	digitsOnly := strings.Trim(value, "0123456789") == ""
	return len(value) >= 16 || !digitsOnly && (!isWord(value) || !readsAsWords(value))
}

// The words that people write where a credential is to go, or in place of one.
const (
	credentialWords = " password passwords passwd pass passphrase pwd pw secret secrets key keys apikey token tokens credential credentials auth "
	// One of these makes a placeholder of any phrase.
	placeholderWords = " example changeme changeit placeholder dummy redacted todo tbd xxx xxxx "
	// These make a placeholder of a phrase that ends in what is wanted, as your-stripe-key does.
	standInWords = " your fake sample masked replace insert "
	// These ask for a value, as in change-me, but a passphrase may have them too.
	promptWords = " my change hidden here enter "
	// These say nothing either way.
	fillerWords = " a an the me it this to in is no not of for with one some something random please goes put set own real new " +
		"api sk db database id app client access production prod "
	plainWords = " true false null nil none undefined empty unset required optional string str bytes text boolean bool number integer " +
		"object unknown default test testing admin root user guest postgres mysql redis foo bar foobar baz value name include omit " +
		"same origin basic bearer enabled disabled invalid missing unused ignored varchar "
)

// isPlaceholder reports whether a value evidently only holds a secret's place: a
// variable, a template's field, a row of stars, or words such as your-password.
func isPlaceholder(value string) bool {
	if strings.Trim(value, value[:min(len(value), 1)]) == "" || strings.Trim(value, "xX*.-_•") == "" || isTemplate(value) {
		return true
	}
	all := words(value)
	if len(all) == 0 {
		return len(value) < 8 && value[0] < 0x80
	}
	if !readsAsWords(value) {
		return false
	}
	switch {
	case strings.HasSuffix(value, "...") || strings.Contains(value, "****") || strings.Contains(strings.ToLower(value), "xxxxx"):
		return true
	case !slices.ContainsFunc(all, func(w string) bool { return !oneOf(w, plainWords) }):
		return true
	}
	return isPhrase(value) && asksForValue(value)
}

// isPhrase reports whether a value is words, without the digits and signs that people add to a password.
func isPhrase(value string) bool {
	hasSign := strings.ContainsAny(value, "!@#^~") && !strings.Contains(value, " ")
	return !hasDigit(value) && !hasSign && readsAsWords(value)
}

func mentionsCredential(value string) bool {
	return slices.ContainsFunc(words(value), func(w string) bool { return oneOf(w, credentialWords) })
}

// asksForValue tells words such as your-key-here from a passphrase such as open-sesame-key.
// One word of the writer's own makes a passphrase, unless the others say that it only names a credential.
func asksForValue(phrase string) bool {
	asks := false
	hasOwnWord := false
	for _, w := range words(phrase) {
		switch {
		case oneOf(w, placeholderWords):
			return true
		case oneOf(w, standInWords), oneOf(w, promptWords), oneOf(w, credentialWords):
			asks = true
		case !oneOf(w, fillerWords) && !oneOf(w, plainWords):
			hasOwnWord = true
		}
	}
	return asks && (!hasOwnWord || namesCredential(phrase))
}

// namesCredential reports whether a phrase says which credential is to go in its
// place, as REPORTING_DB_PASSWORD, your-azure-client-id and stripe_key_goes_here do.
func namesCredential(phrase string) bool {
	if !strings.ContainsAny(phrase, " _-.") { // people run a passphrase's words together, and seldom a placeholder's
		return false
	}
	all := words(phrase)
	last := all[len(all)-1]
	if slices.ContainsFunc(all, func(w string) bool { return oneOf(w, standInWords) }) {
		return oneOf(last, credentialWords) || oneOf(last, " id name value string code pat jwt here ")
	}
	if last == "here" {
		return mentionsCredential(phrase)
	}
	return oneOf(last, credentialWords) && phrase == strings.ToUpper(phrase)
}

// isFilledIn reports whether a value in a vendor's form is only a manual's filling, such as sk_test_yourkeyhere.
func isFilledIn(value string) bool {
	lower := strings.ToLower(value)
	saysSo := strings.Contains(lower, "your") || strings.Contains(lower, "placeholder")
	return strings.Contains(lower, "xxxxxxxxxxxx") || saysSo && !hasDigit(value) && readsAsWords(value)
}

// isTemplate reports whether a value is filled in later, as ${NAME}, {{ name }}, <name> and %s are.
func isTemplate(value string) bool {
	for _, ends := range [][2]string{{"${", "}"}, {"$(", ")"}, {"{", "}"}, {"<", ">"}, {"[", "]"}, {"%(", ")s"}, {"%", "%"}, {"#{", "}"}, {"@", "@"}, {"__", "__"}} {
		if strings.HasPrefix(value, ends[0]) && strings.HasSuffix(value, ends[1]) && readsAsWords(value) {
			return true
		}
	}
	for _, opening := range []string{"${", "{{", "$(", "<%"} {
		if strings.Contains(value, opening) && readsAsWords(value) {
			return true
		}
	}
	name, variable := strings.CutPrefix(value, "$")
	if variable && forward(name, 0, len(name), isName) == len(name) && readsAsWords(name) {
		return true
	}
	return len(value) > 1 && value[0] == '%' && (len(value) <= 3 || isLower(value[1]) && !isAlnum(value[2]) && readsAsWords(value))
}
