// Package openapi reads an OpenAPI 3 or Swagger 2 document, and says what each
// of its operations takes, sends and returns.
//
// The parsing is kin-openapi's. The package reads only the files that it is
// handed, and never the network.
package openapi

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
)

// A Document is the description of one service.
type Document struct {
	// Server is the first address that the document gives, which may be relative or empty.
	Server string
	// Operations are sorted by path and method.
	Operations []*Operation
	// Digest changes if the document does, or a file to which it refers.
	Digest string
}

// Load reads the document at a path. read returns that file, and those that its
// $refs name, as UTF-8.
func Load(name string, read func(path string) (string, error)) (_ *Document, err error) {
	defer func() {
		if p := recover(); p != nil { // the parser is not ours, and neither is its input
			err = fmt.Errorf("it is not a valid OpenAPI document: %v", p)
		}
	}()
	files := map[string][]byte{}
	open := func(_ *openapi3.Loader, at *url.URL) ([]byte, error) {
		if at.Scheme != "" || at.Host != "" {
			return nil, fmt.Errorf("it refers to %s, and Convoke fetches nothing. Save that file in the project, or bundle the document", at.Redacted())
		}
		name := path.Clean(at.Path)
		if files[name] == nil {
			text, err := read(name)
			if err != nil {
				return nil, err
			}
			files[name] = []byte(text)
		}
		return files[name], nil
	}
	at := &url.URL{Path: name}
	data, err := open(nil, at)
	if err != nil {
		return nil, err
	}
	doc, err := parse(markStart(data), at, open)
	if err != nil { // mending takes several times as long as parsing, and few documents need it
		doc, err = parse(mend(data), at, open)
	}
	if err != nil {
		return nil, err
	}
	digest := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(digest, "%q %x\n", name, sha256.Sum256(files[name]))
	}
	d := &Document{Operations: operations(doc), Digest: fmt.Sprintf("%x", digest.Sum(nil))}
	if len(doc.Servers) > 0 {
		d.Server = doc.Servers[0].URL
	}
	if len(d.Operations) == 0 {
		return nil, errors.New(`it has no operations under "paths"`)
	}
	return d, nil
}

// markStart puts YAML's "---" before a JSON document, which is parsed as YAML too.
// Otherwise its first "{" could begin a key, and the parser would keep every token
// until the last "}" in order to find out. That takes three times the memory.
//
// The result is no longer JSON. So a document that only a JSON parser accepts,
// such as one that repeats a key, is read at the second try: [mend] leaves it as it is.
func markStart(data []byte) []byte {
	const nextLine = "\u0085" // YAML would turn it into a space
	if !bytes.HasPrefix(data, []byte("{")) || bytes.Contains(data, []byte(nextLine)) {
		return data
	}
	return append([]byte("--- "), data...)
}

// swaggerKey finds the key by which a Swagger 2 document is known, in YAML or JSON.
const swaggerKey = `swagger["']?\s*:\s*["']?2`

func parse(data []byte, at *url.URL, open openapi3.ReadFromURIFunc) (*openapi3.T, error) {
	loader := openapi3.NewLoader()
	loader.ReadFromURIFunc = open
	if regexp.MustCompile(swaggerKey).Match(data) {
		var old openapi2.T
		if err := openapi2.UnmarshalFromData(data, &old); err != nil {
			return nil, err
		}
		if old.Swagger != "" {
			keepListFormats(&old)
			return openapi2conv.ToV3WithLoader(&old, loader, at)
		}
	}
	doc, err := loader.LoadFromDataWithPath(data, at)
	if err == nil && !strings.HasPrefix(doc.OpenAPI, "3") {
		err = errors.New(`it has neither "openapi: 3.x" nor "swagger: 2.0" at its top`)
	}
	return doc, err
}

// listFormat is the extension that carries a Swagger 2 list's collectionFormat through
// the conversion to OpenAPI 3, which drops that.
const listFormat = "x-collection-format"

func keepListFormats(doc *openapi2.T) {
	all := slices.Collect(maps.Values(doc.Parameters))
	for _, item := range doc.Paths {
		all = append(all, item.Parameters...)
		for _, operation := range item.Operations() {
			all = append(all, operation.Parameters...)
		}
	}
	for _, p := range all {
		if p != nil && p.Type.Is("array") {
			p.Extensions = map[string]any{listFormat: cmp.Or(p.CollectionFormat, "csv")}
		}
	}
}

func operations(doc *openapi3.T) (all []*Operation) {
	items := doc.Paths.Map()
	taken := names{}
	for _, route := range slices.Sorted(maps.Keys(items)) {
		methods := items[route].Operations()
		for _, method := range slices.Sorted(maps.Keys(methods)) {
			source := methods[method]
			name := cmp.Or(plainName(source.OperationID), plainName(strings.ToLower(method)+" "+route))
			all = append(all, &Operation{Name: taken.add(name), Method: method, route: route, item: items[route], source: source})
		}
	}
	return all
}

// plainName returns a name that every provider accepts, with one underscore for
// each run of other characters: issues/create becomes issues_create.
func plainName(name string) string {
	isOther := func(r rune) bool {
		return r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && r != '_'
	}
	return strings.Join(strings.FieldsFunc(name, isOther), "_")
}

// names are those that have been given out.
type names map[string]bool

// add gives out name, or name_2 and so on if that is taken.
func (taken names) add(name string) string {
	free := name
	for n := 2; taken[free]; n++ {
		free = fmt.Sprintf("%s_%d", name, n)
	}
	taken[free] = true
	return free
}
