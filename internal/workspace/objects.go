package workspace

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

const (
	// maxFile bounds a file that is read, or taken from a checkout.
	maxFile = 256 << 20
	// maxCached bounds the tree entries that are kept parsed.
	maxCached = 200_000
)

var errMissing = errors.New("the run's recorded files are missing: restore the folder workspaces in the state directory. There is no git object")

// objects reads a repository's objects through one long-lived git process, and
// writes them directly. It is safe for concurrent use.
type objects struct {
	git  git
	dir  string // where objects are written
	hash func() hash.Hash

	mu  sync.Mutex // guards the process
	cmd *exec.Cmd
	in  io.Writer
	out *bufio.Reader

	cacheMu sync.Mutex
	trees   map[string]directory
	cached  int

	compressors sync.Pool
}

func newObjects(g git, dir, format string) *objects {
	o := &objects{git: g, dir: dir, hash: sha1.New, trees: map[string]directory{}}
	if format == "sha256" {
		o.hash = sha256.New
	}
	o.compressors.New = func() any { return zlib.NewWriter(nil) }
	return o
}

// An object is a blob, a tree or a commit.
type object struct {
	id, kind string
	data     []byte
}

// read returns the object that git knows by name, or errMissing.
func (o *objects) read(name string) (object, error) {
	if name == "" || strings.ContainsAny(name, "\r\n") {
		return object{}, fmt.Errorf("%w: %q", errMissing, name)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	obj, err := o.ask(name)
	if err != nil && !errors.Is(err, errMissing) {
		o.stop() // The stream is out of step. The next read starts a new one.
	}
	return obj, err
}

func (o *objects) ask(name string) (object, error) {
	if err := o.start(); err != nil {
		return object{}, err
	}
	if _, err := io.WriteString(o.in, name+"\n"); err != nil {
		return object{}, fmt.Errorf("git cat-file: %w", err)
	}
	return readObject(o.out, name)
}

// readObject reads one answer of git cat-file --batch. It leaves the data of one
// that is too large unread.
func readObject(out *bufio.Reader, name string) (object, error) {
	header, err := out.ReadString('\n')
	if err != nil {
		return object{}, fmt.Errorf("git cat-file: reading %s: %w", name, err)
	}
	id, rest, _ := strings.Cut(strings.TrimSuffix(header, "\n"), " ")
	kind, length, _ := strings.Cut(rest, " ")
	size, err := strconv.Atoi(length)
	if err != nil {
		return object{}, fmt.Errorf("%w: %s", errMissing, name)
	}
	if size > maxFile {
		return object{}, ErrTooLarge
	}
	data := make([]byte, size+1) // A newline follows.
	if _, err := io.ReadFull(out, data); err != nil {
		return object{}, fmt.Errorf("git cat-file: reading %s: %w", name, err)
	}
	return object{id, kind, data[:size]}, nil
}

func (o *objects) start() error {
	if o.cmd != nil {
		return nil
	}
	// The process serves many callers, so it ends with close, or with its input.
	cmd := o.git.command(context.Background(), "cat-file", "--batch")
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	o.cmd = cmd
	o.in = in
	o.out = bufio.NewReaderSize(out, 64<<10)
	return nil
}

func (o *objects) stop() {
	if o.cmd != nil {
		end(o.cmd)
		o.cmd = nil
	}
}

// end stops a git that only reads, and that may have ended.
func end(cmd *exec.Cmd) {
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
}

func (o *objects) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stop()
}

// blob returns a file's contents, and nothing for an entry that is absent.
func (o *objects) blob(e entry) ([]byte, error) {
	if e.id == "" {
		return nil, nil
	}
	obj, err := o.read(e.id)
	return obj.data, err
}

func objectHeader(kind string, size int) []byte { return fmt.Appendf(nil, "%s %d\x00", kind, size) }

// id returns the name that git gives an object.
func (o *objects) id(kind string, data []byte) string {
	h := o.hash()
	h.Write(objectHeader(kind, len(data)))
	h.Write(data)
	return hex.EncodeToString(h.Sum(nil))
}

// write stores an object durably, since the journal is about to name it.
func (o *objects) write(kind string, data []byte) (string, error) {
	id := o.id(kind, data)
	name := filepath.Join(o.dir, id[:2], id[2:])
	if _, err := os.Stat(name); err == nil {
		return id, nil
	}
	return id, WriteAtomic(name, o.compress(objectHeader(kind, len(data)), data))
}

func (o *objects) compress(parts ...[]byte) []byte {
	var packed bytes.Buffer // Writes to it cannot fail.
	z := o.compressors.Get().(*zlib.Writer)
	defer o.compressors.Put(z)
	z.Reset(&packed)
	for _, part := range parts {
		_, _ = z.Write(part)
	}
	_ = z.Close()
	return packed.Bytes()
}

// signature stands in every commit of the store. It holds no time, so that the
// same work gives the same State.
const signature = "Convoke <convoke@localhost> 0 +0000"

type commit struct {
	id, tree, message string
	parents           []string
	ours              bool // made by a run, not copied from the project
}

func (o *objects) commit(name string) (commit, error) {
	obj, err := o.read(name + "^{commit}")
	if err != nil {
		return commit{}, err
	}
	header, message, _ := strings.Cut(string(obj.data), "\n\n")
	c := commit{id: obj.id, message: message}
	for line := range strings.SplitSeq(header, "\n") {
		switch key, value, _ := strings.Cut(line, " "); key {
		case "tree":
			c.tree = value
		case "parent":
			c.parents = append(c.parents, value)
		case "committer":
			c.ours = value == signature
		}
	}
	return c, nil
}

// writeCommit leaves out parents that are empty.
func (o *objects) writeCommit(tree, message string, parents ...string) (string, error) {
	data := []byte("tree " + tree + "\n")
	for _, p := range parents {
		if p != "" {
			data = append(data, "parent "+p+"\n"...)
		}
	}
	return o.write("commit", fmt.Appendf(data, "author %[1]s\ncommitter %[1]s\n\n%s\n", signature, message))
}
