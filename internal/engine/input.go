package engine

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/expr"
)

// A TypedInput is a run's input as a person types it. Each part may be absent.
type TypedInput struct {
	// Document is one map of fields in JSON or YAML, and Source is how messages name it.
	Document, Source string
	// Pairs are KEY=VALUE, and win over Document.
	Pairs []string
	// Text fills the first required string field.
	Text *string
	// Dir is where the paths of files start. A file is given as @PATH.
	Dir string
}

// Input returns the contract of the named workflow or agent. Any error is a [*RefusedError].
func (p *Project) Input(name string) (*expr.Contract, error) {
	contract, err := p.defs.Input(name)
	if err != nil {
		return nil, refused(err)
	}
	return contract, nil
}

// ReadInput returns the input that in means for the named workflow or agent, to
// give to [Runtime.Start]. A value is read as its field's type asks, so that the
// version 1.10 stays a string. Any error is a [*RefusedError].
func (p *Project) ReadInput(name string, in TypedInput) (any, error) {
	if in.Text != nil && !utf8.ValidString(*in.Text) || !utf8.ValidString(strings.Join(in.Pairs, " ")) {
		return nil, refused(notUTF8("the input of " + name))
	}
	if in.Document == "" && in.Source == "" && len(in.Pairs) == 0 {
		if in.Text == nil {
			return nil, nil
		}
		return *in.Text, nil
	}
	contract, err := p.Input(name)
	if err != nil {
		return nil, err
	}
	var input any
	fields, err := in.fields(contract)
	if err == nil {
		input, err = in.readFiles(fields, contract.Type())
	}
	if err != nil {
		return nil, refused(fmt.Errorf("the input of %s: %w", name, err))
	}
	return input, nil
}

func (in TypedInput) fields(c *expr.Contract) (map[string]any, error) {
	fields := map[string]any{}
	given := map[string]bool{}
	if in.Document != "" || in.Source != "" {
		v, err := spec.ReadValue(in.Source, in.Document, c.Type())
		if err != nil {
			return nil, err
		}
		fields, _ = v.(map[string]any)
		if fields == nil {
			return nil, fmt.Errorf("%s holds no map\n  It takes %s, as JSON or YAML", in.Source, c.Type())
		}
	}
	for _, pair := range in.Pairs {
		key, text, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, fmt.Errorf("%q is not KEY=VALUE\n  Write it as version=1.4", pair)
		}
		if f, _ := c.Type().Field(key); isFileList(f.Type) && !strings.HasPrefix(text, "[") {
			if !given[key] {
				fields[key] = []any{}
			}
			earlier, _ := fields[key].([]any)
			fields[key] = append(earlier, in.matchingFiles(text)...)
			given[key] = true
			continue
		}
		if given[key] {
			return nil, fmt.Errorf("%s is set twice\n  For a list, write '%[1]s=[a, b]'", key)
		}
		v, err := typedValue(c, key, text)
		if err != nil {
			return nil, fmt.Errorf("%w\n  It takes %s", err, c.Type())
		}
		given[key] = true
		fields[key] = v
	}
	switch first := c.FirstString(); {
	case in.Text == nil:
	case first == "":
		return nil, errors.New("there is no required string for TEXT to fill\n  It takes " + c.Type().String())
	case fields[first] != nil:
		return nil, fmt.Errorf("%s is given both as TEXT and by name\n  Leave one out", first)
	default:
		fields[first] = *in.Text
	}
	return fields, nil
}

// typedValue reads the value of one field. A list or a map may be YAML.
func typedValue(c *expr.Contract, key, text string) (any, error) {
	f, ok := c.Type().Field(key)
	if f.Type.IsFile() {
		return text, nil
	}
	if ok && (f.Type.Kind == expr.KindObject || f.Type.Kind == expr.KindList && strings.HasPrefix(strings.TrimSpace(text), "[")) {
		return spec.ReadValue(key, text, f.Type)
	}
	return c.Coerce(key, text)
}

// notUTF8 returns the error for a text that JSON would silently store with U+FFFD in it.
func notUTF8(what string) error {
	return fmt.Errorf("%s is not UTF-8\n  Convert it first, as with iconv -f windows-1252 -t utf-8", what)
}

// hasEscape reports whether JSON has an escape, and not just its letters after an escaped backslash.
func hasEscape(data []byte, escape string) bool {
	return bytes.Contains(data, []byte(escape)) && bytes.Contains(bytes.ReplaceAll(data, []byte(`\\`), []byte(".")), []byte(escape))
}
