package http

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"mime/multipart"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/define/openapi"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/text/plainjson"
)

// withoutAbsent returns a body without the fields whose expressions gave null.
// To many services null means "clear this", which an absent argument does not.
// source is the body's template, in which null may also be written out.
func withoutAbsent(body, source any) any {
	switch source := source.(type) {
	case map[string]any:
		object, _ := body.(map[string]any)
		kept := map[string]any{}
		for name, value := range object {
			if value != nil || source[name] == nil {
				kept[name] = withoutAbsent(value, source[name])
			}
		}
		return kept
	case []any:
		items, _ := body.([]any)
		kept := make([]any, len(items))
		for i, item := range items {
			kept[i] = withoutAbsent(item, source[i])
		}
		return kept
	}
	return body
}

// encodeBody returns a body as it is sent, and its Content-Type.
func (t template) encodeBody(body any) ([]byte, string, error) {
	mediaType := t.BodyType
	essence := openapi.Essence(mediaType)
	if openapi.IsJSON(essence) {
		data, err := plainjson.Marshal(body)
		return data, mediaType, err
	}
	if essence != openapi.Form && essence != openapi.Multipart {
		return []byte(expr.Text(body)), mediaType, nil
	}
	object, ok := body.(map[string]any)
	if !ok {
		return nil, "", fmt.Errorf("a body of %s must be an object. Nothing was sent", essence)
	}
	var all fields
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if err := all.add(name, object[name], t.FormStyles[name]); err != nil {
			return nil, "", err
		}
	}
	if essence == openapi.Form {
		return []byte(all.encode()), mediaType, nil
	}
	return all.multipart()
}

// fields are those of a query or a form, in order.
type fields []field

type field struct{ name, value string }

// add adds a value under a name. Null becomes nothing, and a map name[key], unless the style makes a list of it.
func (f *fields) add(name string, value any, style openapi.Style) (err error) {
	switch value := listed(value, style).(type) {
	case nil:
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			err = cmp.Or(err, f.add(name+"["+key+"]", value[key], openapi.Indexed))
		}
	case []any:
		if sep := separator(style); sep != "" && len(value) > 0 {
			text, err := joined(value, sep)
			*f = append(*f, field{name, text})
			return err
		}
		for i, item := range value {
			itemName := name
			if _, isMap := item.(map[string]any); isMap || style == openapi.Indexed {
				itemName = fmt.Sprintf("%s[%d]", name, i)
			}
			err = cmp.Or(err, f.add(itemName, item, style))
		}
	default:
		*f = append(*f, field{name, expr.Text(value)})
	}
	return err
}

func (f fields) encode() string {
	pairs := make([]string, len(f))
	for i, field := range f {
		pairs[i] = escape(field.name) + "=" + escape(field.value)
	}
	return strings.Join(pairs, "&")
}

func (f fields) multipart() ([]byte, string, error) {
	var b bytes.Buffer
	w := multipart.NewWriter(&b)
	for _, field := range f {
		if err := w.WriteField(field.name, field.value); err != nil {
			return nil, "", err
		}
	}
	err := w.Close()
	return b.Bytes(), w.FormDataContentType(), err
}
