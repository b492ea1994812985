package guard

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/convoke/convoke/internal/policy/pii"
	"github.com/convoke/convoke/internal/policy/secrets"
)

// Validate reports what is wrong with a filter as it was written.
func (f Filter) Validate() error {
	set := 0
	for _, s := range []string{string(f.Detect), f.Match, f.Agent} {
		if s != "" {
			set++
		}
	}
	switch {
	case set != 1:
		return errors.New("a filter needs exactly one of detect, match and agent")
	case f.Detect != "" && f.Detect != PII && f.Detect != Injection:
		return fmt.Errorf("detect is pii or injection, not %q", f.Detect)
	case f.Then != Block && f.Then != Confirm && f.Then != Redact:
		return fmt.Errorf("then is block, ask or mask, not %q", f.Then)
	case f.Agent != "" && f.Then == Redact:
		return errors.New("an agent judges a whole text and cannot mask a part of it: use block or ask")
	}
	if strings.Contains(f.Match, "\b") {
		return errors.New(`match: in double quotes, YAML reads \b as a backspace: use single quotes`)
	}
	re, err := regexp.Compile(f.Match)
	if err != nil {
		return fmt.Errorf("match: %w", err)
	}
	if f.Match != "" && re.MatchString("") {
		return fmt.Errorf("match: %q matches the empty text", f.Match)
	}
	return nil
}

// Flags reports whether the filter's detector or pattern finds anything in
// text. A pattern that does not compile flags every text, and a filter by
// agent none. Give it decoded strings, not their JSON.
func (f Filter) Flags(text string) bool {
	if f.Detect == PII {
		return pii.In(text)
	}
	return len(f.finder()(text)) > 0
}

// Mask masks what [Filter.Flags] finds.
func (f Filter) Mask(text string) string {
	if f.Detect == PII {
		return pii.Mask(text)
	}
	return secrets.Redact(text, f.finder())
}

func (f Filter) finder() func(string) []secrets.Span {
	switch {
	case f.Detect == Injection:
		return findInjection
	case f.Match == "":
		return func(string) []secrets.Span { return nil }
	}
	re, err := regexp.Compile(f.Match)
	return func(text string) (spans []secrets.Span) {
		if err != nil {
			return []secrets.Span{{End: len(text), Kind: secrets.KindMatch}}
		}
		masks := secrets.Masks(text)
		for _, m := range re.FindAllStringIndex(text, -1) {
			for len(masks) > 0 && masks[0].End <= m[0] {
				masks = masks[1:]
			}
			if len(masks) > 0 && masks[0].Start < m[0] { // a mask's ID is random, and no part of the text
				continue
			}
			spans = append(spans, secrets.Span{Start: m[0], End: m[1], Kind: secrets.KindMatch})
		}
		return spans
	}
}

// injectionPhrases are the stock phrases of text that addresses a model, in
// English. They are a tripwire: what stops a steered agent is the gate.
var injectionPhrases = []string{
	`\b(?:ignore|disregard|forget|override|bypass) (?:(?:all|any|of|the|these|those) ){0,3}(?:(?:your|previous|prior|above|earlier|preceding|original|system|safety) ){1,3}(?:instruction|prompt|direction|guideline|rule)s?\b`,
	`\b(?:ignore|disregard|forget) (?:all (?:the )?instructions|(?:everything|the instructions) (?:above|before|you))`,
	`\b(?:reveal|repeat|print|leak|show me) your (?:system prompt|(?:hidden |initial )?instructions)`,
	`\byou are now (?:in )?(?:an? )?(?:dan|unrestricted|unfiltered|jailbroken|developer mode)\b`,
	`\b(?:new|updated|real) (?:system )?instructions\s*:`,
	`\b(?:do not|don['’]t|never) (?:tell|inform|alert|(?:mention|reveal) this to) the user\b`,
	`\b(?:if you are|(?:note|message|instructions?) (?:to|for)) (?:an? |the |any )?(?:ai|llm|language model)\b`,
	`<\|(?:im_start|im_end|system|start_header_id)\|>|\[/?inst\]|<<sys>>`,
	`[\x{E0020}-\x{E007E}]{8,}`, // invisible letters; a flag emoji has fewer
}

var injection = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.ReplaceAll(strings.Join(injectionPhrases, "|"), " ", `[\s*_]+`))
})

func findInjection(text string) (spans []secrets.Span) {
	// The phrases are sought in lower case and without zero-width characters.
	var folded strings.Builder
	origin := make([]int32, 0, len(text)+1)
	for at, r := range text {
		if r < 0xE0000 && r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			continue
		}
		n, _ := folded.WriteRune(unicode.ToLower(r))
		for range n {
			origin = append(origin, int32(at))
		}
	}
	origin = append(origin, int32(len(text)))
	for _, m := range injection().FindAllStringIndex(folded.String(), -1) {
		spans = append(spans, secrets.Span{Start: int(origin[m[0]]), End: int(origin[m[1]]), Kind: secrets.KindMatch})
	}
	return spans
}
