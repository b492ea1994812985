package meter

import (
	"cmp"
	"context"
	"slices"

	"github.com/convoke/convoke/internal/provider/media"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// FilesOf returns the pictures and PDFs in a message.
func FilesOf(m model.Message) []model.Part {
	var files []model.Part
	for _, r := range m.Results {
		files = append(files, r.Parts...)
	}
	return append(files, m.Parts...)
}

// Files returns the pictures and PDFs so far.
func (c *Conversation) Files() []model.Part { return slices.Clip(c.files) }

func references(parts []model.Part) (files []journal.File) {
	for _, p := range parts {
		files = append(files, record.FileOf(p))
	}
	return files
}

// fileSize returns the bytes of a text that would take about as much of a context.
func fileSize(p model.Part) int { return Bytes(media.Estimate(p)) }

// CheckFiles returns why none of these models can be sent the files in one
// request, or nil if one can.
func (p *Pool) CheckFiles(ctx context.Context, models []string, files []model.Part) error {
	if len(files) == 0 {
		return nil
	}
	var first error
	for _, name := range models {
		e, err := p.Open(ctx, name)
		if err == nil {
			err = media.Viewer{Name: name, Cloud: e.Cloud, Vision: p.Vision(ctx, name), Context: e.Info.Context}.Check(files)
		}
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return first
}

// checkFiles returns why the model in use cannot be sent the conversation, or nil.
func (t *turn) checkFiles(ctx context.Context) error {
	return t.Pool.CheckFiles(ctx, t.Models[t.model:t.model+1], t.Conversation.files)
}

// maxInput bounds the tokens that the named model will count for the prompt. A file
// that it has not counted before goes by its provider's formula, not by its size.
func (t *turn) maxInput(ctx context.Context, name string) int {
	c := t.Conversation
	tokens := c.maxTokens(name)
	if added := c.files[c.counted[name].files:]; len(added) > 0 {
		vision := t.Pool.Vision(ctx, name)
		for _, f := range added {
			tokens += vision.Tokens(f) - fileSize(f)
		}
	}
	return tokens
}
