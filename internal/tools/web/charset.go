package web

import (
	"bytes"
	"mime"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"

	"github.com/convoke/convoke/internal/text"
)

// decode goes by a byte order mark, else by the first of the declared encodings
// that exists. A page with neither is UTF-8 if most of it is, and else Windows-1252, as in a browser.
func decode(body []byte, declared ...string) string {
	for _, name := range declared {
		if decoded, err := text.DecodeAs(body, name); err == nil {
			return decoded
		}
	}
	decoded := text.Decode(body)
	if isMostlyUTF8(decoded) {
		return strings.ToValidUTF8(decoded, "\uFFFD")
	}
	decoded, _ = text.DecodeAs(body, "windows-1252") // the name is known
	return decoded
}

// isMostlyUTF8 reports whether s has no more stray bytes than good characters beyond ASCII.
// A page in UTF-8 may have a few, as where a server has cut a title in the middle of a character.
func isMostlyUTF8(s string) bool {
	balance := 0
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if size > 1 {
			balance++
		} else if r == utf8.RuneError {
			balance--
		}
		s = s[size:]
	}
	return balance >= 0
}

func charsetOf(contentType string) string {
	_, params, _ := mime.ParseMediaType(contentType)
	return params["charset"]
}

// metaCharset returns the encoding that a page names, however late it does so.
func metaCharset(page []byte) string {
	tokens := html.NewTokenizer(bytes.NewReader(page))
	for tokens.Next() != html.ErrorToken {
		tag := tokens.Token()
		if tag.Type == html.TextToken || tag.Data != "meta" {
			continue
		}
		attrs := map[string]string{}
		for _, a := range tag.Attr {
			attrs[a.Key] = a.Val
		}
		name := attrs["charset"]
		if name == "" && strings.EqualFold(attrs["http-equiv"], "content-type") {
			name = charsetOf(attrs["content"])
		}
		// A page whose tags can be read as ASCII is not in UTF-16, whatever it says.
		if name != "" && !strings.HasPrefix(strings.ToLower(name), "utf-16") {
			return name
		}
	}
	return ""
}
