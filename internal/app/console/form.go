package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/provider/media"
	"github.com/convoke/convoke/model"
)

// A control is how a field of a contract is filled in.
type control string

const (
	textControl   control = "text"
	numberControl control = "number"
	choiceControl control = "choice"
	// linesControl takes a list of plain values, one on each line.
	linesControl control = "lines"
	// dataControl takes JSON or YAML.
	dataControl  control = "data"
	fileControl  control = "file"
	filesControl control = "files"
)

// A field is one field of a workflow's input, as a person fills it in.
type field struct {
	expr.Field
	Description string
	Control     control
	Choices     []string
	// Text is what was typed, and Refusal says what is wrong with it.
	Text, Refusal string
}

// Param is the field's name in a form, where it cannot be taken for one of the form's own.
func (f field) Param() string { return "input." + f.Name }

// Required reports whether the field has to be filled in. A list may be empty.
func (f field) Required() bool { return !f.Optional && f.Type.Kind != expr.KindList }

// MaxBytes is the size of all the files that one input may have.
func (field) MaxBytes() int { return media.MaxSize }

func fieldsOf(c *expr.Contract) (fields []field) {
	var schema struct {
		Properties map[string]struct{ Description string }
	}
	_ = json.Unmarshal(c.Schema(), &schema) // a field can do without a description
	for _, declared := range c.Type().Fields {
		declared, _ = c.Type().Field(declared.Name) // which gives it a type, if it has none
		f := field{Field: declared, Description: schema.Properties[declared.Name].Description, Control: controlOf(declared.Type)}
		f.Choices = f.Type.Enum
		if f.Type.Kind == expr.KindBoolean {
			f.Choices = []string{"true", "false"}
		}
		fields = append(fields, f)
	}
	return fields
}

func controlOf(t *expr.Type) control {
	plain := []expr.Kind{expr.KindString, expr.KindInteger, expr.KindNumber, expr.KindBoolean}
	switch {
	case t.IsFile():
		return fileControl
	case t.Kind == expr.KindList && t.Elem.IsFile():
		return filesControl
	case t.Kind == expr.KindList && t.Elem != nil && slices.Contains(plain, t.Elem.Kind):
		return linesControl
	case t.Kind == expr.KindList, t.Kind == expr.KindObject:
		return dataControl
	case t.Kind == expr.KindBoolean, len(t.Enum) > 0:
		return choiceControl
	case t.Kind == expr.KindInteger, t.Kind == expr.KindNumber:
		return numberControl
	}
	return textControl
}

// readFields returns the input that a form holds. It notes in each field what was typed
// there, and what is wrong with that. No text is ever taken for the path of a file.
func readFields(v visit, fields []field) (input map[string]any, ok bool) {
	input = map[string]any{}
	ok = true
	room := int64(media.MaxSize)
	for i := range fields {
		f := &fields[i]
		f.Text = typed(v, f.Param())
		var uploads []*multipart.FileHeader
		if v.MultipartForm != nil {
			uploads = v.MultipartForm.File[f.Param()]
		}
		for _, upload := range uploads {
			room -= upload.Size
		}
		value, err := f.read(uploads)
		switch {
		case room < 0 && len(uploads) > 0:
			f.Refusal = fmt.Sprintf("The files of one input may have %d MB together.", media.MaxSize/1_000_000)
		case err != nil:
			f.Refusal = err.Error()
		case value != nil:
			input[f.Name] = value
		}
		ok = ok && f.Refusal == ""
	}
	return input, ok
}

// read returns nil for an optional field that was left blank.
func (f field) read(uploads []*multipart.FileHeader) (any, error) {
	blank := strings.TrimSpace(f.Text) == ""
	if f.Control == fileControl || f.Control == filesControl {
		blank = len(uploads) == 0
	}
	switch {
	case !utf8.ValidString(f.Text):
		return nil, errors.New("this is not UTF-8")
	case blank && f.Optional:
		return nil, nil
	case blank && f.Required():
		return nil, fmt.Errorf("%s is required", f.Name)
	case blank:
		return []any{}, nil
	}
	switch f.Control {
	case fileControl:
		return readUpload(uploads[0])
	case filesControl:
		return readEach(uploads, readUpload)
	case linesControl:
		lines := slices.DeleteFunc(strings.Split(f.Text, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
		return readEach(lines, func(line string) (any, error) { return f.coerce(f.Type.Elem, strings.TrimSpace(line)) })
	case dataControl:
		return spec.ReadValue(f.Name, f.Text, f.Type)
	case textControl, numberControl, choiceControl:
	}
	return f.coerce(f.Type, f.Text)
}

// coerce reads text as --input does, for a value of type t.
func (f field) coerce(t *expr.Type, text string) (any, error) {
	return expr.FromType(expr.Object(expr.Field{Name: f.Name, Type: t})).Coerce(f.Name, text)
}

func readEach[T any](items []T, read func(T) (any, error)) (values []any, err error) {
	values = make([]any, len(items))
	for i, item := range items {
		values[i], err = read(item)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

func readUpload(upload *multipart.FileHeader) (any, error) {
	f, err := upload.Open()
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(f)
	return model.Part{Name: upload.Filename, Data: data}, err
}

// typed returns a form's text as it was typed: a browser sends each line end as CRLF.
func typed(v visit, name string) string {
	return strings.ReplaceAll(v.PostFormValue(name), "\r\n", "\n")
}
