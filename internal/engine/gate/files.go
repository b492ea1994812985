package gate

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/provider/media"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// ErrNoFile says that a value of the type file refers to none of the run's files.
var ErrNoFile = errors.New("is no file of this run. A file must be passed on whole, exactly as it was given")

// A FileStore holds the contents of one run's pictures and PDFs. It keeps a new
// one in memory only until the run's next commit. It is safe for concurrent use.
type FileStore struct {
	Store journal.Store
	Run   string

	mu       sync.Mutex
	unstored map[string][]byte // by ID
}

func (s *FileStore) put(data []byte) (id string) {
	id = digest.Of(data)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unstored == nil {
		s.unstored = map[string][]byte{}
	}
	s.unstored[id] = data
	return id
}

func (s *FileStore) get(ctx context.Context, id string) ([]byte, error) {
	s.mu.Lock()
	data := s.unstored[id]
	s.mu.Unlock()
	if data != nil {
		return data, nil
	}
	return journal.ReadFile(ctx, s.Store, s.Run, id)
}

// WrapOwner returns an owner that stores each new file with the next commit, and
// so no later than the first event that refers to it.
func (s *FileStore) WrapOwner(o journal.Owner) journal.Owner { return filingOwner{o, s} }

type filingOwner struct {
	journal.Owner
	files *FileStore
}

func (o filingOwner) Append(ctx context.Context, events []journal.Event) error {
	return o.files.storeWith(events, func(events []journal.Event) error { return o.Owner.Append(ctx, events) })
}

func (o filingOwner) Release(ctx context.Context, seen int64, last ...journal.Event) error {
	return o.files.storeWith(last, func(last []journal.Event) error { return o.Owner.Release(ctx, seen, last...) })
}

func (s *FileStore) storeWith(events []journal.Event, commit func([]journal.Event) error) error {
	var blobs []journal.Blob
	s.mu.Lock()
	for id, data := range s.unstored {
		blobs = append(blobs, journal.Blob{Hash: id, Data: data})
	}
	s.mu.Unlock()
	if len(blobs) == 0 || len(events) == 0 {
		return commit(events)
	}
	events = slices.Clone(events)
	events[0].Blobs = slices.Concat(events[0].Blobs, blobs)
	if err := commit(events); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range blobs {
		delete(s.unstored, b.Hash)
	}
	return nil
}

// FilesIn returns the files that stand where a value's type declares one.
// If one is not the run's, the error wraps [ErrNoFile].
func (g *Gate) FilesIn(value any, t *expr.Type) (files []journal.File, err error) {
	if !t.HasFiles() {
		return nil, nil
	}
	_, err = expr.MapFiles(value, t, func(v any) (any, error) {
		f, err := g.file(v)
		files = append(files, f)
		return v, err
	})
	return files, err
}

// file returns the file that a value refers to, under the name that the value gives.
func (g *Gate) file(value any) (journal.File, error) {
	fields, _ := value.(map[string]any)
	id, _ := fields[expr.FileID].(string)
	name, _ := fields["name"].(string)
	g.memory.mu.Lock()
	defer g.memory.mu.Unlock()
	kind, known := g.memory.files[id]
	if !known {
		return journal.File{}, fmt.Errorf("%.100q %w", name, ErrNoFile)
	}
	return journal.File{Name: name, Type: kind, ID: id}, nil
}

// Load returns files with their contents.
func (g *Gate) Load(ctx context.Context, files []journal.File) ([]model.Part, error) {
	var parts []model.Part
	for _, f := range files {
		data, err := g.Files.get(ctx, f.ID)
		if err != nil {
			return nil, err
		}
		part, err := media.Inspect(f.Name, data)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}

// deliversFiles reports whether the call's tool takes the contents of files. An
// agent's tool does not: that agent loads them itself.
func (c *call) deliversFiles() bool {
	return c.tool.Reach != tools.Agent && c.tool.args.Type().HasFiles()
}

// withContents returns the call's arguments with the field data in each file.
func (c *call) withContents(ctx context.Context) (any, error) {
	return expr.MapFiles(c.delivery.args, c.tool.args.Type(), func(v any) (any, error) {
		f, err := c.file(v)
		if err != nil {
			return nil, err
		}
		data, err := c.Files.get(ctx, f.ID)
		fields := maps.Clone(v.(map[string]any))
		fields["data"] = base64.StdEncoding.EncodeToString(data)
		return fields, err
	})
}

// keepFiles stores the files that a tool has returned.
func (c *call) keepFiles(parts []model.Part) (files []journal.File) {
	for _, p := range parts {
		files = append(files, journal.File{Name: text.Clip(c.masker().Text(p.Name), 200), Type: p.Type, ID: c.Files.put(p.Data)})
	}
	return files
}

// withFiles adds a result's files to the value of a tool that has no output contract.
func withFiles(value map[string]any, files []journal.File) map[string]any {
	var references []any
	for _, f := range files {
		references = append(references, f.Value())
	}
	if _, taken := value["files"]; references != nil && !taken {
		value["files"] = references
	}
	return value
}
