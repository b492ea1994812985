package record

import (
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/model"
)

// A File is a picture or a PDF of a run, and the value of the contract type file.
// Its contents are a blob, so they are stored once and are in no event.
type File struct {
	Name string          `json:"name"`
	Type model.MediaType `json:"media_type"`
	// ID is the hash of the contents.
	ID string `json:"file_id"`
}

// FileOf returns the reference to a picture or a PDF.
func FileOf(p model.Part) File { return File{Name: p.Name, Type: p.Type, ID: digest.Of(p.Data)} }

// Value returns f as a plain JSON value.
func (f File) Value() map[string]any {
	return map[string]any{"name": f.Name, "media_type": string(f.Type), "file_id": f.ID}
}
