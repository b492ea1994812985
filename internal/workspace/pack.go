package workspace

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A git pack is this signature, the number of its entries in four bytes, the
// entries, and a hash of all that.
const packSignature = "PACK\x00\x00\x00\x02"

// fetchBatch is how many objects are asked for at once.
const fetchBatch = 64

// packed returns one of the store's objects, ready to be sent.
func (r *repo) packed(ctx context.Context, id string) (Object, error) {
	obj, err := r.read(id)
	if errors.Is(err, ErrTooLarge) {
		return r.packedByGit(ctx, id)
	}
	if err != nil {
		return Object{}, err
	}
	var links []string
	kind := byte(3) // a blob
	switch obj.kind {
	case "commit": // Its parents are history, which no run needs.
		kind = 1
		c, err := r.commit(id)
		if err != nil {
			return Object{}, err
		}
		links = []string{c.tree}
	case "tree":
		kind = 2
		entries, err := r.directory(id)
		if err != nil {
			return Object{}, err
		}
		for _, e := range entries {
			if e.mode != submodule {
				links = append(links, e.id)
			}
		}
	}
	// An entry starts with its kind and the low four bits of its size. If the
	// top bit is set, the rest of the size follows.
	size := uint64(len(obj.data))
	header := []byte{kind<<4 | byte(size&0xf)}
	if size > 0xf {
		header = binary.AppendUvarint([]byte{header[0] | 0x80}, size>>4)
	}
	return Object{id, links, append(header, r.compress(obj.data)...)}, nil
}

// packedByGit is for a file that is too large to be held uncompressed.
func (r *repo) packedByGit(ctx context.Context, id string) (Object, error) {
	var pack bytes.Buffer
	if err := r.git.stream(ctx, strings.NewReader(id+"\n"), &pack, "pack-objects", "--quiet", "--stdout"); err != nil {
		return Object{}, err
	}
	return Object{ID: id, Data: pack.Bytes()[len(packSignature)+4 : pack.Len()-r.hash().Size()]}, nil
}

// missing returns those of ids that the store lacks, each once.
func (r *repo) missing(ctx context.Context, ids []string) ([]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	out, err := r.git.run(ctx, strings.Join(ids, "\n")+"\n", "cat-file", "--batch-check=", "--buffer")
	var missing []string
	for line := range strings.SplitSeq(out, "\n") {
		if id, ok := strings.CutSuffix(line, " missing"); ok {
			missing = append(missing, id)
		}
	}
	return missing, err
}

// download fetches the objects wanted, and what the store lacks below them.
// They are added as one pack, so the store never has a tree without its files.
func (r *repo) download(ctx context.Context, wanted []string, states []State, fetch Fetcher) error {
	tmp, err := r.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(tmp)
	entries, err := os.Create(filepath.Join(tmp, "entries"))
	if err != nil {
		return err
	}
	defer entries.Close()
	fetched := map[string]bool{}
	var size int64
	for len(wanted) > 0 {
		var below []string
		for ids := range slices.Chunk(wanted, fetchBatch) {
			objects, err := fetch(ids)
			if err != nil {
				return err
			}
			for _, o := range objects {
				if _, err := entries.Write(o.Data); err != nil {
					return err
				}
				fetched[o.ID] = true
				size += int64(len(o.Data))
				below = append(below, o.Links...)
			}
		}
		if wanted, err = r.missing(ctx, slices.DeleteFunc(below, func(id string) bool { return fetched[id] })); err != nil {
			return err
		}
	}
	header := binary.BigEndian.AppendUint32([]byte(packSignature), uint32(len(fetched)))
	body := func() io.Reader {
		return io.MultiReader(bytes.NewReader(header), io.NewSectionReader(entries, 0, size))
	}
	sum := r.hash()
	if _, err := io.Copy(sum, body()); err != nil {
		return err
	}
	return r.addPack(ctx, io.MultiReader(body(), bytes.NewReader(sum.Sum(nil))), states)
}
