package web

import (
	"bytes"
	"mime"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"

	"github.com/convoke/convoke/internal/text"
)

// decode goes by a byte order mark, else by the first of the declared encodings
// that exists. A page with neither is UTF-8 if it can be, and else what a browser takes it for.
func decode(body []byte, declared ...string) string {
	for _, name := range declared {
		if decoded, err := text.DecodeAs(body, name); err == nil {
			return decoded
		}
	}
	if utf8.Valid(body) {
		return text.Decode(body)
	}
	// The library looks at one kilobyte, and ASCII tells it nothing.
	telling := bytes.TrimLeftFunc(body, func(r rune) bool { return r < utf8.RuneSelf })
	_, name, _ := charset.DetermineEncoding(telling, "")
	decoded, _ := text.DecodeAs(body, name) // both know the same names
	return decoded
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
