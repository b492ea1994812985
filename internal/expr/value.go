// Package expr owns the values that cross between steps: the contracts that
// they must meet, the templates that compute them, and the types that let one
// be checked against the other before a run starts.
//
// A value is plain JSON in an any: map[string]any, []any, string, bool, nil,
// int64 for a whole number, float64 for another, and json.Number for one with
// more digits than those hold. Nothing here changes a value that it is given, and
// results may share parts with arguments.
//
// The package is pure. It knows nothing of files, agents or the journal.
package expr

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/text/plainjson"
)

// Decode reads exactly one JSON value.
func Decode(data []byte) (any, error) {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	var v any
	if err := d.Decode(&v); errors.Is(err, io.EOF) {
		return nil, errors.New("there is no JSON value")
	} else if err != nil {
		return nil, err
	}
	if rest := data[d.InputOffset():]; len(bytes.TrimLeft(rest, " \t\r\n")) > 0 {
		return nil, errors.New("there is more text after the JSON value")
	}
	return settleNumbers(v)
}

// settleNumbers gives each number in v its plain form, in place.
func settleNumbers(v any) (_ any, err error) {
	switch v := v.(type) {
	case json.Number:
		return settleNumber(v)
	case []any:
		for i := range v {
			v[i], err = settleNumbers(v[i])
			if err != nil {
				return nil, err
			}
		}
	case map[string]any:
		for k := range v {
			v[k], err = settleNumbers(v[k])
			if err != nil {
				return nil, err
			}
		}
	}
	return v, nil
}

// Text returns a value as it appears inside text: a string as it is, and
// anything else as JSON with sorted keys.
func Text(v any) string {
	if s, ok := v.(string); ok {
		return s
	}
	return encode(v)
}

func encode(v any) string {
	data, err := plainjson.Marshal(v)
	if err != nil {
		return fmt.Sprint(v) // not a plain value
	}
	return string(data)
}

// describe names a value in an error, briefly.
func describe(v any) string {
	switch v := v.(type) {
	case map[string]any:
		return "an object"
	case []any:
		return "a list"
	case string:
		return fmt.Sprintf("%q", clip(v))
	}
	return clip(encode(v))
}

// clip shortens a name or a value for a message.
func clip(s string) string { return text.Clip(s, 63) }
